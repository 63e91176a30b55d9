package normalize_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// checkSound fails unless a trace keeps the promises that hold whatever its input was.
func checkSound(t *testing.T, n *normalize.Normalizer, raw trace.Raw) *trace.Trace {
	t.Helper()
	got := n.Trace(raw)
	// This encoder refuses text that is not UTF-8 and numbers that are not finite.
	for _, run := range []*trace.Trace{got, normalize.Session([]*trace.Trace{got, got})} {
		if _, err := json.Marshal(run); err != nil {
			t.Fatal(err)
		}
		if run.Tags == nil || run.Messages == nil || run.Tools == nil || run.ToolCalls == nil || run.Documents == nil ||
			run.Flags == nil || run.Feedback == nil || run.Attributes == nil {
			t.Fatalf("a list is nil: %+v", run)
		}
	}
	ids := map[string]bool{}
	for _, s := range raw.Spans {
		ids[s.SpanID] = true
	}
	if len(got.Spans) != len(ids) || got.WaitMS < 0 || got.WaitMS > got.DurationMS || got.ToolErrors > len(got.ToolCalls) {
		t.Fatalf("%d spans of %d: %+v", len(got.Spans), len(ids), got)
	}
	return got
}

func eachCapture(t testing.TB, f func(raw trace.Raw)) {
	all := expected(t)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		f(all[name].raw(t))
	}
}

// damaged returns a copy of raw with attributes cut, garbled, swapped and dropped, and parents changed.
func damaged(dice *rand.Rand, raw trace.Raw) trace.Raw {
	raw.Spans = slices.Clone(raw.Spans)
	for range 1 + dice.IntN(12) {
		s, other := &raw.Spans[dice.IntN(len(raw.Spans))], raw.Spans[dice.IntN(len(raw.Spans))]
		s.Attrs = slices.Clone(s.Attrs)
		a := &s.Attrs[dice.IntN(len(s.Attrs))]
		cut := dice.IntN(len(a.Value) + 1)
		switch dice.IntN(5) {
		case 0:
			a.Value = a.Value[:cut]
		case 1:
			junk := []string{`"`, `\`, `{`, `]`, `,`, "\xff", "null", "1e999", "-"}
			a.Value = a.Value[:cut] + junk[dice.IntN(len(junk))] + a.Value[cut:]
		case 2:
			a.Value = other.Attrs[dice.IntN(len(other.Attrs))].Value
		case 3:
			a.Key = "dropped"
		case 4:
			s.ParentID = other.SpanID
		}
	}
	return raw
}

func TestOrderAndResendingChangeNothing(t *testing.T) {
	n, dice := normalizer(t), rand.New(rand.NewPCG(1, 1))
	eachCapture(t, func(original trace.Raw) {
		for i := range 40 {
			raw := original
			if i > 0 {
				raw = damaged(dice, original)
			}
			want := checkSound(t, n, raw)
			raw.Spans = slices.Concat(raw.Spans, raw.Spans[dice.IntN(len(raw.Spans)):])
			dice.Shuffle(len(raw.Spans), func(i, j int) { raw.Spans[i], raw.Spans[j] = raw.Spans[j], raw.Spans[i] })
			raw.Records = slices.Concat(raw.Records, raw.Records)
			equal(t, "the trace", n.Trace(raw), want)
		}
	})
}

// Conversations are drawn from so few words that they are full of repeats, and each call may see
// only the end of the history.
func TestFoldingRestoresTheConversation(t *testing.T) {
	dice := rand.New(rand.NewPCG(2, 2))
	for range 300 {
		var lines, want []string
		spans := []trace.RawSpan{span("root", "", 0, 100)}
		window := []int{4, 100}[dice.IntN(2)]
		next := "user: 0"
		for i := range 1 + dice.IntN(12) {
			lines = append(lines, next)
			prompt := said(append([]string{"system: s"}, lines[max(len(lines)-window, 0):]...)...)
			reply := fmt.Sprint("assistant: ", dice.IntN(2))
			if window < 100 { // with identical replies too, a window's place cannot be known
				reply = fmt.Sprintf("assistant: %02d", i)
			}
			if next = fmt.Sprint("user: ", dice.IntN(2)); dice.IntN(2) == 0 {
				reply, next = fmt.Sprint("call: get c", i), fmt.Sprintf("tool: c%d %d", i, dice.IntN(2))
			}
			lines = append(lines, reply)
			spans = append(spans, chat(fmt.Sprint(i), "root", 2*i, prompt, said(reply)))
		}
		want = transcript(read(t, chat("all", "", 0, said(append([]string{"system: s"}, lines...)...), "")).Messages)
		equal(t, strings.Join(lines, "|"), transcript(read(t, spans...).Messages), want)
	}
}

// FuzzAttribute puts a value under a key of a model call, a tool and an agent, twice each so that
// it also meets what the reader remembers.
func FuzzAttribute(f *testing.F) {
	seen := map[string]bool{}
	eachCapture(f, func(raw trace.Raw) {
		for _, s := range raw.Spans {
			for _, a := range s.Attrs {
				if !seen[a.Key] && len(a.Value) > 40 {
					seen[a.Key] = true
					f.Add(a.Key, a.Value, uint16(len(a.Value)/2))
				}
			}
		}
	})
	n := normalizer(f)
	f.Fuzz(func(t *testing.T, key, value string, cut uint16) {
		var raw trace.Raw
		for i, kind := range []string{"invoke_agent", "chat", "execute_tool", "chat", "retrieval", ""} {
			for j, v := range []string{value[:min(int(cut), len(value))], value} {
				raw.Spans = append(raw.Spans, span(fmt.Sprint(i, j), "0 0", 2*i+j, 20, operation, kind, key, v))
			}
		}
		checkSound(t, n, raw)
	})
}

func FuzzRecord(f *testing.F) {
	eachCapture(f, func(raw trace.Raw) {
		for _, r := range raw.Records[:min(len(raw.Records), 8)] {
			last := r.Attrs[len(r.Attrs)-1]
			f.Add(r.Name, r.Body, last.Key, last.Value)
		}
	})
	n := normalizer(f)
	f.Fuzz(func(t *testing.T, name, body, key, value string) {
		checkSound(t, n, trace.Raw{
			Spans:   []trace.RawSpan{span("call", "", 0, 1, operation, "chat")},
			Records: []trace.Record{{SpanID: "call", Name: name, Body: body, Attrs: attrs(key, value)}},
		})
	})
}
