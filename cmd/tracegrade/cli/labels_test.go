package cli_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/review"
	"github.com/tracegrade/tracegrade/store/storetest"
)

func TestUsersLabelDisagreeAndSettle(t *testing.T) {
	r := newReported(t)
	tokens := map[string]string{}
	for name, role := range map[string]string{"ann": "reviewer", "bob": "reviewer", "vi": "viewer"} {
		var added struct{ Token string }
		out := r.expect("users add "+name+" --json --role "+role, "", 0)
		if err := json.Unmarshal([]byte(out[max(0, strings.Index(out, "{")):]), &added); err != nil {
			t.Fatal(err)
		}
		tokens[name] = added.Token
	}
	as := func(name string) reported {
		t.Setenv("TRACEGRADE_TOKEN", tokens[name])
		return r
	}
	r.expect("users add ANN --role admin", "", 2, "ann is a user already")
	r.expect("users add eve --role owner", "", 2, "viewer, reviewer or admin")
	r.expect("users list", "", 0, `ann +reviewer`, `vi +viewer`)

	// Of ten traces, ann fails the first four and bob the third to the fifth: they agree on 7, and by chance would on 5.4.
	id := func(i int) string { return storetest.SeedID(2 * i) }
	file := func(failsFrom, failsTo int) string {
		text := "trace_id,failed,comment\n"
		for i := range 10 {
			text += fmt.Sprintf("%s,%t,note %d\n", id(i), i >= failsFrom && i < failsTo, i)
		}
		return text
	}
	const importing = "labels import - --scorer task_success --random"
	as("vi").expect(importing, file(0, 4), 2, "vi has the role viewer")
	as("ann").expect(importing, "trace_id,passed,author\n"+id(0)+",1,bob", 2, "only an admin")
	as("ann").expect(importing, file(0, 4), 0)
	as("bob").expect(importing, file(2, 5), 0)
	calibrate := func() (c quality.Calibration) {
		if err := json.Unmarshal([]byte(r.expect("calibrate task_success --json", "", 0)), &c); err != nil {
			t.Fatal(err)
		}
		return c
	}
	c := calibrate()
	if p := c.People; *p.Agreement != 0.7 || math.Abs(*p.Kappa-0.16/0.46) > 1e-9 || p.Disputed != 3 || c.Compared != 7 || c.Corrected.Labels != 10 {
		t.Errorf("got %+v", c)
	}
	r.expect("calibrate", "", 0, `ann and bob +10 +70\.0%`, "Unsettled: 3 traces")
	r.expect("labels list --disputed --author ANN", "", 0, id(4)+` +task_success +ann +pass \(disputed\)`)

	as("bob").expect("labels set "+id(0)[:10]+" task_success fail", "", 0)
	r.expect("labels list --author bob --trace "+id(0), "", 0, `bob +fail +\S+ \S+ +note 0`)
	r.expect("labels set "+id(0)+" task_success rude", "", 2, "has no choices")
	r.expect("labels settle "+id(1)+" task_success pass", "", 0)
	r.expect("labels remove "+id(4)+" task_success --author ann", "", 2, "only an admin")
	r.expect("labels remove "+id(4)+" task_success", "", 0, "Removed the label of bob")
	// Now people fail traces 0, 2 and 3, and the scorer only trace 0.
	if c := calibrate(); c.People.Disputed != 0 || c.Compared != 10 || c.Confusion != (quality.Confusion{BothPass: 7, BothFail: 1, Missed: 2}) {
		t.Errorf("got %+v", c)
	}

	as("nobody").expect("users remove bob", "", 0)
	as("bob").expect("labels list", "", 2, "does not accept the token")
	as("ann").expect("labels list --author bob", "", 0, "note 9")
}

func TestNoTraceIsGivenToTwoOfMany(t *testing.T) {
	r := newReported(t)
	var given sync.Map
	var people sync.WaitGroup
	for n := range 5 {
		people.Go(func() {
			caller := request.Caller{Author: fmt.Sprint("person ", n)}
			for range 4 {
				next, err := r.Backend.Review.NextTrace(t.Context(), review.Traces{Scorer: "task_success", Caller: caller})
				if other, twice := given.LoadOrStore(next.ID, n); twice || err != nil {
					t.Errorf("%q went to %d and %d: %v", next.ID, other, n, err)
				}
				label := quality.NewLabel{TraceID: next.ID, Scorer: "task_success", Passed: new(true), Random: true}
				if _, err := r.Backend.Quality.AddLabels(t.Context(), quality.AddLabelsRequest{Labels: []quality.NewLabel{label}, Caller: caller}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	people.Wait()
	// Together they have labelled just what one person would have: the head of the random order.
	for _, id := range storetest.SQL(t, r.Store, `SELECT DISTINCT trace_id FROM scores WHERE status = 'ok' ORDER BY cityHash64(trace_id) LIMIT 20`) {
		if _, ok := given.Load(id); !ok {
			t.Errorf("%s was passed over", id)
		}
	}
}
