package dialect

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// span is a raw span with its attributes sorted into fields, which are not yet parsed.
type span struct {
	*trace.RawSpan
	fields [fieldCount]value
	ranks  [fieldCount]uint16
	lists  [fSpareContent + 1][]member
	seen   uint16 // the dialects that had a key here, a bit each

	kind         string
	failed       bool
	paused       bool
	errorMessage string
	firstChunk   time.Time
	definition   trace.Tool // of the tool that the span ran
	unread       map[string]string
	flags        []string
}

// reset makes s the span for raw, and keeps the memory of its lists.
func (s *span) reset(raw *trace.RawSpan) {
	lists := s.lists
	*s = span{RawSpan: raw, failed: raw.Failed, errorMessage: raw.StatusMessage}
	for f, list := range lists {
		s.lists[f] = list[:0]
	}
}

// kindCheck is a guardrail or an evaluator. Its Step has trace.KindOther, and IsCheck.
const kindCheck = "check"

// collect sorts attributes into fields, and returns those that belong to none.
func (t *Table) collect(s *span, attrs trace.Attrs) (unread map[string]string) {
	for _, a := range attrs {
		if a.Value = WithoutMedia(a.Value); len(a.Value) > MaxAttribute {
			a.Value = a.Value[:MaxAttribute]
			s.flag(FlagAttributeTooLarge)
		}
		// OpenInference was told to hide content. Logfire hides session.id unasked, which would make all runs one session.
		if a.Value == "__REDACTED__" || strings.HasPrefix(a.Value, "[Scrubbed due to ") {
			a.Value = ""
		}
		if meanings, ok := t.keys[a.Key]; ok {
			for _, m := range meanings {
				t.offer(s, m, value(a.Value))
			}
		} else if l, ok := t.listOf(a.Key); ok {
			s.lists[l.field] = append(s.lists[l.field], newMember(a.Key[len(l.prefix):], a.Value))
		} else if f, ok := countField(a.Key); ok {
			t.offer(s, meaning{field: f, rank: math.MaxUint16}, value(a.Value))
		} else {
			if unread == nil {
				unread = map[string]string{}
			}
			unread[a.Key] = a.Value
		}
	}
	return unread
}

// offer gives a field the value, unless a better attribute has already given it one.
func (t *Table) offer(s *span, m meaning, v value) {
	s.seen |= m.dialect
	if v == "" || (m.field == fModel && (strings.EqualFold(v.text(), "none") || strings.EqualFold(v.text(), "unknown"))) {
		return
	}
	better := s.ranks[m.field] == 0 || m.rank < s.ranks[m.field]
	if m.field == fKind {
		// One library's "just a step" yields to another's more telling kind, whatever their ranks.
		kind := t.kinds[strings.ToLower(v.text())]
		if kind == "" || (kind == trace.KindOther && s.kind != "") || (!better && s.kind != trace.KindOther) {
			return
		}
		s.kind, better = kind, true
	}
	if better {
		s.fields[m.field], s.ranks[m.field] = v, m.rank
	}
}

// guessKind is for a span that no library gave a kind. A model's name alone proves nothing, since
// agents' spans carry one too.
func (s *span) guessKind(hasMessageEvents bool) string {
	f := &s.fields
	hasUsage := cmp.Or(f[fInputTokens], f[fOutputTokens], f[fUsage]) != ""
	hasMessages := f[fPrompt] != "" || f[fReply] != "" || len(s.lists[fPrompt]) > 0 || hasMessageEvents
	switch {
	case f[fModel] != "" && (hasUsage || hasMessages):
		return trace.KindModel
	case len(s.lists[fPrompt]) > 0 && (hasUsage || (len(s.lists[fReply]) > 0 && s.attr("openinference.span.kind") == "")): // a template has messages, too
		return trace.KindModel
	case f[fTool] != "", f[fArguments] != "", strings.HasPrefix(s.Name, "execute_tool "):
		return trace.KindTool
	case f[fDocuments] != "", len(s.lists[fDocuments]) > 0:
		return trace.KindRetrieval
	}
	return trace.KindOther
}

func (s *span) attr(keys ...string) value { return value(WithoutMedia(s.Attrs.Get(keys...))) }

// forget takes attributes that a dialect's refine has read out of those that are unread.
func (s *span) forget(keys ...string) {
	for _, key := range keys {
		delete(s.unread, key)
	}
}

func (s *span) fail(message string) {
	s.failed = true
	s.errorMessage = cmp.Or(s.errorMessage, message)
}

func (s *span) flag(flag string) { s.flags = append(s.flags, flag) }
