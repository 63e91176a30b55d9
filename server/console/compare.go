package console

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/compare"
	"github.com/tracegrade/tracegrade/trace"
)

// maxValues bounds the values that the page ranks.
const maxValues = 200

// quickScores is how many scores a comparison can read without holding its page up.
var quickScores int64 = 300_000

type compareRequest struct {
	request.Period
	trace.Scope
	By string `json:"by"`
	A  string `json:"a"`
	B  string `json:"b"`
}

type compareVisit struct {
	compareRequest
	Wait bool `json:"wait"` // for the comparison, however long it takes
}

type compareView struct {
	frame
	window
	Field          string
	Fields, As, Bs []choice
	Columns        []string // the scorers
	Values         []valueRow

	Comparison        *compare.Comparison
	Refusal           string // why there is none
	Later             string // or the address that has it, where it takes a while
	Scorers, Problems []differenceRow
}

// valueRow is one value of the field, with each scorer's estimate for it.
type valueRow struct {
	Name, Link string
	Rates      []*quality.GroupQuality
	traffic    int64
	worst      float64
}

// differenceRow is a scorer, one of its agents or a problem.
type differenceRow struct {
	compare.Difference
	Name, Link, Text, Tone string
	Agent                  bool
	Notes                  []string
	Low, High, At          float64 // the interval and the estimate, in per cent of a scale with no difference in the middle
}

func (c *console) compare(ctx context.Context, asked compareVisit) (*compareView, error) {
	req := asked.compareRequest
	w, err := c.window(ctx, "/compare", figuresRequest{Period: req.Period, Scope: req.Scope})
	if err != nil {
		return nil, err
	}
	req.Period, req.By = w.Period, cmp.Or(req.By, "version")
	w.periodTabs(func(p request.Period) string {
		return address("/compare", compareRequest{p, req.Scope, req.By, req.A, req.B})
	})
	v := &compareView{frame: frame{Title: "Compare", Section: "compare", template: "compare"}, window: w, Field: req.By}
	for _, field := range []string{"version", "model", "agent", "service", "environment"} {
		v.Fields = append(v.Fields, choice{Text: "By " + field, Current: field == req.By, Link: address("/compare", compareRequest{Period: req.Period, Scope: req.Scope, By: field})})
	}
	report, err := c.backend.Quality.Report(ctx, quality.ReportRequest{Slice: w.slice(req.By), Parts: quality.PartScorers})
	if err != nil {
		return nil, err
	}
	if v.rank(report); len(v.Values) > 1 && req.A == "" && req.B == "" {
		commonest := slices.SortedStableFunc(slices.Values(v.Values), func(a, b valueRow) int { return cmp.Compare(b.traffic, a.traffic) })
		req.A, req.B = commonest[0].Name, commonest[1].Name
	}
	v.offer(req)
	if req.A == "" && req.B == "" {
		return v, nil
	}
	var scores int64
	for _, s := range slices.Concat(report.Scorers, report.Earlier) {
		scores += s.Eligible
	}
	if scores > quickScores && !asked.Wait {
		v.Later = address("/compare", compareVisit{req, true})
		return v, nil
	}
	comparison, err := c.backend.Compare.Compare(ctx, compare.Request{By: req.By, A: req.A, B: req.B, Slice: w.problemSlice()})
	if errors.Is(err, request.ErrInvalid) {
		v.Refusal = err.Error()
		return v, nil
	}
	v.draw(comparison)
	return v, err
}

// rank lists the values by their highest failure rate, the worst first however little traffic it has.
func (v *compareView) rank(report quality.Report) {
	rows := map[string]*valueRow{}
	for column, scorer := range report.Scorers {
		v.Columns = append(v.Columns, scorer.Name)
		for _, g := range scorer.Groups {
			name := cmp.Or(g.Group, trace.NoValue)
			row := cmp.Or(rows[name], &valueRow{Name: name, Rates: make([]*quality.GroupQuality, len(report.Scorers))})
			rows[name], row.Rates[column], row.traffic = row, &g, max(row.traffic, g.Eligible)
			if g.FailRate != nil {
				row.worst = max(row.worst, *g.FailRate)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		v.Values = append(v.Values, *rows[name])
	}
	slices.SortStableFunc(v.Values, func(a, b valueRow) int { return cmp.Compare(b.worst, a.worst) })
	v.Values = v.Values[:min(len(v.Values), maxValues)]
}

// offer fills the two menus, and leads from each value to its comparison with A.
func (v *compareView) offer(req compareRequest) {
	names := []string{req.A, req.B}
	for i, row := range v.Values {
		if names = append(names, row.Name); row.Name != req.A && req.A != "" {
			v.Values[i].Link = address("/compare", compareRequest{req.Period, req.Scope, req.By, req.A, row.Name})
		}
	}
	slices.Sort(names)
	for _, name := range slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" }) {
		v.As = append(v.As, choice{Value: name, Text: snip(60, name), Current: name == req.A})
		v.Bs = append(v.Bs, choice{Value: name, Text: snip(60, name), Current: name == req.B})
	}
}

func (v *compareView) draw(c compare.Comparison) {
	v.Comparison = &c
	for _, s := range c.Scorers {
		v.Scorers = append(v.Scorers, differenceRow{Difference: s.Difference, Name: s.Name, Notes: s.Notes, Link: within(v.Scope, "/scorers/"+s.Name, "since", v.Since)})
		for _, agent := range s.Agents {
			v.Scorers = append(v.Scorers, differenceRow{Difference: agent.Difference, Name: agent.Name, Agent: true})
		}
	}
	for _, p := range c.Problems {
		v.Problems = append(v.Problems, differenceRow{Difference: p.Difference, Name: p.Title, Notes: []string{p.Scorer}, Link: problemLink(p.ID, v.window)})
	}
	for _, rows := range [][]differenceRow{v.Scorers, v.Problems} {
		reach := 0.01
		for _, row := range rows {
			if row.Diff != nil {
				reach = max(reach, -row.DiffLow, row.DiffHigh)
			}
		}
		for i, row := range rows {
			rows[i].Tone = map[string]string{compare.Worse: "fail", compare.Better: "pass", compare.Unclear: "quiet"}[row.Verdict]
			if row.Diff != nil {
				place := func(difference float64) float64 { return 50 + 48*difference/reach }
				rows[i].Low, rows[i].High, rows[i].At = place(row.DiffLow), place(row.DiffHigh), place(*row.Diff)
				rows[i].Text = format.Points(row.DiffLow) + " to " + format.Points(row.DiffHigh)
			}
		}
	}
}

// Points is the estimate in percentage points.
func (r differenceRow) Points() string { return format.Points(*r.Diff) }
