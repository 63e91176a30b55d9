package problems

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Slice is the traffic that a request covers. With no since, that is all that is stored.
type Slice struct {
	request.Period
	trace.Scope
	Fresh bool `json:"fresh,omitzero" doc:"First group the failures of the last seconds, for up to 20 s."`
}

// ListRequest asks for the largest problems.
type ListRequest struct {
	Slice
	Scorer string `json:"scorer,omitzero" doc:"Only this scorer's."`
	Status string `json:"status,omitzero" doc:"open, regressed, muted or resolved; or active, for the first two."`
	Limit  int    `json:"limit,omitzero" doc:"How many, at most 1000. The default is 50."`
}

// Active, as ListRequest.Status, stands for the problems that are open or have regressed.
const Active = "active"

// Problem is one way in which a scorer's traces fail.
type Problem struct {
	ID        string    `json:"id"`
	Title     string    `json:"title"`
	Scorer    string    `json:"scorer"`
	Failures  int64     `json:"failures" doc:"Verdicts in the period."`
	Share     float64   `json:"share" doc:"The weighted part of the scorer's eligible traces."`
	ShareLow  float64   `json:"share_low"`
	ShareHigh float64   `json:"share_high"`
	FirstSeen time.Time `json:"first_seen" doc:"The start of its first trace in the scope, whatever the period."`
	LastSeen  time.Time `json:"last_seen"`
	Status    string    `json:"status" doc:"open, regressed, muted or resolved."`
	Trend     string    `json:"trend" doc:"rising, falling or steady: the later half of the period against the earlier, beyond chance."`
	Points    []Point   `json:"points" doc:"Its share over time. A step with no verdict has no point."`
}

// List is the largest problems of a period.
type List struct {
	trace.Period
	Items       []Problem `json:"items" doc:"The largest share first."`
	Total       int64     `json:"total" doc:"All the problems that match, listed or not."`
	StepSeconds int64     `json:"step_seconds" doc:"The time that a point covers."`
}

// List returns the problems of the config's scorers that have a failure in the period.
func (t *Tracker) List(ctx context.Context, req ListRequest) (List, error) {
	limit, err := request.Paging{Limit: req.Limit}.Size()
	if err != nil {
		return List{}, err
	}
	query := store.ProblemQuery{PerScorer: limit}
	switch req.Status {
	case "":
	case Active:
		query.Statuses = []string{store.ProblemOpen, store.ProblemRegressed}
	case store.ProblemOpen, store.ProblemRegressed, store.ProblemMuted, store.ProblemResolved:
		query.Statuses = []string{req.Status}
	default:
		return List{}, request.Invalidf("status must be open, regressed, muted, resolved or active, not %.80q", req.Status)
	}
	if query.FailureFilter, err = t.Resolve(ctx, req.Slice); err != nil {
		return List{}, err
	}
	if query.Scorers = t.scorers().Config.ScorerNames(); req.Scorer != "" {
		if _, err := t.scorers().Named(req.Scorer); err != nil {
			return List{}, err
		}
		query.Scorers = []string{req.Scorer}
	}
	list, err := t.measure(ctx, &query)
	list.Items = list.Items[:min(len(list.Items), limit)]
	return list, err
}

// Resolve reads a Slice's period, and catches up if it asks for that.
func (t *Tracker) Resolve(ctx context.Context, s Slice) (store.FailureFilter, error) {
	period, err := s.Resolve(time.Now(), request.AllTime)
	if err == nil && s.Fresh {
		limited, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		_ = t.CatchUp(limited) // failures that are left widen the intervals, and Run reports why
	}
	return store.FailureFilter{Period: period, Scope: s.Scope}, err
}

// measure finds a query's problems and estimates their shares. It adds to the query the versions that it left out.
func (t *Tracker) measure(ctx context.Context, query *store.ProblemQuery) (List, error) {
	step, err := t.stepFor(ctx, query.Period)
	if err != nil {
		return List{}, err
	}
	// The problems are read beside the scores, and again in the rare case that a version must be left out.
	var sums []store.RateSum
	var rows []store.ProblemRow
	both, bothCtx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		sums, err = t.scoreSums(bothCtx, query.FailureFilter, step)
		return err
	})
	both.Go(func() (err error) {
		rows, err = t.store.Problems(bothCtx, *query)
		return err
	})
	if err := both.Wait(); err != nil {
		return List{}, err
	}
	if query.Without = replacedVersions(t.scorers(), sums); len(query.Without) > 0 {
		sums = withoutVersions(sums, query.Without)
		if rows, err = t.store.Problems(ctx, *query); err != nil {
			return List{}, err
		}
	}
	list := List{Period: query.Period, StepSeconds: int64(step / time.Second)}
	if len(rows) == 0 {
		return list, nil
	}

	var ids []string
	for _, row := range rows {
		ids = append(ids, row.ID)
	}
	everyFailure := query.FailureFilter
	everyFailure.Problems = nil
	failures, err := t.store.ProblemSums(ctx, everyFailure, ids, step)
	byScorer, counted := populations(sums, failures), map[string]bool{}
	for _, row := range rows {
		if !counted[row.Scorer] {
			list.Total, counted[row.Scorer] = list.Total+row.OfScorer, true
		}
		list.Items = append(list.Items, newProblem(row, cmp.Or(byScorer[row.Scorer], &population{})))
	}
	slices.SortFunc(list.Items, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(b.Failures, a.Failures), cmp.Compare(a.ID, b.ID))
	})
	return list, err
}

func newProblem(row store.ProblemRow, of *population) Problem {
	share := of.share(row.ID)
	p := Problem{
		ID: row.ID, Title: row.Title, Scorer: row.Scorer, Failures: row.Failures, Status: row.Status,
		Share: share.Value, ShareLow: share.Low, ShareHigh: share.High, FirstSeen: row.FirstSeen, LastSeen: row.LastSeen,
	}
	p.Trend, p.Points = of.trend(row.ID)
	return p
}

// scoreSums returns the sums of all the scores among which a filter's failures are.
func (t *Tracker) scoreSums(ctx context.Context, f store.FailureFilter, step time.Duration) ([]store.RateSum, error) {
	versions := map[string]string{}
	for _, name := range f.Scorers {
		versions[name] = ""
	}
	sums, err := t.store.RateSums(ctx, store.RateQuery{Period: f.Period, Scope: f.Scope, Versions: versions, Step: step})
	return withoutVersions(sums, f.Without), err
}

func withoutVersions(sums []store.RateSum, versions []string) []store.RateSum {
	return slices.DeleteFunc(sums, func(sum store.RateSum) bool { return slices.Contains(versions, sum.Scorer+"/"+sum.Version) })
}

// stepFor divides the part of a period that has traces into at most 32 steps. Whole hours are preferred,
// since the store keeps their sums.
func (t *Tracker) stepFor(ctx context.Context, period trace.Period) (time.Duration, error) {
	first, last, err := t.store.Starts(ctx, period)
	const day = 24 * time.Hour
	span := last.Sub(first)
	for _, step := range []time.Duration{time.Minute, 5 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, day, 7 * day, 30 * day} {
		if span/step < 32 {
			return step, err
		}
	}
	return 365 * day, err
}
