package fleet

import (
	"flag"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"
)

var (
	soak     = flag.Duration("soak", 30*time.Minute, "how long TestSoak runs")
	soakRate = flag.Int("soak-rate", 200, "its traces a second")
)

// gauge is something that a steady load must not make grow.
type gauge struct {
	name    string
	read    func() float64
	ceiling float64 // for the median of any quarter; zero for a gauge that is checked for growth
	samples []float64
}

// quarters returns the median of each quarter of the samples.
func quarters(samples []float64) (medians []float64) {
	for quarter := range slices.Chunk(samples, len(samples)/4) {
		medians = append(medians, slices.Sorted(slices.Values(quarter))[len(quarter)/2])
	}
	return medians
}

// grows tells a leak from a level that shifts once: after the warm-up it rises in both quarters, and by
// more than a quarter in all.
func grows(samples []float64) bool {
	q := quarters(samples)
	rise := q[3] - q[1]
	return rise > q[1]/4+10 && min(q[2]-q[1], q[3]-q[2]) > rise/5
}

func TestTheSoakTellsALeakFromAStep(t *testing.T) {
	leak, step := []float64{400, 470, 540, 610}, []float64{532, 391, 397, 532}
	if !grows(leak) || grows(step) {
		t.Errorf("a leak grows: %v; a step grows: %v", grows(leak), grows(step))
	}
}

// TestSoak keeps up a steady load, under which nothing may pile up and nothing may be lost.
func TestSoak(t *testing.T) {
	needLong(t)
	dir, judge := t.TempDir(), startProvider(t, 200*time.Millisecond)
	service := serve(t, "service", judge.config(0.1, 64), nil, "--data-dir", dir)
	service.awaitReady()
	db := connect(t, dir)
	watchMemory(t, service, memoryCapMB)
	finish := stream(t, *soakRate, 5000, service)

	metric := func(name string, unit float64) func() float64 {
		line := regexp.MustCompile(`(?m)^` + name + ` (\S+)`)
		return func() float64 {
			metrics, err := service.get("/metrics")
			must(t, err)
			n, err := strconv.ParseFloat(line.FindStringSubmatch(metrics)[1], 64)
			must(t, err)
			return n / unit
		}
	}
	query := func(sql string) func() float64 { return func() float64 { return float64(db.count(sql)) } }
	gauges := []gauge{
		{name: "memory with the engine's, in MB", read: service.residentMB},
		{name: "the service's own memory, in MB", read: metric("process_resident_memory_bytes", 1<<20)},
		{name: "goroutines", read: metric("go_goroutines", 1)},
		{name: "open files", read: metric("process_open_fds", 1)},
		{name: "active parts", read: query(`SELECT count() FROM system.parts WHERE active`)},
		// How many parts wait to be removed depends on how fast the machine inserts. How long they wait does not.
		{name: "seconds that a replaced part has waited to be removed", ceiling: 180, read: query(
			`SELECT max(greatest(now() - remove_time, 0)) FROM system.parts WHERE NOT active AND remove_time BETWEEN 1 AND now()`)},
		{name: "seconds that assembly is behind", ceiling: 30, read: metric("tracegrade_assembly_lag_seconds", 1)},
	}
	// A sample every ten seconds or so, and as many in each quarter. More would be a load of their own.
	samples := 4 * max(3, *soak/(40*time.Second))
	began := time.Now()
	for n := range samples {
		time.Sleep(time.Until(began.Add(*soak / samples * (n + 1))))
		for i, g := range gauges {
			gauges[i].samples = append(gauges[i].samples, g.read())
		}
	}
	sent := finish()
	t.Logf("%d traces in %v", sent, time.Since(began).Round(time.Second))
	db.awaitScored(sent, 2*time.Minute)

	for _, g := range gauges {
		t.Logf("%s, the median of each quarter: %.0f", g.name, quarters(g.samples))
		if g.ceiling == 0 && grows(g.samples) {
			t.Errorf("%s grew", g.name)
		}
		if g.ceiling > 0 && slices.Max(quarters(g.samples)) > g.ceiling {
			t.Errorf("%s passed %.0f", g.name, g.ceiling)
		}
	}
	checkResults(t, db, sent)
	checkCases(t, service, sent)
	checkCharges(t, db, judge)
}
