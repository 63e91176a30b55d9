package redact

import (
	"regexp"
	"slices"
	"strings"
)

// signs is a pattern whose every match holds one of a few words. Looking for those first spares most
// texts the pattern, which is a hundred times slower.
type signs struct {
	words   []string
	pattern *regexp.Regexp
}

// newSigns takes the words with spaces between them.
func newSigns(words, pattern string) signs {
	return signs{strings.Fields(words), regexp.MustCompile(pattern)}
}

func (s signs) MatchString(text string) bool {
	return slices.ContainsFunc(s.words, func(word string) bool { return strings.Contains(text, word) }) && s.pattern.MatchString(text)
}
