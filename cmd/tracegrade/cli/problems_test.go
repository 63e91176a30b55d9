package cli_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

// released is a service with the runs of some releases, scored by the real rule.
func released(t *testing.T) reported {
	s := servertest.New(t, "scorers: [{name: tools_ok, rule: {no_tool_errors: true}}]")
	var runs []trace.Scored
	play := func(version, agent string, n, failures, turns int) {
		for i := range n {
			call := trace.ToolCall{Name: "pay", Error: i < failures, ErrorMessage: fmt.Sprintf("card %d declined\x1b[2J", i)}
			run := &trace.Trace{
				TraceID: storetest.SeedID(len(runs)), Start: time.Now().Add(-72 * time.Hour), Input: "pay", ToolCalls: []trace.ToolCall{call},
				Version: version, Agent: agent, SessionID: fmt.Sprint(version, agent, i/turns), Attributes: map[string]string{"arm": version},
			}
			scores, err := s.Backend.Scorers().ScoreAll(t.Context(), run)
			if err != nil {
				t.Fatal(err)
			}
			if version == "rescored" {
				scores[0].Version = "earlier"
			}
			runs = append(runs, trace.Scored{Trace: run, Scores: scores})
		}
	}
	play("old", "easy", 200, 10, 1)
	play("old", "hard", 20, 10, 1)
	play("worse", "easy", 200, 40, 1)
	play("shifted", "easy", 20, 1, 1) // as good as the old, with more of the hard work
	play("shifted", "hard", 200, 100, 1)
	play("chatty", "easy", 200, 40, 40) // one conversation went wrong throughout
	play("elsewhere", "other", 50, 50, 1)
	play("rescored", "easy", 50, 50, 1)
	storetest.Put(t, s.Store, runs...)
	return reported{t, s}
}

func TestProblemsAndCompare(t *testing.T) {
	r := released(t)
	var list []struct {
		ID, Title, Scorer, Status string
		Failures                  int
		Share                     float64
		Low                       float64   `json:"share_low"`
		LastSeen                  time.Time `json:"last_seen"`
	}
	if err := json.Unmarshal([]byte(r.expect("problems list --version worse --json", "", 0)), &list); err != nil || len(list) != 1 {
		t.Fatalf("got %+v, %v", list, err)
	}
	p := list[0]
	if p.Scorer != "tools_ok" || p.Failures != 40 || p.Share != 0.2 || p.Low != 0.2 || p.Status != "open" || p.LastSeen.IsZero() {
		t.Errorf("got %+v", p)
	}
	r.expect("problems list --since 1h --json", "", 0, `^\[\]\n$`)
	r.expect("problems rename "+p.ID+" Cards are declined", "", 0, `is open: Cards are declined`)
	r.expect("problems show "+p.ID, "", 0, `^Cards are declined`, `agent hard +50\.0%`, `reason +1 of 1 tool calls failed, first pay: card \d+ declined[^\x1b]*$`)
	r.expect("problems mute "+p.ID, "", 0, `is muted`)
	r.expect("report --since all --version worse", "", 0, `with version worse`, `tools_ok +200 +200 .* 20\.0%`)
	r.expect("report --since all --by version --by agent", "", 0, `old / hard +20 +20 .* 50\.0%`)
	r.expect("problems show 123", "", 2, `no problem "123"`)

	r.expect("compare --by version old worse", "", 1, `^worse is worse than old by tools_ok`, `5\.0% of 200 +20\.0% of 200 +\+15\.0 \(`, `Cards are declined .* worse`, `only old ran them: hard`)
	r.expect("compare --by attributes.arm worse old --json", "", 0, `"name":"tools_ok".*"diff":-0\.15.*"verdict":"better"`, `"problems":\[\{"id":"`+p.ID)
	r.expect("compare old shifted", "", 0, `^No scorer shows a clear difference`, `tools_ok .* [+-]0\.0 \(`, `\n  hard +50\.0% of 20 +50\.0% of 200`)
	r.expect("compare old chatty", "", 0, `\+15\.0 .* unclear: needs about`)
	r.expect("compare old elsewhere", "", 0, `cannot be compared`)
	r.expect("compare old rescored", "", 0, `No one version of it has scored both sides`)
	r.expect("compare old olde", "", 2, `no trace with version "olde".*"shifted"`)
	r.expect("compare old worse --version old", "", 2, `cannot also be narrowed`)
}
