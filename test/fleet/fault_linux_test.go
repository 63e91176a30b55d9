package fleet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/judge/judgetest"
)

// fault breaks something, and returns how to mend it.
type fault struct {
	name   string
	inject func() (mend func())
}

// faults lists one of each, on random links. Those that stall the fleet for longest come last.
func (c *cluster) faults(random *rand.Rand, judge *provider) (all []fault) {
	answer := func(name string, reply judgetest.Reply) {
		all = append(all, fault{"judge " + name, func() func() {
			judge.broken.Store(&reply)
			return func() { judge.broken.Store(nil) }
		}})
	}
	answer("429", judgetest.Failure(http.StatusTooManyRequests, "rate_limit_exceeded", "slow down"))
	answer("500", judgetest.Failure(http.StatusInternalServerError, "server_error", "sorry"))
	answer("silence", judgetest.Reply{Silent: true})
	for _, to := range []string{"nats", "clickhouse"} {
		cut, delayed := c.nodes[random.IntN(len(c.nodes))], c.nodes[random.IntN(len(c.nodes))]
		all = append(all,
			fault{"cut " + cut.name + " from " + to, func() func() { return cut.cut(to) }},
			fault{"delay " + delayed.name + " to " + to, func() func() { return delayed.delay(to) }})
	}
	kill := func(p *process, started func()) {
		all = append(all, fault{"kill " + p.name, func() func() {
			p.kill()
			return func() { p.start(); started() }
		}})
	}
	kill(c.engine, func() { c.db.count(`SELECT 1`) })
	for _, n := range c.nodes {
		kill(n.process, func() { n.awaitAnswer("/healthz") })
	}
	for _, server := range c.nats {
		kill(server, func() {})
	}
	return append(all, fault{"wipe nats", c.wipeNATS})
}

func (n *node) cut(to string) (mend func()) {
	for _, link := range n.links[to] {
		link.Stop()
	}
	return func() {
		for _, link := range n.links[to] {
			must(n.t, link.Start())
		}
	}
}

func (n *node) delay(to string) (mend func()) {
	for _, link := range n.links[to] {
		for _, direction := range []string{"upstream", "downstream"} {
			_, err := link.Toxics.AddToxicJson(strings.NewReader(
				`{"type": "latency", "stream": "` + direction + `", "attributes": {"latency": 400, "jitter": 300}}`))
			must(n.t, err)
		}
	}
	return func() {
		for _, link := range n.links[to] {
			link.Toxics.ResetToxics(n.t.Context())
		}
	}
}

func (c *cluster) wipeNATS() (mend func()) {
	for _, server := range c.nats {
		server.kill()
	}
	must(c.t, os.RemoveAll(c.path("nats")))
	return func() {
		for _, server := range c.nats {
			server.start()
		}
	}
}

// TestFaults runs two of each role under steady load, and breaks one thing after another.
// The short form has each fault once, back to back. In the long form they are shuffled, one in ten
// outlasts every lease, and each waits until work flows again, so that it lands on a working fleet.
func TestFaults(t *testing.T) {
	overlap(t)
	rounds, atLeast, perSecond := 1, 0, 50
	if *long {
		rounds, atLeast, perSecond = 10, 100_000, 70
	}
	c, judge := startCluster(t), startProvider(t, 100*time.Millisecond)
	for _, role := range []string{"ingest", "ingest", "api", "api", "worker", "worker", "sampler", "sampler"} {
		c.add(role, judge.config(0.3, 16))
	}
	c.awaitReady()
	finish := stream(t, perSecond, 1000, c.nodes[0].process, c.nodes[1].process)
	awaitFlow := func() {
		before := c.db.count(countJudgeScores)
		await(t, 2*time.Minute, func() error {
			if c.db.count(countJudgeScores) == before {
				return errors.New("no judge's score is being stored")
			}
			return nil
		})
	}
	awaitFlow()

	random, began := rand.New(rand.NewPCG(*seed, 0)), time.Now()
	faults, inFlight := 0, 0
	for range rounds {
		round := c.faults(random, judge)
		if *long {
			random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		}
		for _, f := range round {
			length := 400*time.Millisecond + time.Duration(random.Int64N(int64(time.Second)))
			if *long && random.IntN(10) == 0 {
				length = 15 * time.Second
			}
			// In flight is a call whose verdict is not stored yet.
			stored := c.db.count(countJudgeScores + ` AND status = 'ok'`)
			mend := f.inject()
			judged, repeats := judge.tally()
			faults, inFlight = faults+1, inFlight+max(0, judged-stored)
			t.Logf("%s %3d %-36s for %4.1fs; %d calls in flight, %d repeated so far",
				time.Now().Format(time.TimeOnly), faults, f.name, length.Seconds(), judged-stored, repeats)
			time.Sleep(length)
			mend()
			if *long {
				awaitFlow()
			}
		}
	}
	sent, ended := finish(atLeast), time.Now()
	c.db.awaitScored(sent, 5*time.Minute)
	c.awaitReady()
	checkResults(t, c.db, sent)
	checkCases(t, c.nodes[2].process, sent)
	c.checkLogs()

	judged, repeats := judge.tally()
	failed := c.db.count(countJudgeScores + ` AND status = 'error'`)
	if results := c.db.count(countJudgeScores); results < judged || results > judged+failed {
		t.Errorf("%d runs had a verdict and %d ended in an error, but there are %d results", judged, failed, results)
	}
	if repeats > inFlight {
		t.Errorf("%d judge calls were repeated, but only %d were in flight at the faults", repeats, inFlight)
	}
	t.Logf("seed %d: %d faults and %d traces in %v, settled %v later; %d judged, %d judge errors, %d calls repeated of %d in flight at faults",
		*seed, faults, sent, ended.Sub(began).Round(time.Second), time.Since(ended).Round(time.Second), judged, failed, repeats, inFlight)
	for _, n := range c.nodes {
		n.stop()
	}
}

// checkResults holds the store to exactly runs 0 to sent-1, each whole and scored once.
func checkResults(t *testing.T, db database, sent int) {
	t.Helper()
	broken := (sent + brokenEvery - 1) / brokenEvery
	if err := errors.Join(
		db.expect("traces", sent, `SELECT count() FROM tracegrade.scored_traces`),
		db.expect("distinct whole traces", sent, `SELECT uniqExact(trace_id) FROM tracegrade.scored_traces WHERE NOT partial AND length(spans) = 3`),
		db.expect("traces that fail the rule", broken, `SELECT count() FROM tracegrade.scored_traces WHERE scores['tools_ok'] = 0`),
		db.expect("doubled results", 0, `SELECT count() - uniqExact(trace_id, scorer) FROM tracegrade.trace_scores`),
		db.expect("the judge's decisions", sent, `SELECT count() FROM tracegrade.scores FINAL WHERE scorer = 'helpful'`),
		db.expect("results for broken runs", broken, countJudgeScores+` AND stratum = 'broken'`),
		db.expect("skipped results", 0, `SELECT count() FROM tracegrade.trace_scores WHERE status = 'skipped'`),
		db.expect("verdicts that are fields of their traces", db.count(countJudgeScores+` AND status = 'ok'`),
			`SELECT count() FROM tracegrade.scored_traces WHERE scores['helpful'] IS NOT NULL`),
	); err != nil {
		t.Error(err)
	}
}

// checkCases waits for one case a request, which between them count every broken run once.
func checkCases(t *testing.T, api *process, sent int) {
	t.Helper()
	broken := (sent + brokenEvery - 1) / brokenEvery
	await(t, 2*time.Minute, func() error {
		export, err := api.run("datasets", "export", "broken", "--format", "jsonl")
		cases, runs := 0, 0
		for line := range strings.Lines(export) {
			var c struct{ Count int }
			must(t, json.Unmarshal([]byte(line), &c))
			cases, runs = cases+1, runs+c.Count
		}
		if want := min(broken, len(requests)); cases != want || runs != broken {
			return errors.Join(err, fmt.Errorf("%d cases stand for %d runs, want %d for %d", cases, runs, want, broken))
		}
		return nil
	})
}

func (c *cluster) checkLogs() {
	dsn, err := url.Parse(c.db.dsn)
	must(c.t, err)
	password, _ := dsn.User.Password()
	for _, n := range c.nodes {
		for _, unwanted := range []string{secretText, natsPassword, password, "panic"} {
			if bytes.Contains(n.output(), []byte(unwanted)) {
				c.t.Errorf("%s logged %q", n.name, unwanted)
			}
		}
	}
}
