package simulation

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const eventsPerRound = 4

func TestFiguresHoldWhileThingsAreInMotion(t *testing.T) {
	// Too few intervals are checked in the short form to tell 93% from bad luck, so it asks for less.
	worlds, passes, wantChecks, wantHeld := uint64(1), 1, 30, 0.85
	if *long {
		worlds, passes, wantChecks, wantHeld = 4, 2, 500, 0.93
	}
	binary := build(t)
	var total tally
	t.Run("worlds", func(t *testing.T) {
		for n := range worlds {
			t.Run(fmt.Sprint("seed ", *seed+n), func(t *testing.T) {
				t.Parallel()
				newWorld(t, binary, *seed+n).live(passes, &total)
			})
		}
	})
	t.Log(&total)
	if total.intervals < wantChecks || float64(total.held) < wantHeld*float64(total.intervals) {
		t.Errorf("want %.0f%% of at least %d", 100*wantHeld, wantChecks)
	}
}

// live goes through all the events in a random order, as often as passes says, and checks now and then.
func (w *world) live(passes int, total *tally) {
	var order []event
	for range passes {
		for _, i := range w.rng.Perm(len(events)) {
			order = append(order, events[i])
		}
	}
	seen := map[string]bool{}
	w.traffic()
	w.settle()
	for round := range slices.Chunk(order, eventsPerRound) {
		w.checked = len(w.runs)
		// A conversation joins a version when it goes idle, so only an edit at rest leaves batches whole.
		if w.rng.IntN(3) == 0 {
			w.edit(conversation)
		} else if w.rng.IntN(2) == 0 {
			w.backfill(conversation)
			w.settle()
		}
		w.traffic()
		for _, e := range round {
			w.t.Log(e.name)
			e.do(w)
		}
		if w.provider.paused() {
			w.settle()
			w.checkRates(total, seen)
			w.provider.resume()
		}
		w.settle()
		w.checkRates(total, seen)
		w.checkSpend()
		w.checkDeleted()
		w.t.Log("so far, in all worlds:", total)
	}
}

// tally counts the checks of all worlds.
type tally struct {
	sync.Mutex
	intervals, held, points, exact int
}

func (t *tally) String() string {
	t.Lock()
	defer t.Unlock()
	return fmt.Sprintf("%d of %d intervals held the truth; %d of %d rates without an interval were exact", t.held, t.intervals, t.exact, t.points)
}

type figure struct {
	Eligible      int
	NotApplicable int      `json:"not_applicable"`
	Rate          *float64 `json:"fail_rate"`
	Low           float64  `json:"fail_rate_low"`
	High          float64  `json:"fail_rate_high"`
}

type scorerReport struct {
	Name, Version string
	figure
	Spend  struct{ Tokens int64 }
	Groups []struct {
		Group string
		figure
	}
}

// report returns every version of every scorer, and the tokens spent in all.
func (w *world) report() (all []scorerReport, tokens int64) {
	var report struct {
		Spend   *struct{ Tokens int64 }
		Scorers []scorerReport
		Earlier []scorerReport `json:"earlier_versions"`
	}
	w.service.api(http.MethodGet, "/report?since=all&parts=scorers&by=version", "", &report)
	all = slices.Concat(report.Scorers, report.Earlier)
	if report.Spend != nil {
		return all, report.Spend.Tokens
	}
	for _, r := range all { // an older build gives no total
		tokens += r.Spend.Tokens
	}
	return all, tokens
}

// unit is what a scorer's rate counts: a run, or a conversation.
type unit struct {
	batch          string
	fails, applies bool
}

// units returns a scorer's by the id that its scores have.
func (w *world) units(scorer string) map[string]unit {
	units := map[string]unit{}
	for _, r := range w.runs {
		switch earlier, ok := units[r.session]; {
		case r.deleted:
		case scorer != conversation:
			units[r.id] = unit{r.batch, r.fails(), r.graded || scorer != graded}
		case ok:
			units[r.session] = unit{earlier.batch, earlier.fails || r.fails(), true}
		default:
			units[r.session] = unit{r.batch, r.fails(), true}
		}
	}
	return units
}

// covered returns, by scorer and version, the ids of the units in its rate.
func (w *world) covered() map[string]string {
	rows := w.service.sql(`
		SELECT concat(scorer, '@', version), arrayStringConcat(arraySort(groupArray(if(level = 'session', session_id, trace_id))), ' ')
		FROM scores FINAL WHERE target = ''` + pick(w.service.has("scores", "outside_rate"), ` AND NOT outside_rate`, ``) + ` GROUP BY 1`)
	covered := map[string]string{}
	for _, row := range rows {
		key, ids, _ := strings.Cut(row, "\t")
		covered[key] = ids
	}
	return covered
}

// checkRates takes from the service only which batches a version has touched. The truth is that of
// those whole batches, so a version that covers the failures of a batch and not the rest is caught.
func (w *world) checkRates(total *tally, seen map[string]bool) {
	var figures []check
	// The sweep may take a pass or two to mend what was in flight at an edit.
	for deadline := time.Now().Add(patience); ; w.settle() {
		covered := w.covered()
		figures = w.figures(covered)
		whole := !slices.ContainsFunc(figures, func(c check) bool { return c.counted() != c.all })
		if maps.Equal(covered, w.covered()) && (whole || time.Now().After(deadline)) {
			break
		}
		time.Sleep(time.Second)
	}
	for _, c := range figures {
		// A figure counts once, until it or the truth changes.
		if key := fmt.Sprint(c.name, c.Eligible, c.Low, c.High, c.failing, c.applying); !seen[key] {
			seen[key] = true
			w.compare(total, c)
		}
	}
}

// check is a figure and the truth about it.
type check struct {
	name string
	figure
	all, applying, failing int
}

func (c check) counted() int { return c.Eligible + c.NotApplicable }

func newCheck(name string, got figure, units map[string]unit, batches map[string]bool) check {
	c := check{name: name, figure: got}
	for _, u := range units {
		if !batches[u.batch] {
			continue
		}
		if c.all++; u.applies {
			if c.applying++; u.fails {
				c.failing++
			}
		}
	}
	return c
}

func (w *world) figures(covered map[string]string) (checks []check) {
	running := w.backfills()
	report, _ := w.report()
	for _, r := range report {
		if slices.Contains(running, r.Name) {
			continue
		}
		name, units, batches := r.Name+"@"+r.Version, w.units(r.Name), map[string]bool{}
		for id := range strings.FieldsSeq(covered[name]) {
			batches[units[id].batch] = true
		}
		checks = append(checks, newCheck(name, r.figure, units, batches))
		for _, g := range r.Groups {
			if r.Name != conversation && len(r.Groups) > 1 {
				checks = append(checks, newCheck(name+" in "+g.Group, g.figure, units, map[string]bool{g.Group: true}))
			}
		}
	}
	return checks
}

func (w *world) compare(total *tally, got check) {
	name := got.name
	if got.counted() != got.all {
		w.t.Errorf("%s covers %d of the %d in its batches", name, got.counted(), got.all)
	}
	if got.Rate == nil {
		return
	}
	truth := float64(got.failing) / float64(got.applying)
	held := got.Low-1e-9 <= truth && truth <= got.High+1e-9
	total.Lock()
	defer total.Unlock()
	switch hasWidth := math.Abs(got.High-got.Low) > 1e-12; {
	case hasWidth && held:
		total.intervals, total.held = total.intervals+1, total.held+1
	case hasWidth:
		total.intervals++
		w.t.Logf("%s: %.3f to %.3f misses %.3f", name, got.Low, got.High, truth)
	case held:
		total.points, total.exact = total.points+1, total.exact+1
	default:
		total.points++
		w.t.Errorf("%s is stated as exactly %.4f, and is %.4f", name, *got.Rate, truth)
	}
}

// checkSpend allows for the calls that a kill or an edit cut short, whose usage can only be estimated.
func (w *world) checkSpend() {
	// Datasets call the model on their own schedule, and a charge is settled a moment after its call.
	// So the report counts only if neither the bill nor the estimates moved while it was read.
	var bill, estimated, reported int64
	await(w.t, "the spend stands still", func() bool {
		bill, estimated = w.provider.bill(), w.estimatedTokens()
		_, reported = w.report()
		return estimated == w.estimatedTokens() && bill == w.provider.bill()
	})
	if bill > reported || bill < reported-estimated {
		w.t.Errorf("the provider billed %d tokens, and the report has %d, of which %d are estimated", bill, reported, estimated)
	}
}

func (w *world) estimatedTokens() (tokens int64) {
	if w.service.has("model_charges", "estimated") {
		tokens, _ = strconv.ParseInt(w.service.sql(`SELECT sum(input_tokens + output_tokens) FROM model_charges WHERE estimated`)[0], 10, 64)
	}
	return tokens
}

func (w *world) checkDeleted() {
	if len(w.deleted) == 0 {
		return
	}
	marks := slices.Clone(w.deleted)
	for _, r := range w.runs {
		if r.deleted {
			marks = append(marks, r.id)
		}
	}
	var selects []string
	for _, table := range w.service.sql(`SELECT name FROM system.tables WHERE database = currentDatabase() AND engine != 'View'`) {
		selects = append(selects, fmt.Sprintf(`SELECT '%s' AS place FROM %[1]s WHERE match(toString(tuple(*)), '%s')`, table, strings.Join(marks, "|")))
	}
	if left := w.service.sql(`SELECT place, count() FROM (` + strings.Join(selects, " UNION ALL ") + `) GROUP BY place`); len(left) > 0 {
		w.t.Errorf("deleted traces are still in %q", left)
	}
}
