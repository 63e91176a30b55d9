package dialect

import (
	"strconv"
	"strings"
)

// openLITScope opens the name of each of OpenLIT's instrumentations.
const openLITScope = "openlit.instrumentation."

// mendOpenLIT corrects what OpenLIT writes under OpenTelemetry's keys with another meaning.
// It passes on each provider's own counts, some of which leave out their parts.
func (s *span) mendOpenLIT(library string) {
	switch library {
	case "anthropic", "bedrock":
		s.addCounts(fInputTokens, fCacheReadTokens, fCacheWriteTokens)
	case "google_ai_studio":
		s.addCounts(fOutputTokens, fReasoningTokens)
	case "langgraph":
		if strings.HasSuffix(s.Name, " stream") { // its reply is all the run's messages joined, tools' results included
			s.fields[fReply] = ""
		}
	}
}

// addCounts adds parts to the count of their whole, if there is one.
func (s *span) addCounts(whole field, parts ...field) {
	sum := s.fields[whole].count()
	if sum == nil {
		return
	}
	for _, part := range parts {
		sum = Sum(sum, s.fields[part].count())
	}
	s.fields[whole] = value(strconv.FormatInt(*sum, 10))
}
