package otlp

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/tracegrade/tracegrade/trace"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, may choose another
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func captures() []string {
	paths := must(filepath.Glob("../../testdata/captures/*.json"))
	return slices.DeleteFunc(paths, func(p string) bool { return filepath.Base(p) == "expected.json" })
}

func isLogs(path string) bool { return strings.HasSuffix(path, ".logs.json") }

// viaPdata converts JSON to protobuf with the Collector's own library.
func viaPdata(body []byte, logs bool) []byte {
	if logs {
		return must(new(plog.ProtoMarshaler).MarshalLogs(must(new(plog.JSONUnmarshaler).UnmarshalLogs(body))))
	}
	return marshal(must(new(ptrace.JSONUnmarshaler).UnmarshalTraces(body)))
}

func marshal(td ptrace.Traces) []byte { return must(new(ptrace.ProtoMarshaler).MarshalTraces(td)) }

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// decodeAll decodes each fragment of a request that has nothing wrong with it.
func decodeAll(t fataler, body []byte, logs bool) []trace.Raw {
	t.Helper()
	frags, rejected, err := Split(body, logs)
	if err != nil || rejected.Count > 0 {
		t.Fatalf("Split: %v, %s", err, rejected.Message())
	}
	var raws []trace.Raw
	for _, frag := range frags {
		raws = append(raws, must(Decode([]trace.Fragment{frag})))
	}
	return raws
}

func TestCapturesReadTheSameAsJSONAndAsProtobuf(t *testing.T) {
	for _, path := range captures() {
		body := must(os.ReadFile(path))
		want := decodeAll(t, viaPdata(body, isLogs(path)), isLogs(path))
		got := decodeAll(t, must(FromJSON(body, isLogs(path))), isLogs(path))
		if diff := cmp.Diff(want, got); diff != "" || len(got) == 0 {
			t.Errorf("%s: %d traces, diff:\n%s", path, len(got), diff)
		}
	}
}

func genValue(t *rapid.T, v pcommon.Value, depth int) {
	text := rapid.StringMatching(`[a-c"\\<é杭\n]{0,6}`)
	switch rapid.IntRange(0, 7-2*min(depth/3, 1)).Draw(t, "type") {
	case 0:
		v.SetStr(strings.Repeat(text.Draw(t, "text"), rapid.SampledFrom([]int{1, 50, 9000}).Draw(t, "times")))
	case 1:
		v.SetInt(rapid.Int64().Draw(t, "int"))
	case 2:
		v.SetDouble(rapid.Float64().Draw(t, "double"))
	case 3:
		v.SetBool(rapid.Bool().Draw(t, "bool"))
	case 4:
		v.SetEmptyBytes().FromRaw(rapid.SliceOfN(rapid.Byte(), 1, 5).Draw(t, "bytes"))
	case 6:
		list := v.SetEmptySlice()
		for range rapid.IntRange(0, 3).Draw(t, "length") {
			genValue(t, list.AppendEmpty(), depth+1)
		}
	case 7:
		m := v.SetEmptyMap()
		for range rapid.IntRange(0, 3).Draw(t, "length") {
			genValue(t, m.PutEmpty(text.Draw(t, "key")), depth+1)
		}
	}
}

func genAttrs(t *rapid.T, m pcommon.Map) (attrs trace.Attrs) {
	for i := range rapid.IntRange(0, 3).Draw(t, "attrs") {
		key := fmt.Sprint("k", i)
		v := m.PutEmpty(key)
		genValue(t, v, 0)
		attrs = append(attrs, trace.Attr{Key: key, Value: v.AsString()})
	}
	return attrs
}

// genRequest draws a request with its traces interleaved, and what each should decode to.
func genRequest(t *rapid.T) (ptrace.Traces, map[string][]trace.RawSpan) {
	td, want := ptrace.NewTraces(), map[string][]trace.RawSpan{}
	for range rapid.IntRange(0, 2).Draw(t, "resources") {
		rs := td.ResourceSpans().AppendEmpty()
		resource := genAttrs(t, rs.Resource().Attributes())
		for scope := range rapid.IntRange(0, 2).Draw(t, "scopes") {
			ss := rs.ScopeSpans().AppendEmpty()
			ss.Scope().SetName(fmt.Sprint("scope", scope))
			for range rapid.IntRange(0, 4).Draw(t, "spans") {
				s := ss.Spans().AppendEmpty()
				s.SetTraceID(pcommon.TraceID{15: rapid.ByteRange(1, 3).Draw(t, "trace")})
				s.SetSpanID(pcommon.SpanID{rapid.ByteRange(1, 255).Draw(t, "span")})
				s.SetParentSpanID(pcommon.SpanID{rapid.ByteRange(0, 2).Draw(t, "parent")})
				s.SetName(rapid.String().Draw(t, "name"))
				s.SetStartTimestamp(pcommon.Timestamp(rapid.Int64Range(1, math.MaxInt64-1).Draw(t, "start")))
				s.SetEndTimestamp(s.StartTimestamp() + 1)
				s.Status().SetCode(ptrace.StatusCode(rapid.Int32Range(0, 2).Draw(t, "status")))
				s.Status().SetMessage("why")
				s.SetDroppedAttributesCount(rapid.Uint32Range(0, 2).Draw(t, "dropped"))
				s.Links().AppendEmpty().SetSpanID(pcommon.SpanID{9})
				event := s.Events().AppendEmpty()
				event.SetName("exception")
				id := s.TraceID().String()
				want[id] = append(want[id], trace.RawSpan{
					SpanID: s.SpanID().String(), ParentID: s.ParentSpanID().String(), Name: s.Name(),
					Start: s.StartTimestamp().AsTime(), End: s.EndTimestamp().AsTime(),
					Failed: s.Status().Code() == ptrace.StatusCodeError, StatusMessage: "why",
					Attrs: genAttrs(t, s.Attributes()), Resource: resource, Scope: ss.Scope().Name(),
					Events:       []trace.Record{{SpanID: s.SpanID().String(), Name: "exception", Attrs: genAttrs(t, event.Attributes())}},
					DroppedAttrs: int(s.DroppedAttributesCount()),
				})
			}
		}
	}
	return td, want
}

func TestEveryPathAgreesWithPdata(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		td, want := genRequest(t)
		fromJSON := must(FromJSON(must(new(ptrace.JSONMarshaler).MarshalTraces(td)), false))
		for _, body := range [][]byte{marshal(td), fromJSON} {
			frags, _, _ := Split(body, false)
			got := map[string][]trace.RawSpan{}
			for i, raw := range decodeAll(t, body, false) {
				got[raw.TraceID] = raw.Spans
				root := slices.ContainsFunc(raw.Spans, func(s trace.RawSpan) bool { return s.ParentID == "" })
				for _, frag := range []trace.Fragment{frags[i], Encode(raw)[0]} {
					count := must(new(ptrace.ProtoUnmarshaler).UnmarshalTraces(frag.Payload)).SpanCount()
					if frag.Root != root || frag.Count != len(raw.Spans) || count != frag.Count {
						t.Fatalf("root %v, count %d, in payload %d; want %v, %d", frag.Root, frag.Count, count, root, len(raw.Spans))
					}
				}
				if diff := cmp.Diff([]trace.Raw{raw}, decodeAll(t, Encode(raw)[0].Payload, false)); diff != "" {
					t.Fatalf("Encode changed the trace:\n%s", diff)
				}
			}
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

const someTrace = "0af7651916cd43dd8448eb211c80319c"

func spanJSON(id int, more string) string {
	return fmt.Sprintf(`{"traceId":%q,"spanId":"%016x"%s}`, someTrace, id, more)
}

func requestJSON(spans ...string) string {
	return `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + `]}]}]}`
}

func attrJSON(value string) string { return `,"attributes":[{"key":"k","value":` + value + `}]` }

func nested(depth int) string {
	return strings.Repeat(`{"kvlistValue":{"values":[{"key":"k","value":`, depth) + `{}` + strings.Repeat(`}]}}`, depth)
}

func TestABadSpanIsRejectedAlone(t *testing.T) {
	for bad, reason := range map[string]string{
		`{"spanId":"00000000000000ff"}`:                         "the trace id is missing",
		`{"traceId":"abcd","spanId":"00000000000000ff"}`:        "the trace id has 2 bytes, not 16",
		`{"traceId":"not-an-id"}`:                               "traceId must be hex",
		spanJSON(0, ""):                                         "the span id is missing or all zeros",
		spanJSON(9, `,"parentSpanId":"ab"`):                     "the parent span id has 1 bytes",
		spanJSON(9, `,"startTimeUnixNano":"2026-01-01"`):        "startTimeUnixNano must be whole nanoseconds",
		spanJSON(9, `,"attributes":{"a":[1,{"b":2}]},"name":1`): "attributes must be an array",
		spanJSON(9, `,"status":{"code":"ERROR"}`):               "code must be a whole number",
		spanJSON(9, attrJSON(`"bare"`)):                         "value must be an object",
		spanJSON(9, attrJSON(nested(MaxDepth+1))):               "a value nests arrays and maps more than 32 deep",
		spanJSON(9, attrJSON(nested(500))):                      "a value nests arrays and maps more than 32 deep",
		`7`:                                                     "1 must be an object",
	} {
		body := requestJSON(spanJSON(1, ""), bad, spanJSON(2, attrJSON(nested(MaxDepth))))
		frags, rejected, err := Split(must(FromJSON([]byte(body), false)), false)
		want := "resourceSpans[0].scopeSpans[0].spans[1]: " + reason
		if err != nil || rejected.Count != 1 || !strings.HasPrefix(rejected.Message(), want) {
			t.Fatalf("%.80s: got %v, %q; want %q", bad, err, rejected.Message(), want)
		}
		if raw := must(Decode(frags)); len(raw.Spans) != 2 {
			t.Errorf("%.80s: kept %d neighbours", bad, len(raw.Spans))
		}
	}
}

func TestJSONSpellings(t *testing.T) {
	body := bom + `{"future":[1],"resource_spans":[{"resource":null,"scope_spans":[{"spans":[{
		"trace_id":"0AF7651916CD43DD8448EB211C80319C","span_id":"00000000000000AB","parentSpanId":"","kind":"SPAN_KIND_CLIENT",
		"startTimeUnixNano":1798843862716000001,"endTimeUnixNano":1.8e18,"status":{"code":"STATUS_CODE_ERROR"},
		"attributes":[{"key":"n","value":{"intValue":3}},{"key":"s","value":{"intValue":"-4"}},{"key":"empty","value":{}},
			{"key":"cut","value":{"stringValue":"hi \ud83d"}},{"key":"nan","value":{"arrayValue":{"values":[{"doubleValue":"NaN"}]}}}]}]}]}]}`
	want := []trace.Raw{{TraceID: someTrace, Spans: []trace.RawSpan{{
		SpanID: "00000000000000ab", Start: time.Unix(0, 1798843862716000001), End: time.Unix(1.8e9, 0), Failed: true,
		Attrs: trace.Attrs{{Key: "n", Value: "3"}, {Key: "s", Value: "-4"}, {Key: "empty"}, {Key: "cut", Value: "hi \ufffd"}, {Key: "nan", Value: `["NaN"]`}},
	}}}}
	if diff := cmp.Diff(want, decodeAll(t, must(FromJSON([]byte(body), false)), false)); diff != "" {
		t.Error(diff)
	}
}

func TestFlagsOrElseTheKindSayWhereTheParentIs(t *testing.T) {
	for flags, want := range map[string]trace.Place{
		`1`: trace.PlaceUnknown, `"sampled"`: trace.PlaceUnknown, `257`: trace.PlaceLocal, `"768"`: trace.PlaceRemote,
		`1,"kind":2`: trace.PlaceRemote, `0,"kind":"SPAN_KIND_CONSUMER"`: trace.PlaceRemote, `257,"kind":2`: trace.PlaceLocal,
		`0,"kind":3`: trace.PlaceUnknown, `0,"kind":"LLM"`: trace.PlaceUnknown,
	} {
		raw := decodeAll(t, must(FromJSON([]byte(requestJSON(spanJSON(1, `,"flags":`+flags))), false)), false)[0]
		if got, again := raw.Spans[0].Parent, must(Decode(Encode(raw))).Spans[0].Parent; got != want || again != want {
			t.Errorf("flags %s: got %d, and %d when encoded again; want %d", flags, got, again, want)
		}
	}
}

func TestUnreadableJSON(t *testing.T) {
	for body, want := range map[string]string{
		`[]`:                         "the request must be an object",
		`{"resourceSpans":5}`:        "/resourceSpans must be an array",
		`{"resourceSpans":[`:         "unexpected EOF",
		`{"spans":[{}]}`:             "neither resourceSpans",
		`{} {}`:                      "more follows",
		`{"resourceLogs":[{}]}`:      "/v1/logs",
		requestJSON(nested(100_000)): "depth",
		requestJSON(strings.Repeat("1,", maxFailed) + "1"): "more than 10000 bad spans",
	} {
		if _, err := FromJSON([]byte(body), false); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 500 {
			t.Errorf("%.40s: got %.600v, want %q", body, err, want)
		}
	}
}

func TestSplitBoundsItsMemory(t *testing.T) {
	request := func(resource string, traces int) []byte {
		td := ptrace.NewTraces()
		rs := td.ResourceSpans().AppendEmpty()
		rs.Resource().Attributes().PutStr("k", resource)
		spans := rs.ScopeSpans().AppendEmpty().Spans()
		for i := range traces {
			s := spans.AppendEmpty()
			s.SetTraceID(pcommon.TraceID{1, byte(i), byte(i >> 8)})
			s.SetSpanID(pcommon.SpanID{1})
		}
		return marshal(td)
	}
	for name, body := range map[string][]byte{
		"many items":          request("", 5000),
		"a repeated resource": request(strings.Repeat("x", 1<<16), 100),
		"empty attributes":    must(FromJSON([]byte(requestJSON(spanJSON(1, `,"attributes":[{}`+strings.Repeat(",{}", 1<<16)+`]`))), false)),
	} {
		if _, _, err := split(body, false, 1<<20); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestCutKeepsEverySpanAndPutsTheRootLast(t *testing.T) {
	raw := trace.Raw{TraceID: someTrace, Spans: []trace.RawSpan{{SpanID: "00000000000000ff"}}}
	for i := range 20 {
		raw.Spans = append(raw.Spans, trace.RawSpan{SpanID: fmt.Sprintf("%016x", i+1), ParentID: "00000000000000ff", Name: strings.Repeat("x", 200)})
	}
	pieces := Cut(Encode(raw)[0], 1000)
	for i, piece := range pieces {
		if len(piece.Payload) > 1000 || piece.Root != (i == len(pieces)-1) {
			t.Errorf("piece %d of %d: %d bytes, root %v", i, len(pieces), len(piece.Payload), piece.Root)
		}
	}
	if diff := cmp.Diff(slices.Concat(raw.Spans[1:], raw.Spans[:1]), must(Decode(pieces)).Spans); diff != "" {
		t.Error(diff)
	}
}

func TestRecords(t *testing.T) {
	one, at := 1.0, time.Unix(5, 0)
	feedback := FeedbackFragment(someTrace, trace.Feedback{Name: "thumbs", Value: &one, Source: "user", Time: at})
	sent := must(FromJSON([]byte(`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":{"stringValue":"no trace"}},
		{"traceId":"`+someTrace+`","observedTimeUnixNano":"5000000000","attributes":[{"key":"event.name","value":{"stringValue":"e"}}]}]}]}]}`), true))

	frags, rejected, err := Split(slices.Concat(sent, feedback.Payload, CompleteFragment(someTrace).Payload), true)
	if err != nil || len(frags) != 1 || !frags[0].Root || feedback.Root || rejected.Untraced != 1 || rejected.Count != 0 {
		t.Fatalf("got %+v, %+v, %v", frags, rejected, err)
	}
	want := []trace.Record{
		{Time: at, Name: "e", Attrs: trace.Attrs{{Key: "event.name", Value: "e"}}},
		{Time: at, Name: trace.EventEvaluation, Attrs: trace.Attrs{
			{Key: "gen_ai.evaluation.name", Value: "thumbs"},
			{Key: "gen_ai.evaluation.score.value", Value: "1"},
			{Key: trace.AttrFeedbackSource, Value: "user"},
		}},
		{Name: trace.EventComplete},
	}
	if diff := cmp.Diff(want, must(Decode(frags)).Records); diff != "" {
		t.Error(diff)
	}
}

func TestDecodeKeepsWhatItCan(t *testing.T) {
	frags, _, _ := Split(must(FromJSON([]byte(requestJSON(spanJSON(1, ""))), false)), false)
	damaged := trace.Fragment{TraceID: someTrace, Payload: frags[0].Payload[:20]}
	if raw, err := Decode([]trace.Fragment{damaged, frags[0]}); err == nil || len(raw.Spans) != 1 {
		t.Errorf("got %d spans and %v", len(raw.Spans), err)
	}
}

// checkAccepted holds Split to its promise: Decode reads all that it accepts.
func checkAccepted(t *testing.T, frags []trace.Fragment) {
	for _, frag := range frags {
		raw, err := Decode([]trace.Fragment{frag})
		if err != nil || len(raw.Spans)+len(raw.Records) != frag.Count {
			t.Fatalf("accepted %d items, decoded %d: %v", frag.Count, len(raw.Spans)+len(raw.Records), err)
		}
	}
}

func FuzzSplit(f *testing.F) {
	f.Add(must(FromJSON([]byte(requestJSON(spanJSON(1, attrJSON(nested(2))+`,"events":[{"name":"e"}],"status":{"code":2}`))), false)), false)
	f.Add(FeedbackFragment(someTrace, trace.Feedback{Name: "thumbs", SpanID: "00000000000000ab"}).Payload, true)
	f.Fuzz(func(t *testing.T, body []byte, logs bool) {
		frags, _, _ := Split(body, logs)
		checkAccepted(t, frags)
		_, _ = Decode([]trace.Fragment{{Payload: body, Logs: logs}})
	})
}

func BenchmarkCapture(b *testing.B) {
	text := must(os.ReadFile("../../testdata/captures/vercel-ai-7.1.21.json"))
	body := viaPdata(text, false)
	frags, _, _ := Split(body, false)
	for name, step := range map[string]func(){
		"FromJSON": func() { _, _ = FromJSON(text, false) },
		"Split":    func() { _, _, _ = Split(body, false) },
		"Decode":   func() { _, _ = Decode(frags) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				step()
			}
		})
	}
}
