package simulation

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	judge        = "judged"
	conversation = "talk"
	graded       = "graded"

	// An edit changes the number in a scorer, and so its version, but none of its verdicts.
	passes = `!trace.messages.exists(m, m.content == "BAD") && !trace.tool_calls.exists(c, c.name == "undo") && %d >= 0`
)

var scorerForms = []struct{ name, form string }{
	{"every", `rule: {expr: '` + passes + `'}`},
	{"ranked", `rule: {expr: '` + passes + `'}, sample: {rate: 0.15}`},
	{"fixed", `rule: {expr: '` + passes + `'}, sample: {rate: 0.1, strata: [{name: refunds, when: 'trace.input.startsWith("refund")', rate: 0.2}]}`},
	{graded, `rule: {expr: 'trace.attributes["grade"] == "given" ? ` + passes + ` : false'}, sample: {rate: 0.3}`},
	{conversation, `level: session, rule: {expr: '` + passes + `'}, sample: {rate: 0.25}`},
	{judge, `judge: {rubric: "Is it fine, by rule %d?"}, sample: {rate: 0.15, strata: [{name: disliked, when: feedback.thumbs == 0.0, rate: 1}]}`},
}

// world is a service, its traffic and all that has been done to it.
type world struct {
	t        *testing.T
	rng      *rand.Rand
	service  *service
	provider *provider

	runs    []*run
	checked int // the runs before this place have been through a check
	batches int
	edits   map[string]int
	deleted []string // users
}

func newWorld(t *testing.T, binary string, seed uint64) *world {
	w := &world{t: t, rng: rand.New(rand.NewPCG(seed, 0)), provider: startProvider(t), edits: map[string]int{}}
	w.service = startService(t, binary, w.config())
	t.Cleanup(w.provider.resume)
	return w
}

func (w *world) config() string {
	var b strings.Builder
	fmt.Fprintf(&b, "traces: {quiet: 200ms, session_idle: 1s}\nmodels:\n  default: {model: gpt-4o-mini, base_url: %q, attempts: 1, timeout: 10m}\n", w.provider.url)
	b.WriteString("datasets: [{name: cases, scorers: [judged], schedule: '@every 5s'}]\nscorers:\n")
	for _, s := range scorerForms {
		fmt.Fprintf(&b, "  - {name: %s, %s}\n", s.name, fmt.Sprintf(s.form, w.edits[s.name]))
	}
	return b.String()
}

// event is something that happens while work is in flight.
type event struct {
	name string
	do   func(*world)
}

var events = []event{
	{"traffic", (*world).traffic},
	{"edit rules", func(w *world) { w.edit(w.some("every", "ranked", "fixed", graded)...) }},
	{"edit the judge", func(w *world) { w.edit(judge) }},
	{"pause", func(w *world) { w.provider.pause(); w.traffic() }},
	{"errors", func(w *world) { w.provider.setErring(true); w.traffic() }},
	{"retry", func(w *world) {
		w.provider.setErring(false)
		w.service.api(http.MethodPost, "/errors/retry", `{}`, nil)
	}},
	{"backfill", func(w *world) { w.backfill(w.some("every", "ranked", "fixed", graded, judge)...) }},
	{"late spans", (*world).lateSpans},
	{"feedback", (*world).feedback},
	{"more turns", (*world).moreTurns},
	{"stop", func(w *world) { w.provider.resume(); w.restart(syscall.SIGTERM) }},
	{"kill", func(w *world) { w.restart(syscall.SIGKILL) }},
	{"delete", (*world).deleteUser},
}

// some returns about two in three of the names.
func (w *world) some(names ...string) []string {
	return slices.DeleteFunc(names, func(string) bool { return w.rng.IntN(3) == 0 })
}

func (w *world) send(raws []trace.Raw) {
	var body []byte
	for _, raw := range raws {
		body = append(body, otlp.Encode(raw)[0].Payload...)
	}
	if len(body) > 0 {
		must(w.t, w.service.try(http.MethodPost, "/v1/traces", "application/x-protobuf", body, nil))
	}
}

// add returns once the runs are assembled, so that each batch meets one version of each scorer.
func (w *world) add(runs []*run) {
	var raws []trace.Raw
	var ids []string
	for _, r := range runs {
		raws, ids = append(raws, r.raw()), append(ids, r.id)
	}
	w.send(raws)
	w.runs = append(w.runs, runs...)
	await(w.t, "the batch is assembled", func() bool {
		return len(ids) == 0 || w.service.try(http.MethodGet, "/api/v1/traces/"+ids[0], "", nil, nil) == nil
	})
}

func (w *world) newBatch() string {
	w.batches++
	return fmt.Sprintf("b%02d", w.batches)
}

func (w *world) traffic() {
	m := mix{refunds: 0.3 * w.rng.Float64(), failures: []float64{0.02, 0.05, 0.1, 0.4}[w.rng.IntN(4)]}
	batch := w.newBatch()
	runs := make([]*run, 200+w.rng.IntN(200))
	for i := range runs {
		runs[i] = m.draw(w.rng, batch, fmt.Sprintf("zq%dx", w.batches*100+i%10))
	}
	w.add(runs)
}

// choose returns about a share of the runs that are still stored and meet a condition.
func (w *world) choose(runs []*run, share float64, meets func(*run) bool) []*run {
	return slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return w.rng.Float64() >= share || r.deleted || !meets(r) })
}

func (w *world) lateSpans() {
	var raws []trace.Raw
	for _, r := range w.choose(w.runs, 0.06, func(r *run) bool { return !r.undone }) {
		raws = append(raws, r.lateSpan())
	}
	w.send(raws)
}

// feedback is a thumbs-down for failures alone, which is the worst that it can be for a rate.
func (w *world) feedback() {
	for _, r := range w.choose(w.runs, min(0.3, 150/float64(len(w.runs))), (*run).fails) {
		w.service.api(http.MethodPost, "/traces/"+r.id+"/feedback", `{"name": "thumbs", "value": 0}`, nil)
	}
}

// moreTurns goes on with conversations that have been idle, most of all those that failed.
func (w *world) moreTurns() {
	batch := w.newBatch()
	var turns []*run
	for _, r := range w.choose(w.runs[:w.checked], 0.4, func(r *run) bool { return r.fails() || w.rng.IntN(4) == 0 }) {
		turn := mix{failures: 0.2}.draw(w.rng, batch, r.user)
		turn.session = r.session
		turns = append(turns, turn)
	}
	w.add(turns)
}

// edit leaves alone a scorer with a backfill under way, which would stop in the middle of a batch.
func (w *world) edit(names ...string) {
	running := w.backfills()
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(running, name) })
	if len(names) == 0 {
		return
	}
	before := w.status().version(names[0])
	for _, name := range names {
		w.edits[name]++
	}
	w.service.configure(w.config())
	await(w.t, "the edit is in force", func() bool { return w.status().version(names[0]) != before })
}

func (w *world) backfill(names ...string) {
	for _, name := range names {
		rate := []float64{0.1, 0.2, 0.3}[w.rng.IntN(3)]
		if name == "every" {
			rate = 1
		}
		w.service.api(http.MethodPut, "/backfills/"+name, fmt.Sprintf(`{"rate": %v}`, rate), nil)
	}
}

// backfills returns the scorers that have one running.
func (w *world) backfills() (running []string) {
	var page struct {
		Items []struct{ Scorer, State string }
	}
	w.service.api(http.MethodGet, "/backfills", "", &page)
	for _, b := range page.Items {
		if b.State == "running" {
			running = append(running, b.Scorer)
		}
	}
	return running
}

func (w *world) restart(signal syscall.Signal) {
	w.service.stop(signal)
	w.service.start()
}

// deleteUser takes one of the latest traffic, whose calls may be in flight, and then sends the traces again.
func (w *world) deleteUser() {
	user := w.runs[len(w.runs)-1-w.rng.IntN(100)].user
	w.service.api(http.MethodDelete, "/traces?user_id="+user, "", nil)
	w.deleted = append(w.deleted, user)
	var again []trace.Raw
	for _, r := range w.runs {
		if r.user == user {
			r.deleted, again = true, append(again, r.raw())
		}
	}
	w.send(again)
}

type status struct {
	Now      time.Time
	Last     time.Time `json:"last_arrival"`
	Settled  time.Time `json:"settled_through"`
	Assembly struct{ Open int }
	Scorers  []struct {
		Name, Version string
		Pending       int
	}
}

func (w *world) status() (s status) {
	w.service.api(http.MethodGet, "/status?brief=true", "", &s)
	return s
}

func (s status) version(name string) string {
	for _, scorer := range s.Scorers {
		if scorer.Name == name {
			return scorer.Version
		}
	}
	return ""
}

// settle waits for all that can be done. It asks about conversations last, since that starts a process.
func (w *world) settle() {
	await(w.t, "the work is done", func() bool { return w.idle() && w.conversationsAreDecided() && w.idle() })
}

// idle allows the judge's picks to stay pending while the provider is paused.
func (w *world) idle() bool {
	paused := w.provider.paused()
	if slices.ContainsFunc(w.backfills(), func(name string) bool { return name != judge || !paused }) {
		return false
	}
	s := w.status()
	if !paused {
		return !s.Settled.Before(s.Last)
	}
	for _, scorer := range s.Scorers {
		if scorer.Pending > 0 && scorer.Name != judge {
			return false
		}
	}
	return s.Assembly.Open == 0 && s.Now.Sub(s.Last) > 5*time.Second
}

func (w *world) conversationsAreDecided() bool {
	return w.service.sql(`
		SELECT count() FROM (SELECT session_id, max(arrived) AS arrived FROM scored_traces GROUP BY session_id)
		WHERE (session_id, arrived) NOT IN (SELECT session_id, arrived FROM scores FINAL WHERE level = 'session')`)[0] == "0"
}
