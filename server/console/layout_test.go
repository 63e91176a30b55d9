package console

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/trace"
)

func TestAChartLeavesAGapWhereThereIsNoValue(t *testing.T) {
	from := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	tl := timeline{from: from, step: time.Hour, buckets: 4}
	var s series
	for bucket, value := range map[int]float64{0: 0, 1: 1, 3: 0.5} {
		s.set(tl, tl.start(bucket), point{value: value})
	}
	p := plot{timeline: tl, format: format.Percent, link: func(_, _ time.Time) string { return "" }}
	l := p.lines(s).Layers[0]
	if want := "M12.50 100.00L12.50 100.00L37.50 0.00M87.50 50.00L87.50 50.00"; l.Line != want || len(l.Dots) != 1 {
		t.Errorf("got %s with %d dots, want %s with 1", l.Line, len(l.Dots), want)
	}
	if p.lines(series{}) != nil {
		t.Error("a chart was drawn of nothing")
	}
}

func TestAbsentIsNotZero(t *testing.T) {
	write := orAbsent(format.USD)
	for want, value := range map[string]any{"–": (*float64)(nil), "$0": new(0.0), "$0.00047": 0.000468, "$1,234.50": 1234.5} {
		if got := write(value); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPretty(t *testing.T) {
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	for text, want := range map[string]string{
		`{"to":"\u676d\u5dde","n":12345678901234567890}`: `{"to": "杭州", "n": 12345678901234567890}`,
		`{"cut":"sho`: `{"cut":"sho`,
		`[1] and so`:  `[1] and so`,
		deep:          deep,
	} {
		if got := pretty(text); got != want {
			t.Errorf("got %.80s, want %.80s", got, want)
		}
	}
}

func TestALongRunIsCutButKeepsItsBlamedSpan(t *testing.T) {
	long := &trace.Trace{}
	for i := range 10_000 {
		long.Spans = append(long.Spans, trace.Span{SpanID: fmt.Sprint(i)})
	}
	scores := []trace.Score{{Scorer: "judge", Passed: new(false), SpanID: "9000"}}
	if r := newRun(long, scores, false); !r.Cut || len(r.Steps) != shownSpans+1 || r.Steps[shownSpans].Blamed == nil {
		t.Errorf("got %d steps, cut %v", len(r.Steps), r.Cut)
	}
	if r := newRun(long, scores, true); r.Cut || len(r.Steps) != len(long.Spans) {
		t.Errorf("whole: got %d steps, cut %v", len(r.Steps), r.Cut)
	}
}

func TestToolResultsJoinTheirCallsWhenIDsRepeat(t *testing.T) {
	ask := trace.Message{Role: trace.RoleAssistant, ToolCalls: []trace.ToolRequest{{ID: "0", Name: "search"}}}
	result := func(text string) trace.Message {
		return trace.Message{Role: trace.RoleTool, ToolCallID: "0", Content: text}
	}
	// The first call is history that the run started from, so only the other two were recorded.
	r := newRun(&trace.Trace{
		Messages:  []trace.Message{ask, result("earlier"), ask, result("timeout"), ask, result("found")},
		ToolCalls: []trace.ToolCall{{ID: "0", Name: "search", Error: true}, {ID: "0", Name: "search"}},
	}, nil, false)
	var got []string
	for _, turn := range r.Talk {
		got = append(got, fmt.Sprint(turn.Calls[0].Result, " ", turn.Calls[0].Error))
	}
	if want := "earlier false, timeout true, found false"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWordDiffShowsOnlyWhatChanged(t *testing.T) {
	same := strings.Repeat("The train leaves from platform two. ", 50)
	var got []string
	for _, p := range wordDiff(same+"Pay 20 euros. "+same+"改签成功", same+"Pay 25 euros. "+same+"改签失败") {
		if got = append(got, p.Kind); p.Kind != "same" {
			got = append(got, p.Text)
		} else if len(p.Text) > 200 {
			t.Errorf("%d bytes that did not change are shown", len(p.Text))
		}
	}
	if want := "same removed 20 added 25 same removed 成功 added 失败"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFormsLeadOnlyToThisSite(t *testing.T) {
	for _, target := range []string{"", "https://other.example", "//other.example", `/\other.example`, "/\t/other.example", "/x/../\\other.example"} {
		if got := localPath(target, "/"); got != "/" {
			t.Errorf("%q is followed", got)
		}
	}
	if target := "/review?scorer=a"; localPath(target, "/") != target {
		t.Errorf("%q is not followed", target)
	}
}
