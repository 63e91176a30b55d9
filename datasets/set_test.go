package datasets_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/server/setup"
	"github.com/tracegrade/tracegrade/trace"
)

func TestAFullDatasetStaysVaried(t *testing.T) {
	set, policy := datasets.NewSet(nil), datasets.Policy{MaxCases: 20}
	kindOf := map[string]string{}
	offer := func(kind, scorer, format string, n int) {
		for i := range n {
			f := failure(t, run(len(kindOf), fmt.Sprintf(format, i), scorer))
			kindOf[f.CaseID] = kind
			set.Promote(f, policy)
		}
	}
	held := func() map[string]int {
		counts := map[string]int{}
		for _, e := range set.Entries() {
			if e.Status == datasets.Active {
				counts[kindOf[e.ID]]++
			}
		}
		return counts
	}
	offer("early", "leak", "Who lives in flat %d", 2)
	offer("incident", "tools", "The payment page fails for %d users", 500)
	edited := set.Entries()[slices.IndexFunc(set.Entries(), func(e datasets.Entry) bool { return kindOf[e.ID] == "incident" })].ID
	if err := set.Edit(edited, datasets.Edit{Expected: new("sorry")}); err != nil {
		t.Fatal(err)
	}
	offer("other scorer", "policy", "Upgrade %d seats", 3)
	offer("other topic", "tools", "Which hotels have %d stars", 4)
	offer("incident", "tools", "The payment page fails for %d more users", 500)
	if diff := cmp.Diff(map[string]int{"early": 2, "incident": 11, "other scorer": 3, "other topic": 4}, held()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	set.Trim(1)
	if i := slices.IndexFunc(set.Entries(), func(e datasets.Entry) bool { return e.Status == datasets.Active }); held()["incident"] != 1 || set.Entries()[i].ID != edited {
		t.Errorf("a lower cap left %v, and not the edited case", held())
	}
}

func TestACaseEndsAtTheFailingTurnAndIsRedacted(t *testing.T) {
	const mail = "anna@example.org"
	s := run(1, "Thanks, bye", "tools_ok")
	s.Scores[0].SpanID, s.Scores[0].Reason = "s1", "could not reach "+mail
	s.Scores = append(s.Scores, verdict("polite", true), trace.Score{Scorer: "judge", Status: trace.Errored})
	*s.Trace = trace.Trace{
		TraceID: traceID(1), UserID: "anna", Input: "Thanks, bye", Output: "Goodbye", System: "Be brief",
		Messages: []trace.Message{
			{Role: "user", Content: "Hello"},
			{Role: "assistant", Content: "Hi"},
			{Role: "user", Content: "Write to " + mail},
			{Role: "assistant", ToolCalls: []trace.ToolRequest{{ID: "c1", Name: "mail"}}},
			{Role: "tool", ToolCallID: "c1", Content: "bounced"},
			{Role: "assistant", Content: "Sent to " + mail},
			{Role: "user", Content: "Thanks, bye"},
			{Role: "assistant", Content: "Goodbye"},
		},
		Tools:     []trace.Tool{{Name: "mail"}},
		Documents: []trace.Document{{Content: "Contact: " + mail}},
		ToolCalls: []trace.ToolCall{{ID: "c1", Name: "mail", Arguments: `{"to":"` + mail + `"}`, Result: "bounced", Error: true, SpanID: "s1"}},
		Spans:     []trace.Span{{SpanID: "s1", Tool: "mail", Input: mail}},
		Feedback:  []trace.Feedback{{Name: "thumbs", Comment: mail}},
	}
	c := failure(t, s).Case()
	hidden := redactor.Text(traceID(1), mail)

	var turns []string
	for _, m := range c.Messages {
		turns = append(turns, m.Content)
	}
	if diff := cmp.Diff([]string{"Be brief", "Hello", "Hi", "Write to " + hidden}, turns); diff != "" {
		t.Errorf("messages (-want +got):\n%s", diff)
	}
	if c.Input != "Write to "+hidden || c.Source.Output != "Sent to "+hidden || c.Expected != "" || len(c.Requests()) != 2 {
		t.Errorf("input %q, failed output %q, expected %q", c.Input, c.Source.Output, c.Expected)
	}
	if len(c.Tools) != 1 || len(c.Documents) != 1 || c.Source.ToolCalls[0].Result != "bounced" || c.Source.BlamedSpan.Tool != "mail" ||
		len(c.Source.Scores) != 2 || c.Failures()[0].Version != "v1" {
		t.Errorf("the case is not self-contained: %s", datasets.Encode(c))
	}
	if line := string(datasets.Encode(c)); strings.Contains(line, "anna") {
		t.Errorf("the case names the user: %s", line)
	}

	s.Trace.Input, s.Trace.Messages[6].Content = "That is all", "That is all"
	if id := failure(t, s).CaseID; id != c.ID {
		t.Errorf("another turn after the failing one made the same case again, as %s", id)
	}

	s.Scores[0].SpanID = ""
	if c := failure(t, s).Case(); c.Input != "That is all" || c.Source.Output != "Goodbye" || len(c.Messages) != 8 {
		t.Errorf("with no span to blame: %s", datasets.Encode(c))
	}
}

func TestBadDatasetsAreRefusedByLine(t *testing.T) {
	for dataset, want := range map[string]string{
		`{name: d}`:                                             "say what to promote",
		`{name: a/b, scorers: [polite]}`:                        "not a dataset name",
		`{name: d, scorers: [polit]}`:                           `did you mean "polite"`,
		`{name: d, when: trace.inptu == ""}`:                    "inptu",
		`{name: d, scorers: [polite], max_cases: -1}`:           "above zero",
		`{name: d, scorers: [polite], schedule: hourly}`:        "not a schedule",
		`{name: d, scorers: [polite], schedule: "TZ=UTC"}`:      "not a schedule",
		`{name: d, scorers: [polite], schedule: "0 0 30 2 *"}`:  "never comes",
		`{name: d, when: "true"}, {name: d, scorers: [polite]}`: "already a dataset",
	} {
		_, err := setup.Parse("t.yaml", []byte(twoRules+"datasets: ["+dataset+"]"), setup.Options{})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "t.yaml:5") {
			t.Errorf("%s: got %v, want %q on line 5", dataset, err, want)
		}
	}
}

// BenchmarkFullDataset offers distinct failures of 20 kinds, one after another, to a dataset of the default size.
func BenchmarkFullDataset(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				set := datasets.NewSet(nil)
				for i := range n {
					set.Promote(failure(b, run(i, fmt.Sprintf("Topic %d: pay $%d", i%997, i), fmt.Sprint(i*20/n))), datasets.Policy{MaxCases: datasets.DefaultMaxCases})
				}
			}
		})
	}
}

const twoRules = `
scorers:
  - {name: polite, rule: {contains: please}}
  - {name: brief, rule: {length: {max: 10}}}
`
