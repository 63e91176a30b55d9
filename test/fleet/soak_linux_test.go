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

	goroutines = regexp.MustCompile(`(?m)^go_goroutines (\d+)`)
)

// TestSoak compares the last quarter of a steady run with its second, the first being warm-up.
func TestSoak(t *testing.T) {
	needLong(t)
	dir, judge := t.TempDir(), startProvider(t, 200*time.Millisecond)
	service := serve(t, "service", judge.config(0.1, 64), nil, "--data-dir", dir)
	service.awaitReady()
	db := connect(t, dir)
	watchMemory(t, service, memoryCapMB)
	finish := stream(t, *soakRate, 5000, service)

	gauges := []struct {
		name    string
		read    func() float64
		samples []float64
	}{
		{name: "memory in MB", read: service.residentMB},
		{name: "goroutines", read: func() float64 {
			metrics, err := service.get("/metrics")
			must(t, err)
			n, err := strconv.ParseFloat(goroutines.FindStringSubmatch(metrics)[1], 64)
			must(t, err)
			return n
		}},
		{name: "active parts", read: func() float64 { return float64(db.count(`SELECT count() FROM system.parts WHERE active`)) }},
		{name: "parts on disk", read: func() float64 { return float64(db.count(`SELECT count() FROM system.parts`)) }},
	}
	const perQuarter = 45
	began := time.Now()
	for n := range time.Duration(4 * perQuarter) {
		time.Sleep(time.Until(began.Add(*soak / (4 * perQuarter) * (n + 1))))
		for i, g := range gauges {
			gauges[i].samples = append(gauges[i].samples, g.read())
		}
	}
	sent := finish(0)
	t.Logf("%d traces in %v", sent, time.Since(began).Round(time.Second))
	db.awaitScored(sent, 2*time.Minute)

	for _, g := range gauges {
		var medians []float64
		for quarter := range slices.Chunk(g.samples, perQuarter) {
			medians = append(medians, slices.Sorted(slices.Values(quarter))[perQuarter/2])
		}
		t.Logf("%s, the median of each quarter: %.0f", g.name, medians)
		if medians[3] > 1.25*medians[1]+10 {
			t.Errorf("%s grew", g.name)
		}
	}
	checkCases(t, service, sent)
}
