package catalog_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/server/setup"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func traceID(n int) string { return fmt.Sprintf("%032x", n) }

func verdict(scorer string, passed bool) trace.Score {
	value := map[bool]float64{true: 1}[passed]
	return trace.Score{Scorer: scorer, Version: "v1", Status: trace.OK, Value: &value, Passed: &passed, Reason: "because"}
}

// run is a one-turn trace that failed the given scorers.
func run(n int, input string, failed ...string) trace.Scored {
	s := trace.Scored{Trace: &trace.Trace{TraceID: traceID(n), Input: input, Output: "no"}}
	for _, name := range failed {
		s.Scores = append(s.Scores, verdict(name, false))
	}
	return s
}

const twoRules = `
scorers:
  - {name: polite, rule: {contains: please}}
  - {name: brief, rule: {length: {max: 10}}}
`

// bench is a catalog on the real store, with one dataset named d.
type bench struct {
	*catalog.Catalog
	tb  testing.TB
	dsn string
}

func newBench(tb testing.TB, dataset string) bench {
	locks := map[string]*sync.Mutex{"datasets": {}, "drafts": {}}
	dsn := storetest.DSN(tb)
	b := bench{tb: tb, dsn: dsn, Catalog: &catalog.Catalog{Store: storetest.Open(tb, dsn), Lock: func(_ context.Context, name string) (func(), error) {
		locks[name].Lock()
		return locks[name].Unlock, nil
	}}}
	b.configure(twoRules, dataset)
	return b
}

func (b bench) configure(rules, dataset string) {
	set, err := setup.Parse("test.yaml", []byte(rules+"datasets: [{name: d, "+dataset+"}]"), setup.Options{RedactionKey: "k"})
	b.check(err)
	b.Scorers = func() *scorers.Set { return set }
	b.Traces = &search.Finder{Store: b.Store, Scorers: b.Scorers}
}

func (b bench) check(err error) {
	b.tb.Helper()
	if err != nil {
		b.tb.Fatal(err)
	}
}

func (b bench) put(scored ...trace.Scored) { storetest.Put(b.tb, b.Store, scored...) }

func (b bench) promote() catalog.Promotion {
	b.tb.Helper()
	p, err := b.Promote(b.tb.Context(), catalog.DatasetRef{Name: "d"})
	b.check(err)
	return p
}

func (b bench) cases(status string) []catalog.Case {
	b.tb.Helper()
	page, err := b.Cases(b.tb.Context(), catalog.CasesRequest{Name: "d", Status: status, Paging: request.Paging{Limit: request.MaxPageSize}})
	b.check(err)
	return page.Items
}

// want compares the cases, each written as "input ×count".
func (b bench) want(cases ...string) {
	b.tb.Helper()
	var got []string
	for _, c := range b.cases("active") {
		got = append(got, fmt.Sprintf("%s ×%d", c.Input, c.Count))
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(cases)), slices.Sorted(slices.Values(got))); diff != "" {
		b.tb.Fatalf("cases (-want +got):\n%s", diff)
	}
}

func (b bench) export(format string, version int) string {
	b.tb.Helper()
	file, err := b.ExportDataset(b.tb.Context(), catalog.ExportRequest{Name: "d", Format: format, Version: version})
	b.check(err)
	body, err := io.ReadAll(file.Body)
	b.check(err)
	return string(body)
}

func (b bench) edit(id string, edit datasets.Edit) catalog.CaseChange {
	b.tb.Helper()
	change, err := b.EditCase(b.tb.Context(), catalog.EditCaseRequest{Name: "d", CaseID: id, Edit: edit})
	b.check(err)
	return change
}

// exec changes the database behind the store's back.
func (b bench) exec(statement string) {
	b.tb.Helper()
	db, err := sql.Open("clickhouse", b.dsn)
	b.check(err)
	defer db.Close()
	_, err = db.ExecContext(b.tb.Context(), statement)
	b.check(err)
}
