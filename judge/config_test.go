package judge

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/judge/judgetest"
)

func wantFault(t *testing.T, err error, start string) {
	t.Helper()
	if _, ok := errors.AsType[*config.FieldError](err); !ok || !strings.HasPrefix(err.Error(), start) {
		t.Errorf("got %v, want a fault that starts %q", err, start)
	}
}

func TestBadJudgesAreRefusedByField(t *testing.T) {
	model := mustModel(t, config.Model{Model: "m", MaxInputTokens: 900})
	for source, want := range map[string]string{
		`{}`:                                                                  "rubric: a judge needs a rubric",
		`{use: groundednes}`:                                                  `use: the library has no rubric "groundednes"; did you mean "groundedness"?`,
		`{use: ../library/safety}`:                                            "use: the library has no rubric",
		`{use: safety, choices: {a: 1, b: 0}}`:                                "use: a library rubric brings its own choices",
		`{rubric: r, choices: {}}`:                                            "choices: give at least two",
		`{rubric: r, choices: {a: 5, b: 0}}`:                                  "choices.a: the value is 5",
		`{rubric: r, choices: {a: .nan, b: 0}}`:                               "choices.a: the value is NaN",
		`{rubric: r, choices: {Good: 1, good: 0}}`:                            "choices.good: a reply cannot tell",
		`{rubric: r, scale: {1: bad}}`:                                        "scale: give at least two",
		`{rubric: r, scale: {1: bad, 2: ""}}`:                                 "scale.2: describe",
		`{rubric: r, scale: {1: a, 2: b}, choices: {a: 1, b: 0}}`:             "scale: give choices or a scale",
		`{rubric: r, inputs: {a: trace.outptu}}`:                              "inputs.a: ",
		`{rubric: r, inputs: {"a b": trace.output}}`:                          "inputs.a b: a name takes",
		`{rubric: r, inputs: {a: transcript, "a?": transcript}}`:              "inputs.a?: a is given twice",
		`{criteria: [{name: a, rubric: r}, {name: a, rubric: r}]}`:            "criteria[1].name: the name \"a\" is taken",
		`{criteria: [{name: a, rubric: r, weight: 0}]}`:                       "criteria[0].weight",
		`{criteria: [{name: a}]}`:                                             "criteria[0].rubric",
		`{rubric: r, shots: [{inputs: {a: b}, reasoning: r, choice: maybe}]}`: `shots[0].choice: "maybe" is not one of yes, no`,
		`{rubric: r, examples: [{expect: maybe}]}`:                            `examples[0]: expect is "maybe"`,
		`{rubric: r, examples: [{expect: pass, inputs: {policy: p}}]}`:        `examples[0]: the judge has no input "policy"`,
		`{rubric: ` + strings.Repeat("long ", 500) + `}`:                      "rubric: the instructions take",
	} {
		var cfg config.Judge
		if err := yaml.UnmarshalWithOptions([]byte(source), &cfg, yaml.Strict()); err != nil {
			t.Fatal(err)
		}
		_, err := build(cfg, model)
		wantFault(t, err, want)
	}
}

// The library is held to its form here. How well a model follows it is for `check` to show.
func TestEveryLibraryExampleReachesTheModel(t *testing.T) {
	if len(Library()) != 8 {
		t.Errorf("the library is %v", Library())
	}
	for _, name := range Library() {
		replies := make(chan string, 1)
		r := newRig(t, config.Judge{Use: name}, func(judgetest.Request) judgetest.Reply { return judgetest.Verdict(<-replies, "r") })
		var values []float64
		for i, e := range r.Examples() {
			replies <- e.Expect
			s, err := r.ScoreExample(t.Context(), e)
			if err != nil || s.Value == nil {
				t.Fatalf("%s, %s: %+v, %v", name, e.Name, s, err)
			}
			values = append(values, *s.Value)
			for _, text := range append(e.Documents, e.Input, e.Output, e.Inputs["transcript"]) {
				if !strings.Contains(r.Sent()[i].User, text) {
					t.Errorf("%s, %s: the prompt lacks %q", name, e.Name, text)
				}
			}
		}
		if !slices.Contains(values, 0) || !slices.Contains(values, 1) {
			t.Errorf("%s lacks an example of its best or its worst choice", name)
		}
		for _, choice := range r.Choices() {
			if !strings.Contains(r.rubric.text, `"`+choice+`": `) {
				t.Errorf("%s does not describe %q", name, choice)
			}
		}
	}
}

func TestALibraryRubricCanBeAdapted(t *testing.T) {
	cfg := config.Judge{Use: "groundedness", Rubric: "Prices may be rounded.", Inputs: map[string]string{"documents": "trace.tool_calls.map(c, c.result)"}}
	r := newRig(t, cfg, judgetest.Always(compliant))
	p := r.Preview(t.Context(), expr.Vars{Trace: agentRun(1)})
	if !strings.Contains(p.System, "supported by the documents") || !strings.Contains(p.System, cfg.Rubric) ||
		shown(p.User, "documents") != `["sold out","ok"]` || shown(p.User, "answer") != "Booked business." || len(r.Examples()) != 0 {
		t.Errorf("the prompt is %s\n%s", p.System, p.User)
	}
}
