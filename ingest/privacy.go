package ingest

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/dialect"
)

// Privacy says what of a span may be stored. The zero value stores everything.
type Privacy struct {
	Store    string              // config.Privacy.Store
	Redactor *redact.Redactor    // needed unless everything is stored
	Fields   map[string][]string // config.Traces.Fields, which names home-made attributes
}

// apply decodes the fragments, scrubs them and encodes them again. What Decode does not read, such as
// a link's attributes, is dropped, and so is never stored unchecked.
func (p Privacy) apply(frags []trace.Fragment) []trace.Fragment {
	if p.Store != config.StoreRedacted && p.Store != config.StoreNone {
		return frags
	}
	s := scrubber{redactor: p.Redactor.Always(), fields: p.Fields, none: p.Store == config.StoreNone, seen: map[trace.Attr]string{}}
	if s.none {
		s.known, _ = dialect.NewTable(p.Fields) // a config with wrong fields is refused at load
	}
	out := make([]trace.Fragment, 0, len(frags))
	for i := range frags {
		raw, _ := otlp.Decode(frags[i : i+1]) // what is damaged is left out
		s.trace(&raw)
		out = append(out, otlp.Encode(raw)...)
	}
	return out
}

type scrubber struct {
	redactor *redact.Redactor
	fields   map[string][]string
	none     bool
	known    *dialect.Table

	traceID string
	seen    map[trace.Attr]string // a trace's spans repeat prompts, tools and their resource
}

func (s *scrubber) trace(raw *trace.Raw) {
	s.traceID = raw.TraceID
	clear(s.seen)
	for i := range raw.Spans {
		span := &raw.Spans[i]
		span.Name = s.redactor.Text(s.traceID, span.Name)
		span.Scope = s.redactor.Text(s.traceID, span.Scope)
		span.StatusMessage = s.content(span.StatusMessage)
		span.Attrs = s.attrs(span.Attrs)
		span.Resource = s.attrs(span.Resource)
		s.records(span.Events)
	}
	s.records(raw.Records)
}

func (s *scrubber) records(records []trace.Record) {
	for i := range records {
		r := &records[i]
		if s.none && !isLabel(r.Name) { // logging bridges put the message here
			r.Name = ""
		}
		r.Name = s.redactor.Text(s.traceID, r.Name)
		r.Body = s.content(r.Body)
		r.Attrs = s.attrs(r.Attrs)
	}
}

func (s *scrubber) content(text string) string {
	if s.none {
		return ""
	}
	return s.redactor.Text(s.traceID, text)
}

// attrs returns a new list, since spans share their resource's.
func (s *scrubber) attrs(attrs trace.Attrs) trace.Attrs {
	out := make(trace.Attrs, 0, len(attrs))
	for _, a := range attrs {
		if s.none && s.isContent(a) {
			continue
		}
		value, ok := s.seen[a]
		if !ok {
			if s.isIdentity(a.Key) {
				value = s.redactor.Identity(a.Key, a.Value)
			} else {
				value = s.redactor.Attribute(s.traceID, a.Key, a.Value)
			}
			s.seen[a] = value
		}
		out = append(out, trace.Attr{Key: s.redactor.Text(s.traceID, a.Key), Value: value})
	}
	return out
}

var (
	proseSuffixes = []string{"message", "stacktrace", "explanation", "comment", "body", "content", "text", "query", "statement"}
	// messageSuffixes mark content unless the value is a number, as under llm.token_count.prompt.
	messageSuffixes = []string{
		"input", "inputs", "output", "outputs", "prompt", "completion", "question", "answer", "reply", "response",
		"messages", "arguments", "args", "result",
	}
	identitySuffixes = []string{"sessionid", "conversationid", "threadid", "userid", "user"}
	separators       = strings.NewReplacer(".", "", "_", "", "-", "")

	// counts matches a number, or a JSON object of nothing else, which is how some libraries give usage.
	counts = regexp.MustCompile(`^(?:[-+.eE\d]+|\{(?:"\w+"\s*:\s*(?:[-+.eE\d]+|null|\{)|[\s,}])*)$`)
)

func (s *scrubber) isContent(a trace.Attr) bool {
	if s.known.IsContent(a.Key) || endsIn(a.Key, proseSuffixes) {
		return true
	}
	return (!isLabel(a.Value) || endsIn(a.Key, messageSuffixes)) && !counts.MatchString(a.Value)
}

func (s *scrubber) isIdentity(key string) bool {
	return endsIn(key, identitySuffixes) || slices.Contains(s.fields["session_id"], key) || slices.Contains(s.fields["user_id"], key)
}

func endsIn(key string, suffixes []string) bool {
	key = separators.Replace(strings.ToLower(key))
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(key, suffix) })
}

// isLabel tells a name, an id or a number from prose, which an application may put under any key.
// Scripts that use no spaces count a word for every two characters. JSON objects and the queries
// of URLs need no spaces either, and are never labels.
func isLabel(value string) bool {
	if len(value) > 128 || strings.Contains(value, `":`) || strings.Contains(value, "?") {
		return false
	}
	words := len(strings.Fields(value)) + (len(value)-utf8.RuneCountInString(value))/4
	return words <= 3
}
