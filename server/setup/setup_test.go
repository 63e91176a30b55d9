package setup

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/sampler"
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
		if samplers, err := sampler.Samplers(set.Config); err != nil || len(samplers) != 2 || samplers["all"] != nil {
			t.Errorf("got %v, %v", samplers, err)
		}
		placeholders = append(placeholders, set.Config.Redactor.Text("t", "ann@example.com"))
	}
	if placeholders[0] != placeholders[1] || placeholders[1] == placeholders[2] {
		t.Errorf("placeholders do not follow the key: %v", placeholders)
	}
}

// The sections' checks also run on a config with faults, where they meet values that are missing.
func TestADamagedFileLoadsOrHasFaults(t *testing.T) {
	lines := strings.Split(`traces: {quiet: 1s}
prices:
  m:
    input: 1
    output: 2
models:
  default:
    model: m
    usd_per_day: 5
scorers:
  - name: r
    level: span
    spans: span.error
    rule:
      length:
        max: 5
  - name: w
    webhook:
      url: http://127.0.0.1/score
      concurrency: 2
    examples:
      - expect: pass
  - name: j
    judge:
      rubric: Good?
      criteria:
        - name: c
          rubric: Clear?
          scale:
            1: bad
            2: good
    examples:
      - expect: pass
    sample:
      per_hour: 5
      strata:
        - {name: s, when: trace.error, rate: 1}
datasets:
  - name: d
    scorers:
      - j
    schedule: "@every 1m"`, "\n")
	if _, err := Parse("c.yaml", []byte(strings.Join(lines, "\n")), Options{}); err != nil {
		t.Fatal(err)
	}
	values := rapid.SampledFrom([]string{"", ":", ": -1", ": 0", ": x", ": []", ": {}", ": [{}]", ": [~]", ": &a", ": *a", ": !", ": |", ": 1e30", ": ?", ": <<"})
	rapid.Check(t, func(t *rapid.T) {
		damaged := slices.Clone(lines)
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(lines)-1), 1, 3).Draw(t, "lines") {
			key, _, _ := strings.Cut(damaged[i], ":")
			if damaged[i] = key + values.Draw(t, "value"); damaged[i] == key {
				damaged[i] = ""
			}
		}
		set, err := Parse("c.yaml", []byte(strings.Join(damaged, "\n")), Options{})
		if faults, _ := errors.AsType[config.Faults](err); (set == nil) == (len(faults) == 0) {
			t.Fatalf("got %v and %v", set, err)
		}
	})
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line has another
	m.Run()
}
