package fleet

import (
	"testing"
	"time"
)

// TestTakeover holds only its long form to a time.
func TestTakeover(t *testing.T) {
	overlap(t)
	c := startCluster(t)
	front, doomed := c.add("ingest,worker", rulesConfig), c.add("sampler", rulesConfig)
	c.add("sampler", rulesConfig)
	c.awaitReady()
	const runs = 500 // enough to reach every shard
	send := func(first int) {
		deliver(t, whole(first, runs, 100), front.process)
		c.db.awaitScored(first+runs, patience)
	}
	send(0)

	doomed.kill()
	killed := time.Now()
	send(runs)
	took := time.Since(killed)
	t.Logf("traces sent after a sampler was killed were all scored in %.1fs", took.Seconds())
	if *long && took > 15*time.Second {
		t.Error("the target is 15s")
	}
}

// TestWorkersScale gives the model room for every worker's slots, so that its slowness alone limits them.
func TestWorkersScale(t *testing.T) {
	needLong(t)
	c, judge := startCluster(t), startProvider(t, time.Second)
	config := judge.config(1, 256)
	front := c.add("ingest,sampler", config)
	c.awaitReady()
	deliver(t, whole(0, 5000, 100), front.process)

	rate := func(more int) float64 {
		for range more {
			c.add("worker", config, "TRACEGRADE_WORKER_SLOTS=16")
		}
		c.awaitReady()
		time.Sleep(5 * time.Second)
		before, began := c.db.count(countJudgeScores), time.Now()
		time.Sleep(30 * time.Second)
		return float64(c.db.count(countJudgeScores)-before) / time.Since(began).Seconds()
	}
	one, four := rate(1), rate(3)
	t.Logf("one worker scores %.1f traces/s and four score %.1f: %.2fx", one, four, four/one)
	if one == 0 || four < 3.6*one {
		t.Error("the target is 3.6x")
	}
}
