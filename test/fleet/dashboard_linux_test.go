package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// grafanaMacros expands what Grafana and its ClickHouse plugin would.
var grafanaMacros = strings.NewReplacer(
	"$__rate_interval", "1m",
	"$__timeInterval(start)", "toStartOfInterval(toDateTime(start), INTERVAL 60 second)",
	"$__timeFilter(start)", "start >= now() - 3600 AND start <= now()",
	"$__fromTime", fmt.Sprintf("toDateTime(%d)", time.Now().Add(-time.Hour).Unix()),
	"$__toTime", fmt.Sprintf("toDateTime(%d)", time.Now().Add(time.Hour).Unix()),
)

func dashboardQueries(t *testing.T, name, field string) (queries []string) {
	data, err := os.ReadFile("../../deploy/grafana/" + name)
	must(t, err)
	for _, query := range gjson.GetBytes(data, "panels.#.targets.#."+field+"|@flatten").Array() {
		queries = append(queries, grafanaMacros.Replace(query.Str))
	}
	if len(queries) == 0 || !json.Valid(data) {
		t.Fatalf("%s is not a dashboard with queries", name)
	}
	return queries
}

func TestDashboardsAndRules(t *testing.T) {
	overlap(t)
	dir, judge := t.TempDir(), startProvider(t, 0)
	service := serve(t, "service", judge.config(0.5, 16), nil, "--data-dir", dir)
	service.awaitReady()
	stream(t, 20, 100, service)

	t.Run("ClickHouse", func(t *testing.T) {
		for _, query := range dashboardQueries(t, "quality.json", "rawSql") {
			await(t, patience, func() error {
				rows, err := service.run("sql", "--data-dir", dir, query)
				if err == nil && rows == "" {
					err = errors.New("no rows from " + query)
				}
				return err
			})
		}
	})

	t.Run("Prometheus", func(t *testing.T) {
		binary, err := exec.LookPath("prometheus")
		if err != nil && os.Getenv("CI") == "" {
			t.Skip("needs prometheus on the PATH")
		}
		must(t, err)
		rulesFile, err := filepath.Abs("../../deploy/prometheus/rules.yaml")
		must(t, err)
		config, address := filepath.Join(t.TempDir(), "prometheus.yaml"), freeAddress()
		must(t, os.WriteFile(config, fmt.Appendf(nil,
			"{rule_files: [%q], scrape_configs: [{job_name: tracegrade, scrape_interval: 2s, static_configs: [{targets: [%q]}]}]}",
			rulesFile, service.address), 0o600))
		prometheus := launch(t, "prometheus", address, nil, binary,
			"--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", address)

		// A healthy service fires no alert, so of the rules it is their metrics that must be there.
		rules, err := os.ReadFile(rulesFile)
		must(t, err)
		post(t.Context(), service, []byte("not OTLP"))
		metrics := regexp.MustCompile(`tracegrade_\w+`).FindAllString(string(rules), -1)
		for _, query := range append(dashboardQueries(t, "pipeline.json", "expr"), metrics...) {
			await(t, patience, func() error {
				answer, err := prometheus.get("/api/v1/query?query=" + url.QueryEscape(query))
				if err == nil && gjson.Get(answer, "data.result.#").Int() == 0 {
					err = errors.New("no series from " + query)
				}
				return err
			})
		}
	})
}
