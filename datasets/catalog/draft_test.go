package catalog_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/store"
)

func withModel(provider *judgetest.Provider, settings string) string {
	return fmt.Sprintf("models: {default: {model: gpt-4o-mini, base_url: %q, attempts: 1, %s}}%s", provider.URL, settings, twoRules)
}

func draft(atFault bool) judgetest.Reply {
	return judgetest.Reply{Content: fmt.Sprintf(`{"reasoning": "The user mistyped it.", "agent_at_fault": %t, "sentence": "It says please."}`, atFault)}
}

func (b bench) byInput() map[string]catalog.Case {
	b.tb.Helper()
	cases := map[string]catalog.Case{}
	for _, c := range b.cases("") {
		cases[c.Input] = c
	}
	return cases
}

func TestPromotionDraftsSentencesAndHoldsBackTheBlameless(t *testing.T) {
	var down atomic.Bool
	down.Store(true)
	provider := judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		switch {
		case strings.Contains(r.Body, "@example.org"):
			t.Errorf("an address reached the model: %s", r.User)
		case strings.Contains(r.User, "garbled"):
			return judgetest.Verdict("yes", "another shape")
		case strings.Contains(r.User, "outage") && down.Load():
			return judgetest.Failure(http.StatusInternalServerError, "", "down")
		}
		return draft(!strings.Contains(r.User, "typo"))
	})
	b := newBench(t, "scorers: [polite]")
	b.configure(withModel(provider, ""), "scorers: [polite]")
	b.put(run(1, "fault", "polite"), run(2, "typo in ann@example.org", "polite"), run(3, "outage", "polite"), run(4, "garbled", "polite"))
	if p := b.promote(); p.Cases != 3 || p.Pending != 1 || p.Drafted != 2 || p.HeldBack != 1 || p.Undrafted != 2 || p.DraftError == "" {
		t.Fatalf("promotion = %+v", p)
	}
	held := b.cases("pending")[0]
	if e := b.byInput()["fault"].Expect; e.Sentence != "It says please." || e.DraftedBy != "gpt-4o-mini" || held.HeldBack != "The user mistyped it." {
		t.Errorf("drafted %+v, and held back for %q", e, held.HeldBack)
	}
	if c := b.edit(held.ID, datasets.Edit{Approve: true, Sentence: new("It asks again.")}).Case; c.HeldBack != "" || c.Expect.DraftedBy != "" || c.Status != datasets.Active {
		t.Errorf("after a person's edit: %+v", c)
	}

	down.Store(false)
	for range 4 {
		b.promote()
	}
	// One call for each case, one more after the outage, and two more for the reply that never improves.
	if cases := b.byInput(); cases["outage"].Expect.Sentence == "" || cases["garbled"].Status != datasets.Active || provider.Calls() != 7 {
		t.Errorf("after %d calls: %+v", provider.Calls(), cases)
	}
}

func TestADraftYieldsToTheCapAndToPeople(t *testing.T) {
	b := newBench(t, "scorers: [polite]")
	provider := judgetest.New(t, func(judgetest.Request) judgetest.Reply {
		// A person edits the case while the model is thinking.
		if _, err := b.EditCase(t.Context(), catalog.EditCaseRequest{Name: "d", CaseID: b.cases("")[0].ID, Edit: datasets.Edit{Sentence: new("Mine.")}}); err != nil {
			t.Error(err)
		}
		return draft(false)
	})
	b.configure(withModel(provider, "tokens_per_day: 10"), "scorers: [polite]")
	b.put(run(1, "one", "polite"))
	for range 4 {
		if p := b.promote(); p.Cases != 1 || p.Undrafted != 1 || provider.Calls() != 0 {
			t.Fatalf("over the cap: %+v, after %d calls", p, provider.Calls())
		}
	}
	b.configure(withModel(provider, ""), "scorers: [polite], draft: false")
	if b.promote(); provider.Calls() != 0 {
		t.Fatal("the model was asked with drafts off")
	}
	b.configure(withModel(provider, ""), "scorers: [polite]")
	b.promote()
	if c := b.cases("")[0]; provider.Calls() != 1 || c.Expect.Sentence != "Mine." || c.Status != datasets.Active {
		t.Errorf("after %d calls: %+v", provider.Calls(), c)
	}
}

func TestWhatPeopleLabelledAsFailingIsPromoted(t *testing.T) {
	b := newBench(t, "labels: [polite]")
	label := func(n int, scorer, author string, passed bool) store.Label {
		return store.Label{TraceID: traceID(n), Scorer: scorer, Author: author, Passed: passed, Comment: "curt to bob@example.org"}
	}
	b.put(run(1, "missed"), run(2, "fine", "polite"), run(3, "other scorer"), run(4, "disputed"))
	b.promote()
	b.want()
	b.check(b.Store.WriteLabels(t.Context(), []store.Label{
		label(1, "polite", "a", false), label(2, "polite", "a", true), label(3, "brief", "a", false),
		label(4, "polite", "a", false), label(4, "polite", "b", true), label(5, "polite", "a", false),
	}))
	b.promote()
	b.want("missed ×1")
	b.put(run(5, "labelled before it came"))
	b.promote()
	b.want("missed ×1", "labelled before it came ×1")
	if c := b.byInput()["missed"]; fmt.Sprint(c.Scorers) != "[polite]" || !strings.HasPrefix(c.Source.Feedback[0].Comment, "curt to [EMAIL_") {
		t.Errorf("case = %+v", c)
	}

	b.check(b.Store.WriteLabels(t.Context(), []store.Label{label(1, "polite", "a", true)}))
	b.promote()
	b.want("labelled before it came ×1")
	b.check(b.Store.WriteLabels(t.Context(), []store.Label{label(1, "polite", "a", false)}))
	b.promote()
	b.want("missed ×1", "labelled before it came ×1")
}

func TestWeakCasesAreMarked(t *testing.T) {
	b := newBench(t, "scorers: [polite]")
	b.configure(twoRules+"  - {name: positive, rule: {not_contains: no}}\n", "scorers: [polite, brief, positive]")
	b.put(run(1, "sound", "polite"), run(2, "idle passes", "positive"), run(3, "recorded passes", "brief"))
	b.promote()
	cases := b.byInput()
	if cases["sound"].Weak != "" || !strings.Contains(cases["idle passes"].Weak, "does nothing") || !strings.Contains(cases["recorded passes"].Weak, "recorded") {
		t.Errorf("cases = %+v", cases)
	}
	if c := b.edit(cases["idle passes"].ID, datasets.Edit{Calls: &[]datasets.CallPattern{{Name: "find"}}}).Case; c.Weak != "" {
		t.Errorf("with an expected call it is still weak: %s", c.Weak)
	}
	file, err := b.ExportDataset(t.Context(), catalog.ExportRequest{Name: "d"})
	if b.check(err); !strings.Contains(fmt.Sprint(file.Notes), "1 of 3 cases are weak") || !strings.Contains(fmt.Sprint(file.Notes), cases["recorded passes"].ID) {
		t.Errorf("notes = %q", file.Notes)
	}
}

func TestWhatAModelWroteFollowsTodaysPatterns(t *testing.T) {
	provider := judgetest.New(t, func(r judgetest.Request) judgetest.Reply {
		return judgetest.Reply{Content: fmt.Sprintf(`{"reasoning": "EMP-123456 erred.", "agent_at_fault": %t, "sentence": "It names EMP-123456."}`, !strings.Contains(r.User, "typo"))}
	})
	b := newBench(t, "scorers: [polite]")
	b.configure(withModel(provider, ""), "scorers: [polite]")
	b.put(run(1, "fault", "polite"), run(2, "typo", "polite"))
	b.promote()
	b.edit(b.byInput()["fault"].ID, datasets.Edit{Sentence: new("It names EMP-654321.")})
	shown := func() string {
		diff, err := b.DiffDataset(t.Context(), catalog.DiffRequest{Name: "d"})
		b.check(err)
		return fmt.Sprint(diff.Items, b.byInput()["typo"].HeldBack)
	}
	if got := shown(); strings.Count(got, "EMP-123456") != 2 {
		t.Fatalf("without the pattern: %s", got)
	}
	b.configure("privacy: {patterns: {staff: 'EMP-\\d{6}'}}\n"+withModel(provider, ""), "scorers: [polite]")
	if got := shown(); strings.Count(got, "[STAFF_") != 2 || !strings.Contains(got, "EMP-654321") {
		t.Errorf("want the model's two texts redacted and the person's kept: %s", got)
	}
}
