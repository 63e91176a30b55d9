package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// Reading is a value that is kept elsewhere and read at each scrape.
type Reading struct {
	Name   string // without the namespace; one that ends in _total is a counter
	Help   string
	Value  float64
	Labels map[string]string
}

// Read adds a source of readings.
func (m *Metrics) Read(source func() []Reading) { m.registry.MustRegister(readings(source)) }

type readings func() []Reading

func (readings) Describe(chan<- *prometheus.Desc) {} // what there is depends on the config

func (source readings) Collect(out chan<- prometheus.Metric) {
	for _, r := range source() {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(r.Name, "_total") {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(namespace+"_"+r.Name, r.Help, nil, r.Labels), kind, r.Value)
	}
}
