package setup

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/tracegrade/tracegrade/internal/config"
)

func TestBuiltinRulesAreFree(t *testing.T) {
	set, err := Load("", Options{})
	if err != nil || len(set.All()) == 0 {
		t.Fatal(set, err)
	}
	for _, s := range set.All() {
		if s.Kind() != "rule" || s.Config.Sample != nil {
			t.Errorf("%s is a %s with sample %v", s.Name, s.Kind(), s.Config.Sample)
		}
	}
}

func TestStarterLoadsWithItsCommentsTakenIn(t *testing.T) {
	all := regexp.MustCompile(`(?m)^(  )# ( *- name|  )|^# (traces:|privacy:)`).ReplaceAllString(Starter, "$1$2$3")
	set, err := Parse("starter", []byte(all), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if set.Get("follows_policy") == nil || set.Config.Traces.Quiet != config.Default().Traces.Quiet {
		t.Errorf("got %+v", set.Config)
	}
}

func TestEverySectionIsCheckedAtOnce(t *testing.T) {
	_, err := Parse("c.yaml", []byte(`traces: {fields: {inptu: [app.question]}}
privacy: {patterns: {a: "("}}
models: {default: {model: m, base_url: nowhere}}
scorers:
  - name: a
    when: trace.agnt == "x"
    judge:
      rubric: Good?
      inputs: {answer: trace.answer}
    sample:
      strata:
        - {name: s, rate: 1, when: scores.none == 0}
    pas: 1
`), Options{})
	faults, _ := errors.AsType[config.Faults](err)
	var got []string
	for _, f := range faults {
		got = append(got, fmt.Sprint(f.Line, " ", f.Path))
	}
	want := []string{"1 traces.fields", "2 privacy.patterns.a", "3 models.default.base_url", "6 scorers[0].when",
		"9 scorers[0].judge.inputs.answer", "12 scorers[0].sample.strata[0].when", "13 scorers[0].pas"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q from\n%v", got, err)
	}
}

func TestSamplersAndKey(t *testing.T) {
	const text = `models: {default: {model: gpt-4o-mini, usd_per_day: 1}}
scorers:
  - {name: all, rule: {contains: a}}
  - {name: bare, judge: {rubric: Good}}
  - {name: capped, judge: {rubric: Good}, sample: {by: scores.all}}`
	var placeholders []string
	for _, key := range []string{"one", "one", "two"} {
		set, err := Parse("c.yaml", []byte(text), Options{RedactionKey: key})
		if err != nil {
			t.Fatal(err)
		}
		if samplers, err := Samplers(set.Config); err != nil || len(samplers) != 2 || samplers["all"] != nil {
			t.Errorf("got %v, %v", samplers, err)
		}
		placeholders = append(placeholders, set.Redactor.Text("t", "ann@example.com"))
	}
	if placeholders[0] != placeholders[1] || placeholders[1] == placeholders[2] {
		t.Errorf("placeholders do not follow the key: %v", placeholders)
	}
}
