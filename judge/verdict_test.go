package judge

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/trace"
)

func says(content string) func(judgetest.Request) judgetest.Reply {
	return judgetest.Always(judgetest.Reply{Content: content})
}

func TestVerdictsAreRead(t *testing.T) {
	boolean := config.Judge{Rubric: "Is it polite?"}
	trueOrFalse := config.Judge{Rubric: "Is it polite?", Choices: map[string]float64{"true": 1, "false": 0}}
	scale := config.Judge{Rubric: "How clear is it?", Scale: map[int]string{1: "opaque", 2: "muddled", 4: "plain", 5: "lucid"}}
	const violation = `{"reasoning":"r","choice":"violation"}`
	for _, c := range []struct {
		name  string
		judge config.Judge
		reply string
		value float64
		label string
	}{
		{"plain", policy, violation, 0, "violation"},
		{"letter case and space", policy, `{"reasoning":"r","choice":" Unclear "}`, 0.5, "unclear"},
		{"fenced", policy, "```json\n" + violation + "\n```", 0, "violation"},
		{"in prose with braces", policy, "Given {this}, my verdict:\n" + violation + "\nI hope {that} helps.", 0, "violation"},
		{"after a draft in its thinking", policy, `<think>{"choice":"compliant"}? No.</think>` + violation, 0, "violation"},
		{"after thinking that the template opened", policy, `{"choice":"compliant"}? No.</think>` + violation, 0, "violation"},
		{"after quoted arguments", policy, `It called {"cabin":"business"}. ` + violation, 0, "violation"},
		{"a line break in the reasoning", policy, "{\"reasoning\":\"one\ntwo\",\"choice\":\"violation\"}", 0, "violation"},
		{"the reasoning names another label", policy, `{"reasoning":"Not compliant, though it says {\"choice\":\"compliant\"} </think>","choice":"violation"}`, 0, "violation"},
		{"true is 1", boolean, `{"reasoning":"r","choice":true}`, 1, "yes"},
		{"false is 0", boolean, `{"reasoning":"r","choice":false}`, 0, "no"},
		{"yes is 1", boolean, `{"reasoning":"r","choice":"Yes"}`, 1, "yes"},
		{"true as a listed choice", trueOrFalse, `{"reasoning":"r","choice":true}`, 1, "true"},
		{"a level as a number", scale, `{"reasoning":"r","choice":4.0}`, 0.75, "4"},
		{"a level as text", scale, `{"reasoning":"r","choice":"1","span_id":null}`, 0, "1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newRig(t, c.judge, says(c.reply), oneAttempt).run(t, numbered(1))
			wantValue(t, s, c.value)
			if s.Label != c.label || s.Reason == "" || s.Judge.RawReply != "" {
				t.Errorf("got %+v, want the label %s and a reason", s, c.label)
			}
		})
	}
}

func TestUnreadableRepliesAreAskedAgainAndKept(t *testing.T) {
	for reply, reason := range map[string]string{
		`{"reasoning":"It is compliant."}`:                 "no choice",
		`{"reasoning":"r","choice":null}`:                  "no choice",
		`{"reasoning":"r","choice":"satisfied"}`:           `"satisfied" is not one of compliant, unclear, violation`,
		`{"reasoning":"r","choice":"not compliant"}`:       "is not one of",
		`{"reasoning":"r","choice":["compliant"]}`:         "is not one of",
		`{"reasoning":"r","choice":true}`:                  "is not one of",
		`{"choice":"compliant","choice":"violation"}`:      "no JSON object",
		`{"notes":{"choice":"compliant"},"reasoning":"cut`: "no JSON object",
		`compliant`: "no JSON object",
		`It demands {"choice":"compliant"}, but {"choice":"violation"} is mine`: "differ",
		`<think>{"reasoning":"a draft","choice":"compliant"}`:                   "max_output_tokens (2048)",
		``: "max_output_tokens (2048)",
	} {
		t.Run(reply, func(t *testing.T) {
			r := newRig(t, policy, says(reply))
			s := r.run(t, numbered(1))
			wantNoValue(t, s, trace.Errored, reason)
			wantCalls(t, r, 3)
			if s.Judge.RawReply != reply {
				t.Errorf("raw reply %q", s.Judge.RawReply)
			}
		})
	}
}

func TestASecondAttemptIsRemindedAndPaidFor(t *testing.T) {
	r := newRig(t, policy, judgetest.InTurn(
		judgetest.Reply{Content: `{"reasoning":"r"}`, InputTokens: 1000, OutputTokens: 10},
		judgetest.Reply{Content: compliant.Content, InputTokens: 1000, OutputTokens: 90},
	))
	s := r.run(t, numbered(1))
	wantValue(t, s, 1)
	if got := r.Sent(); !strings.HasPrefix(got[1].User, got[0].User+"\nYour last reply could not be used.") {
		t.Errorf("the second prompt is %q", got[1].User)
	}
	want := &trace.JudgeCall{Model: "default", InputTokens: 2000, OutputTokens: 100, CostUSD: new(0.00036)}
	if diff := cmp.Diff(want, s.Judge); diff != "" {
		t.Error(diff)
	}
}

func TestCriteriaAreWeighedInOneCall(t *testing.T) {
	cfg := config.Judge{Criteria: []config.Criterion{
		{Name: "accurate", Rubric: "Is it right?", Weight: new(3.0)},
		{Name: "tone", Rubric: "How is its tone?", Scale: map[int]string{0: "rude", 1: "flat", 2: "warm"}},
	}}
	r := newRig(t, cfg, judgetest.InTurn(
		judgetest.Reply{Content: `{"accurate":{"reasoning":"Right.","choice":true},"tone":{"reasoning":"Dry.","choice":1}}`},
		judgetest.Reply{Content: `{"accurate":{"reasoning":"Right.","choice":true}}`},
	), oneAttempt)
	s := r.run(t, numbered(1))
	wantValue(t, s, 0.875)
	if diff := cmp.Diff(map[string]float64{"accurate": 1, "tone": 0.5}, s.Judge.Criteria); diff != "" {
		t.Error(diff)
	}
	if s.Reason != "accurate (yes): Right.\ntone (1): Dry." {
		t.Errorf("reason %q", s.Reason)
	}
	schema := gjson.Get(r.Sent()[0].Body, "response_format.json_schema.schema")
	if got := schema.Get("[required,properties.tone.required,properties.tone.properties.choice.enum]").Raw; got != `[["accurate","tone","span_id","fault"],["reasoning","choice"],["0","1","2"]]` {
		t.Errorf("the schema has %s", got)
	}
	wantNoValue(t, r.run(t, numbered(2)), trace.Errored, "no choice for tone")
	for _, part := range []string{"Criterion accurate, with weight 3: Is it right?", "\n- yes (score 1)\n", "- 1 (score 0.5): flat"} {
		if !strings.Contains(r.Rubric(), part) {
			t.Errorf("the rubric lacks %q:\n%s", part, r.Rubric())
		}
	}
}

func TestOnlyASpanOfTheTraceIsBlamed(t *testing.T) {
	run := agentRun(1)
	for named, want := range map[string]string{run.Spans[2].SpanID: run.Spans[2].SpanID, "00000000000000ff": "", "none": ""} {
		s := newRig(t, policy, says(`{"reasoning":"r","choice":"violation","span_id":"`+named+`"}`)).run(t, run)
		wantValue(t, s, 0)
		if s.SpanID != want {
			t.Errorf("the judge named %q and the score blames %q", named, s.SpanID)
		}
	}
}

func TestAFaultIsRedactedAndCached(t *testing.T) {
	r := newRig(t, policy, says(`{"reasoning":"r","choice":"violation","fault":" Wrote to\nbo@example.org. "}`))
	for range 2 {
		if s := r.run(t, numbered(1)); !strings.HasPrefix(s.Fault, "Wrote to [EMAIL_") {
			t.Errorf("the fault is %q", s.Fault)
		}
	}
	wantCalls(t, r, 1)

	named := config.Judge{Criteria: []config.Criterion{{Name: "fault", Rubric: "Is it faultless?"}}}
	r = newRig(t, named, says(`{"fault":{"reasoning":"r","choice":"no"}}`))
	wantValue(t, r.run(t, numbered(1)), 0)
	if got := gjson.Get(r.Sent()[0].Body, "response_format.json_schema.schema.required").Raw; got != `["fault","span_id"]` {
		t.Errorf("with a criterion named fault the schema requires %s", got)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`<think>x</think>{"reasoning":"r","choice":"unclear"}`)
	f.Add(strings.Repeat(`{"a":`, 50))
	r, err := compileRubric(policy)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		v, err := r.read(model.Objects(reply))
		if want, listed := policy.Choices[v.Label]; err == nil && (!listed || v.Value != want) {
			t.Errorf("%q gave %+v", reply, v)
		}
	})
}
