package problems

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func judgedShop(t *testing.T, answer func(judgetest.Request) judgetest.Reply) (*shop, *judgetest.Provider) {
	provider := judgetest.New(t, answer)
	return newShop(t, "models: {default: {model: gpt-4o-mini, attempts: 1, base_url: "+provider.URL+"}}\nscorers: [{name: done, judge: {use: task_success}}]"), provider
}

// judge stores a failing verdict for each fault, each of which cost usd.
func (s *shop) judge(usd float64, faults ...string) (runs []trace.Scored) {
	for _, fault := range faults {
		runs = append(runs, trace.Scored{Trace: s.run("find", ""), Scores: []trace.Score{{
			Scorer: "done", Version: s.set.Get("done").Version, Status: trace.OK, Value: new(0.0), Passed: new(false), Label: "failure",
			Reason: fmt.Sprint("Reasoning ", s.runs), Fault: fault, Probability: 1, Judge: &trace.JudgeCall{Model: "default", CostUSD: &usd},
		}}})
	}
	storetest.Put(s.tb, s.store, runs...)
	s.check(s.CatchUp(s.tb.Context()))
	return runs
}

var numberedLine = regexp.MustCompile(`(?m)^(\d+)\. (\w+)`)

// byFirstWord is a model that titles each fault with its first word, and takes 1,000 tokens for it: $0.00015.
func byFirstWord(req judgetest.Request) judgetest.Reply {
	known, faults, _ := strings.Cut(req.User, "New faults:")
	var groups []string
	for _, fault := range numberedLine.FindAllStringSubmatch(faults, -1) {
		number := "0"
		for _, title := range numberedLine.FindAllStringSubmatch(known, -1) {
			if title[2] == fault[2] {
				number = title[1]
			}
		}
		title, _ := json.Marshal(fault[2] + " wrongly")
		groups = append(groups, fmt.Sprintf(`{"known": %s, "title": %s, "faults": [%s]}`, number, title, fault[1]))
	}
	return judgetest.Reply{Content: `{"problems": [` + strings.Join(groups, ",") + `]}`, InputTokens: 1000, OutputTokens: 1}
}

func TestAModelGroupsFaultsWithinItsShareOfTheSpend(t *testing.T) {
	var prompt atomic.Value
	s, provider := judgedShop(t, func(req judgetest.Request) judgetest.Reply {
		prompt.Store(req.User)
		return byFirstWord(req)
	})
	s.judge(0.001, "Refunds 3 orders.", "refunds 12 orders", "Refunds a lost item", "Cancels everything")
	s.check(s.groupFaults(t.Context(), time.Minute))
	if provider.Calls() != 0 {
		t.Fatal("a batch was sent while faults were still coming")
	}
	list, _ := s.List(t.Context(), all)
	s.check(s.groupFaults(t.Context(), 0))
	if p := s.expect(all, "3 0.75 open Refunds wrongly", "1 0.25 open Cancels wrongly"); p[0].ID != list.Items[0].ID {
		t.Errorf("the largest problem's id went from %s to %s", list.Items[0].ID, p[0].ID)
	}

	// The batch cost more than its share of $0.004, so the next waits for more judging.
	s.judge(0.005, "Cancels the booking of ann@example.com") // two calls would be 3.3% of $0.009
	s.check(s.groupFaults(t.Context(), 0))
	if provider.Calls() != 1 {
		t.Fatal("grouping went on past its share")
	}
	s.judge(0.005, "Refunds twice")
	s.check(s.groupFaults(t.Context(), 0))
	s.expect(all, "4 0.67 open Refunds wrongly", "2 0.33 open Cancels wrongly")
	if sent := prompt.Load().(string); strings.Contains(sent, "ann@") || strings.Contains(sent, "Reasoning") || strings.Contains(sent, "lost item") {
		t.Errorf("the model saw more than titles and new, redacted faults:\n%s", sent)
	}
}

func TestProblemsByFormStandWhenTheModelFails(t *testing.T) {
	for _, reply := range []judgetest.Reply{{Content: `{"problems": [{"known": 7, "title": "", "faults": [1]}]}`}, judgetest.Failure(500, "", "down")} {
		s, provider := judgedShop(t, judgetest.Always(reply))
		s.judge(1, "Refunds 3 orders", "Refunds 4 orders", "Refunds 5 orders", "", "", "Cancels everything")
		if err := s.groupFaults(t.Context(), 0); err == nil {
			t.Error("the failure was not reported")
		}
		calls := provider.Calls()
		if s.check(s.groupFaults(t.Context(), 0)); provider.Calls() != calls {
			t.Error("the model was asked again at once")
		}
		s.expect(all, "3 0.50 open Refunds … orders", "2 0.33 open judged failure by done", "1 0.17 open Cancels everything")
	}
}

func TestEditsAndDeletionsWhileTheModelThinks(t *testing.T) {
	var meanwhile func()
	s, _ := judgedShop(t, func(req judgetest.Request) judgetest.Reply {
		meanwhile()
		return byFirstWord(req)
	})
	runs := s.judge(1, "Refunds twice", "Refunds twice", "Refunds twice", "Refunds late", "Refunds late", "Zanzibar is mentioned")
	p := s.expect(all, "3 0.50 open Refunds twice", "2 0.33 open Refunds late", "1 0.17 open Zanzibar is mentioned")
	meanwhile = func() {
		s.edit(EditRequest{ID: p[1].ID, Status: store.ProblemMuted})
		s.check(s.store.Forget(t.Context(), []string{runs[5].Trace.TraceID}))
	}
	s.check(s.groupFaults(t.Context(), 0))
	s.expect(all, "3 0.60 open Refunds wrongly", "2 0.40 muted Refunds late")
	texts := func() []string {
		return storetest.SQL(t, s.store, `SELECT DISTINCT t FROM (SELECT title AS t FROM problem_notes UNION ALL SELECT message FROM failures) WHERE t != '' ORDER BY t`)
	}
	if got := texts(); !slices.Equal(got, []string{"Refunds late", "Refunds twice", "Refunds wrongly"}) {
		t.Errorf("after the deletion the store holds %q", got)
	}

	// Retention takes every text, and leaves what a person decided.
	s.check(s.store.Expire(t.Context(), time.Now().Add(time.Minute)))
	if got := texts(); len(got) > 0 {
		t.Errorf("after retention the store holds %q", got)
	}
	s.judge(1, "Refunds late")
	s.expect(all, "1 1.00 muted Refunds late")
}
