package catalog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// failing makes up n different requests that open alike, and that fail "polite" with a reason or a fault.
func failing(from, n int, opening, reason, fault string) (runs []trace.Scored) {
	for i := from; i < from+n; i++ {
		r := run(i, fmt.Sprintf("%s and then tell me about topic %c%c", opening, 'a'+i/26%26, 'a'+i%26), "polite")
		r.Scores[0].Reason, r.Scores[0].Fault, r.Scores[0].Probability = reason, fault, 1
		runs = append(runs, r)
	}
	return runs
}

// byProblem counts the cases under each title, and returns the titles' ids.
func (b bench) byProblem(want map[string]int) map[string]string {
	b.tb.Helper()
	got, ids := map[string]int{}, map[string]string{}
	for _, c := range b.cases("active") {
		got[c.Problem.Title]++
		ids[c.Problem.Title] = c.Problem.ID
	}
	if diff := cmp.Diff(want, got); diff != "" {
		b.tb.Fatal(diff)
	}
	return ids
}

func (b bench) editProblem(req problems.EditRequest) {
	tracker := problems.New(b.Store, b.Scorers)
	b.check(tracker.CatchUp(b.tb.Context()))
	_, err := tracker.Edit(b.tb.Context(), req)
	b.check(err)
}

func TestADatasetTakesAFewVariedCasesOfEachProblem(t *testing.T) {
	b := newBench(t, "scorers: [polite], per_problem: 3")
	b.put(failing(1, 20, "Please change the flight that I booked yesterday", "is rude", "")...)
	b.put(failing(21, 1, "Where is my luggage now, it never came", "is rude", "")...)
	b.put(failing(30, 2, "Hello there my good friend", "is curt", "")...)
	if p := b.promote(); p.Cases != 5 || p.NoRoom != 18 {
		t.Errorf("got %+v", p)
	}
	ids := b.byProblem(map[string]int{"is rude": 3, "is curt": 2})
	before := b.export("jsonl", 1)
	if !strings.Contains(before, "my luggage") {
		t.Error("the one request that differs was left out")
	}

	// A muted problem gives no cases until it is reopened, and a lower limit takes none away.
	b.editProblem(problems.EditRequest{ID: ids["is curt"], Status: store.ProblemMuted, Title: "Curt"})
	b.put(failing(40, 5, "Hello there my good friend", "is curt", "")...)
	b.promote()
	b.byProblem(map[string]int{"is rude": 3, "Curt": 2})
	b.editProblem(problems.EditRequest{ID: ids["is curt"], Status: store.ProblemOpen})
	b.promote()
	b.byProblem(map[string]int{"is rude": 3, "Curt": 3})
	b.configure(twoRules, "scorers: [polite], per_problem: 1")
	b.promote()
	b.byProblem(map[string]int{"is rude": 3, "Curt": 3})
	if b.export("jsonl", 1) != before {
		t.Error("renaming a problem changed an earlier version")
	}
}

func TestAJudgesFaultsShareOneProblemsCasesUntilTheyAreGrouped(t *testing.T) {
	b := newBench(t, "scorers: [polite], per_problem: 2")
	for i, fault := range []string{"Is rude", "Is curt", "Is cold", "Shouts"} {
		b.put(failing(i+1, 1, "Hello", "", fault)...)
	}
	b.promote()
	b.byProblem(map[string]int{"Is rude": 1, "Is curt": 1})
	list, err := problems.New(b.Store, b.Scorers).List(t.Context(), problems.ListRequest{Slice: problems.Slice{Fresh: true}})
	b.check(err)
	id := map[string]string{}
	for _, p := range list.Items {
		id[p.Title] = p.ID
	}
	b.editProblem(problems.EditRequest{ID: id["Is rude"], Title: "Unkind", Merge: []string{id["Is curt"], id["Is cold"]}})
	b.editProblem(problems.EditRequest{ID: id["Shouts"], Title: "Loud"})
	b.promote()
	b.byProblem(map[string]int{"Unkind": 2, "Loud": 1})
}
