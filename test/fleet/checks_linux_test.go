package fleet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
)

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
	await(t, patience, func() error {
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

// checkCharges holds the record to the provider's bill: every verdict that was given has a charge, whatever
// was killed meanwhile, and no more charges than that claim to be the provider's own figures.
func checkCharges(t *testing.T, db database, judge *provider) {
	t.Helper()
	judged, repeats := judge.tally()
	all, reported := db.count(`SELECT count() FROM tracegrade.model_charges`), db.count(`SELECT countIf(NOT estimated) FROM tracegrade.model_charges`)
	t.Logf("%d calls were billed; %d have a charge as the provider reported it, and %d more an estimate", judged+repeats, reported, all-reported)
	if billed := judged + repeats; all < billed || reported > billed {
		t.Error("the charges do not match the bill")
	}
}
