package fleet

import (
	"cmp"
	"errors"
	"flag"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/judge/judgetest"
)

// fault breaks something, and returns how to mend it.
type fault struct {
	name   string
	inject func() (mend func())
	// last is for a process of ours, which can start only when the servers and its links are back.
	last bool
}

// strike injects faults together.
func strike(group []fault) (names string, mendAll func()) {
	var first, last []func()
	for _, f := range group {
		names += ", " + f.name
		if mend := f.inject(); f.last {
			last = append(last, mend)
		} else {
			first = append(first, mend)
		}
	}
	return names[2:], func() {
		for _, mend := range append(first, last...) {
			mend()
		}
	}
}

// faults lists one of each, on random links. Those that stall the fleet for longest come last.
func (c *cluster) faults(random *rand.Rand, judge *provider) (all []fault) {
	answer := func(name string, reply judgetest.Reply) {
		all = append(all, fault{name: "judge " + name, inject: func() func() {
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
			fault{name: "cut " + cut.name + " from " + to, inject: func() func() { return cut.cut(to) }},
			fault{name: "delay " + delayed.name + " to " + to, inject: func() func() { return delayed.delay(to) }})
	}
	kill := func(p *process, last bool, started func()) {
		all = append(all, fault{name: "kill " + p.name, last: last, inject: func() func() {
			p.kill()
			return func() { p.start(); started() }
		}})
	}
	kill(c.engine, false, func() { c.db.count(`SELECT 1`) })
	for _, n := range c.nodes {
		kill(n.process, true, func() { n.awaitAnswer("/healthz") })
	}
	for _, server := range c.nats {
		kill(server, false, func() {})
	}
	return append(all, fault{name: "wipe nats", inject: c.wipeNATS})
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

var (
	faultCount = flag.Int("faults", 200, "the least number of faults in the long form of TestFaults")
	atOnce     = flag.Int("at-once", 1, "how many of them strike together")
	faultRate  = flag.Int("fault-rate", 0, "traces a second, a multiple of 5; the default is 15, and 70 in the long form")
)

// TestFaults runs two of each role under steady load, and breaks one thing after another.
// The short form has each fault once, back to back. In the long form they are shuffled, one in ten
// outlasts every lease, and each waits until work flows again, so that it lands on a working fleet.
func TestFaults(t *testing.T) {
	overlap(t)
	wanted, together, perSecond := 1, 1, cmp.Or(*faultRate, 15)
	if *long {
		wanted, together, perSecond = *faultCount, *atOnce, cmp.Or(*faultRate, 70)
	}
	c, judge := startCluster(t), startProvider(t, 100*time.Millisecond)
	for _, role := range []string{"ingest", "ingest", "api", "api", "worker", "worker", "sampler", "sampler"} {
		c.add(role, judge.config(0.3, 16))
	}
	c.awaitReady()
	finish := stream(t, perSecond, 1000, c.nodes[0].process, c.nodes[1].process)
	awaitFlow := func() {
		before := c.db.count(countJudgeScores)
		await(t, 5*time.Minute, func() error {
			if c.db.count(countJudgeScores) == before {
				return errors.New("no judge's score is being stored")
			}
			return nil
		})
	}
	awaitFlow()

	random, began := rand.New(rand.NewPCG(*seed, 0)), time.Now()
	faults, inFlight := 0, 0
	for faults < wanted {
		round := c.faults(random, judge)
		if *long {
			random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		}
		for group := range slices.Chunk(round, together) {
			length := 400*time.Millisecond + time.Duration(random.Int64N(int64(time.Second)))
			if *long && random.IntN(10) == 0 {
				length = 15 * time.Second
			}
			// In flight is a call whose verdict is not stored yet.
			stored := c.db.count(countJudgeScores + ` AND status = 'ok'`)
			names, mend := strike(group)
			judged, repeats := judge.tally()
			faults, inFlight = faults+len(group), inFlight+max(0, judged-stored)
			t.Logf("%s %4d %-36s for %4.1fs; %d calls in flight, %d repeated so far",
				time.Now().Format(time.TimeOnly), faults, names, length.Seconds(), judged-stored, repeats)
			time.Sleep(length)
			mend()
			if *long {
				awaitFlow()
			}
		}
	}
	sent, ended := finish(), time.Now()
	c.db.awaitDrained(sent)
	c.awaitReady()
	checkResults(t, c.db, sent)
	checkCases(t, c.nodes[2].process, sent)
	c.checkLogs()
	checkCharges(t, c.db, judge)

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
