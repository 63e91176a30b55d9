package store

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// What has become of a problem. ProblemRegressed is never stored: it is a resolved one that has failed again.
const (
	ProblemOpen      = "open"
	ProblemMuted     = "muted"
	ProblemResolved  = "resolved"
	ProblemRegressed = "regressed"
)

// resolveGrace allows for a sender's slow clock: a trace that first arrives after its problem was resolved
// is a regression unless it started more than this many seconds before.
const resolveGrace = `300`

const (
	// joinForms follows a table that has `form`, after which problemOfForm is the form's problem.
	joinForms     = ` LEFT JOIN (SELECT form, problem AS placed_in FROM problem_forms FINAL) AS forms USING (form)`
	problemOfForm = `if(placed_in = '', form, placed_in)`
	ofProblems    = `(form IN {problems:Array(String)} OR form IN (SELECT form FROM problem_forms FINAL WHERE problem IN {problems:Array(String)}))`
)

// FailureFilter chooses failures.
type FailureFilter struct {
	trace.Period
	Scope    trace.Scope
	Scorers  []string // nil for all
	Problems []string // nil for all
	// Without lists versions to leave out, each as SCORER/VERSION.
	Without []string
}

// where is the condition over `failures` for all but the period.
func (f FailureFilter) where(values params) string {
	values["scorers"], values["problems"], values["without"] = f.Scorers, f.Problems, f.Without
	values["problem_count"] = len(f.Problems)
	return `true` + scopeInScores(f.Scope, values) +
		// The table is sorted by scorer, and any one row of a problem gives its scorer.
		andIf(f.Scorers == nil && f.Problems != nil, `scorer IN (SELECT DISTINCT scorer FROM failures WHERE `+ofProblems+` LIMIT {problem_count:UInt32})`) +
		andIf(f.Scorers != nil, `scorer IN {scorers:Array(String)}`) +
		andIf(len(f.Without) > 0, `concat(scorer, '/', version) NOT IN {without:Array(String)}`) +
		andIf(f.Problems != nil, ofProblems)
}

// inPeriod is the rest of where, after an AND. FINAL reads all of a scorer's failures that lie between those
// which the index of `start` finds, on whatever day they arrived, unless it is told where they begin.
func (f FailureFilter) inPeriod(values params) string {
	starts := startsIn(f.Period, values)
	return ` AND ` + starts + andIf(f.Since.Unix() > 0, `arrived >= (SELECT min(arrived) FROM failures WHERE `+starts+`)`)
}

// ScorerOf returns the scorer whose failures a problem has, or "" if it has none.
func (s *Store) ScorerOf(ctx context.Context, problem string) (scorer string, err error) {
	err = s.row(ctx, `SELECT toString(any(scorer)) FROM (SELECT scorer FROM failures WHERE `+ofProblems+` LIMIT 1)`, params{"problems": []string{problem}}, &scorer)
	return scorer, err
}

// ProblemQuery chooses problems that have a failure in the filter's period.
type ProblemQuery struct {
	FailureFilter
	// Within, unless it is zero, keeps only the period's failures whose traces have Value there.
	Within   Dimension
	Value    string
	Statuses []string // nil for all
	Noted    bool     // only those that a model or a person has said something of
	// NewSince keeps the problems whose first failure arrived after it, and SeenSince those with any that did.
	NewSince, SeenSince time.Time
	PerScorer           int // how many of each scorer's largest to return
}

func (q ProblemQuery) within(values params) string {
	if q.Within == (Dimension{}) {
		return ``
	}
	values["value"] = storedValue(q.Value)
	inPeriod := q.inPeriod(values)
	if q.Within.copied() {
		return inPeriod + ` AND ` + q.Within.inScores() + ` = {value:String}`
	}
	return inPeriod + ` AND trace_id IN (SELECT trace_id` + currentTraces(q.Period, q.Scope, values) + ` AND ` + q.Within.traceValue(values) + ` = {value:String})`
}

// ProblemRow sums up a problem within a scope. Only Failures is limited to the period.
type ProblemRow struct {
	ID, Scorer, Title, Status string
	Failures                  int64
	FirstSeen, LastSeen       time.Time
	FirstArrived, ResolvedAt  time.Time
	Ungrouped                 bool // it is a judge's fault that its model has not been asked about yet
	OfScorer                  int64
}

// Problems returns the largest first, by weight. OfScorer counts all of a scorer's that the query matches.
func (s *Store) Problems(ctx context.Context, q ProblemQuery) ([]ProblemRow, error) {
	values := params{"statuses": q.Statuses, "new_since": q.NewSince, "seen_since": q.SeenSince, "limit": q.PerScorer}
	return collect(ctx, s, `
		SELECT problem, problem_scorer, if(title = '', first_message, title),
			multiIf(status = '', 'open', status = 'resolved' AND last_run > resolved_at, 'regressed', toString(status)) AS shown_status,
			failure_count, first_seen, last_seen, first_arrival, resolved_at, ungrouped, toInt64(count() OVER (PARTITION BY problem_scorer))
		FROM (
			SELECT `+problemOfForm+` AS problem, any(form_scorer) AS problem_scorer, toInt64(sum(n)) AS failure_count, sum(w) AS weight,
				argMin(text, (form != problem, arrival, text)) AS first_message, toBool(max(judged AND placed_in = '')) AS ungrouped,
				min(earliest) AS first_seen, max(latest) AS last_seen, min(arrival) AS first_arrival, max(run) AS last_run
			FROM (
				SELECT form, any(scorer) AS form_scorer, countIf((`+startsIn(q.Period, values)+`) AS in_period) AS n,
					sumIf(1 / probability, in_period AND NOT outside_rate) AS w, argMin(message, first_arrived) AS text, any(from_judge) AS judged,
					min(start) AS earliest, max(start) AS latest, min(first_arrived) AS arrival, max(least(first_arrived, start + `+resolveGrace+`)) AS run
				FROM failures FINAL WHERE `+q.where(values)+q.within(values)+` GROUP BY form
			) AS by_form`+joinForms+` GROUP BY problem
		) AS by_problem
		LEFT JOIN (SELECT problem, title, status, resolved_at FROM problem_notes FINAL) AS notes USING (problem)
		WHERE failure_count > 0 AND first_arrival >= {new_since:DateTime64(6)} AND last_run >= {seen_since:DateTime64(6)}`+
		andIf(q.Noted, `status != ''`)+andIf(q.Statuses != nil, `shown_status IN {statuses:Array(String)}`)+`
		ORDER BY weight DESC, problem LIMIT {limit:UInt32} BY problem_scorer`, values,
		func(p *ProblemRow) []any {
			return []any{&p.ID, &p.Scorer, &p.Title, &p.Status, &p.Failures, &p.FirstSeen, &p.LastSeen, &p.FirstArrived, &p.ResolvedAt, &p.Ungrouped, &p.OfScorer}
		})
}

// ProblemSum is the part of a RateSum's failures that is in one problem.
type ProblemSum struct {
	Problem string // empty for all that were not asked for, together
	RateSum
}

// ProblemSums adds up the failures that belong to a rate.
func (s *Store) ProblemSums(ctx context.Context, f FailureFilter, problems []string, step time.Duration) ([]ProblemSum, error) {
	values := params{"wanted": problems}
	return collect(ctx, s, `
		SELECT if(`+problemOfForm+` IN {wanted:Array(String)}, `+problemOfForm+`, '') AS problem,
			scorer, version, `+stepStart(step)+` AS step, stratum,
			toInt64(count()), sum(1 / probability AS w), sum(w * w), sum(probability)
		FROM failures FINAL`+joinForms+`
		WHERE `+inRate+` AND `+f.where(values)+f.inPeriod(values)+`
		GROUP BY problem, scorer, version, step, stratum`, values,
		func(p *ProblemSum) []any {
			return []any{&p.Problem, &p.Scorer, &p.Version, (*stepTime)(&p.Time), &p.Stratum, &p.Count, &p.Weights, &p.WeightSquares, &p.Probabilities}
		})
}

// ScopeSum adds up the weights of the traces that share a version, a model and an agent.
type ScopeSum struct {
	Scope                  trace.Scope
	InProblem              bool // it sums the filter's failures, and otherwise all the verdicts that they are among
	Count                  int64
	Weights, WeightSquares float64
}

// ScopeSums reads one scorer's scores once. RateSums would read every scorer's for each field, to fill its cache.
func (s *Store) ScopeSums(ctx context.Context, f FailureFilter) ([]ScopeSum, error) {
	kept, err := s.kept(ctx, scoreSums, f.Period, 0)
	if err != nil {
		return nil, err
	}
	const keys = `app_version, model, agent`
	values, verdicts := params{}, f
	verdicts.Problems = nil
	scored := `status = 'ok' AND ` + inRate + ` AND ` + verdicts.where(values)
	query := `SELECT ` + keys + `, false, toInt64(sum(n)), sum(weights), sum(weight_squares)
		FROM ` + scoreSums.only("n", "weights", "weight_squares").all(keys, scored, kept, values) + ` GROUP BY ` + keys + `
		UNION ALL
		SELECT ` + keys + `, true, toInt64(count()), sum(1 / probability AS w), sum(w * w)
		FROM failures FINAL WHERE ` + inRate + ` AND ` + f.where(values) + f.inPeriod(values) + ` GROUP BY ` + keys
	query = `SELECT * FROM (` + query + `)` + overNarrowRows
	return collect(ctx, s, query, values, func(r *ScopeSum) []any {
		return []any{&r.Scope.Version, &r.Scope.Model, &r.Scope.Agent, &r.InProblem, &r.Count, &r.Weights, &r.WeightSquares}
	})
}

// FailureRow is a failure as its problem lists it.
type FailureRow struct {
	ScoreKey
	Form        Form
	SpanID      string
	Scope       trace.Scope
	Start       time.Time
	Probability float64
}

// LatestFailures returns the failures that arrived last.
func (s *Store) LatestFailures(ctx context.Context, f FailureFilter, limit int) ([]FailureRow, error) {
	values := params{"limit": limit}
	return s.failureRows(ctx, f.where(values)+f.inPeriod(values)+` ORDER BY arrived DESC, start DESC, trace_id LIMIT {limit:UInt32}`, values)
}

// FailuresOf returns the failures of one revision of a trace.
func (s *Store) FailuresOf(ctx context.Context, ref trace.Ref) ([]FailureRow, error) {
	return s.failureRows(ctx, atRefs, newRefSet([]trace.Ref{ref}).params())
}

func (s *Store) failureRows(ctx context.Context, where string, values params) ([]FailureRow, error) {
	return collect(ctx, s, `
		SELECT trace_id, arrived, scorer, version, form, message, tool, from_judge, span_id,
			service, environment, agent, model, app_version, start, probability
		FROM failures FINAL WHERE `+where, values,
		func(r *FailureRow) []any {
			return []any{
				&r.TraceID, &r.Arrived, &r.Scorer, &r.Version, &r.Form.ID, &r.Form.Message, &r.Form.Tool, &r.Form.FromJudge, &r.SpanID,
				&r.Scope.Service, &r.Scope.Environment, &r.Scope.Agent, &r.Scope.Model, &r.Scope.Version, &r.Start, &r.Probability,
			}
		})
}

// ToolUse is the tools that one scored trace called.
type ToolUse struct {
	Tools     []string
	Weight    float64
	InProblem bool
}

// LatestToolUse reads the traces that a scorer gave its latest verdicts on, up to an arrival.
func (s *Store) LatestToolUse(ctx context.Context, f FailureFilter, until time.Time, limit int) ([]ToolUse, error) {
	values := params{"last": until, "limit": limit}
	ofProblem := f.where(values)
	type scored struct {
		trace.Ref
		use ToolUse
	}
	rows, err := collect(ctx, s, `
		SELECT trace_id, arrived, 1 / probability, toBool((arrived, trace_id) IN (SELECT arrived, trace_id FROM failures FINAL WHERE `+ofProblem+`))
		FROM (
			SELECT trace_id, arrived, probability FROM scores
			WHERE scorer IN {scorers:Array(String)} AND status = 'ok' AND target = '' AND NOT outside_rate AND arrived <= {last:DateTime64(6)}
				AND `+startsIn(f.Period, values)+scopeInScores(f.Scope, values)+`
			ORDER BY arrived DESC LIMIT {limit:UInt32}`+partByPart+`
		)`, values,
		func(r *scored) []any { return []any{&r.TraceID, &r.Arrived, &r.use.Weight, &r.use.InProblem} })
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	refs, byRef := make([]trace.Ref, len(rows)), map[trace.Ref]ToolUse{}
	for i, r := range rows {
		refs[i], byRef[r.Key()] = r.Ref, r.use
	}
	rows, err = collect(ctx, s, `
		SELECT trace_id, arrived, arrayDistinct(arrayMap(call -> call.1, JSONExtract(body, 'tool_calls', 'Array(Tuple(name String))')))
		FROM traces PREWHERE revision > 0 AND `+atRefs+byKeyOnly, newRefSet(refs).params(),
		func(r *scored) []any { return []any{&r.TraceID, &r.Arrived, &r.use.Tools} })
	var uses []ToolUse
	for _, r := range rows {
		if use, ok := byRef[r.Key()]; ok {
			use.Tools = r.use.Tools
			uses = append(uses, use)
			delete(byRef, r.Key())
		}
	}
	return uses, err
}
