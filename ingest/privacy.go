package ingest

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"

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

// A trace may arrive in several requests, so what was learned from one is kept for the next.
const (
	rememberedTraces = 10_000
	rememberedValues = 200 // of one trace
)

// maskID has the Redactor so that a reload's new patterns apply at once.
type maskID struct {
	redactor *redact.Redactor
	traceID  string
}

type recentMasks = lru.Cache[maskID, *redact.Mask]

func newRecentMasks() *recentMasks {
	masks, _ := lru.New[maskID, *redact.Mask](rememberedTraces) // it refuses only a size of zero
	return masks
}

// apply decodes the fragments, scrubs them and encodes them again. What Decode does not read, such as
// a link's attributes, is dropped, and so is never stored unchecked.
func (p Privacy) apply(frags []trace.Fragment, recent *recentMasks) []trace.Fragment {
	if p.Store != config.StoreRedacted && p.Store != config.StoreNone {
		return frags
	}
	s := p.scrubber()
	out := make([]trace.Fragment, 0, len(frags))
	for i := range frags {
		raw, _ := otlp.Decode(frags[i : i+1]) // what is damaged is left out
		id := maskID{p.Redactor, raw.TraceID}
		mask, ok := recent.Get(id)
		if !ok {
			mask = s.redactor.NewMask(raw.TraceID)
		}
		s.scrub(&raw, mask)
		if learned := mask.DropTexts(); learned > rememberedValues {
			recent.Remove(id)
		} else if learned > 0 {
			recent.Add(id, mask)
		}
		out = append(out, otlp.Encode(raw)...)
	}
	return out
}

// Complete redacts a whole trace whose fragments were redacted apart. A name that only a later request
// gave away is still in clear in the earlier ones, and their copies of the conversation would not match.
func (p Privacy) Complete(raw *trace.Raw) {
	if p.Store == config.StoreRedacted {
		s := p.scrubber()
		s.scrub(raw, s.redactor.NewMask(raw.TraceID))
	}
}

type scrubber struct {
	redactor   *redact.Redactor
	fields     map[string][]string
	none       bool
	known      *dialect.Table
	dropped    bool            // content has been dropped from this trace already
	identities map[string]bool // by key, whether it holds a session or user id
}

func (p Privacy) scrubber() *scrubber {
	s := &scrubber{redactor: p.Redactor.Always(), fields: p.Fields, none: p.Store == config.StoreNone, identities: map[string]bool{}}
	if s.none {
		s.known, _ = dialect.NewTable(p.Fields) // a config with wrong fields is refused at load
	}
	return s
}

// scrub reads all of a trace's text, and then replaces what it found.
func (s *scrubber) scrub(raw *trace.Raw, mask *redact.Mask) {
	s.dropped = false
	s.edit(raw, func(key, text string) string {
		mask.Read(key, text)
		return text
	})
	mask.Recall()
	s.dropped = true
	s.edit(raw, func(key, text string) string {
		if key != "" && s.isIdentity(key) {
			return s.redactor.Identity(key, text)
		}
		return mask.Attribute(key, text)
	})
}

// An editor returns the new form of a text. key is the attribute that holds it, or empty.
type editor func(key, text string) string

// edit drops what may not be stored, and passes the rest through e.
func (s *scrubber) edit(raw *trace.Raw, e editor) {
	for i := range raw.Spans {
		span := &raw.Spans[i]
		span.Name, span.Scope, span.StatusMessage = e("", span.Name), e("", span.Scope), s.content(span.StatusMessage, e)
		span.Attrs, span.Resource = s.attrs(span.Attrs, e), s.attrs(span.Resource, e)
		s.records(span.Events, e)
	}
	s.records(raw.Records, e)
}

func (s *scrubber) records(records []trace.Record, e editor) {
	for i := range records {
		r := &records[i]
		if s.none && !isLabel(r.Name) { // logging bridges put the message here
			r.Name = ""
		}
		r.Name, r.Body, r.Attrs = e("", r.Name), s.content(r.Body, e), s.attrs(r.Attrs, e)
	}
}

func (s *scrubber) content(text string, e editor) string {
	if s.none {
		return ""
	}
	return e("", text)
}

// attrs returns a new list, since spans share their resource's.
func (s *scrubber) attrs(attrs trace.Attrs, e editor) trace.Attrs {
	out := make(trace.Attrs, 0, len(attrs))
	for _, a := range attrs {
		if !s.none || s.dropped || !s.isContent(a) {
			out = append(out, trace.Attr{Key: e("", a.Key), Value: e(a.Key, a.Value)})
		}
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
	is, ok := s.identities[key]
	if !ok {
		is = endsIn(key, identitySuffixes) || slices.Contains(s.fields["session_id"], key) || slices.Contains(s.fields["user_id"], key)
		s.identities[key] = is
	}
	return is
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
