// Package compare says whether one release, model or other part of the traffic really fails more than another.
package compare

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	// Two equal sides get any verdict but unclear at most 5% of the time. The scorers share most of that
	// chance, the problems and agents a little, and the rest allows for the intervals being approximate.
	scorersChance = 0.03
	detailsChance = 0.005

	problemsPerSide = 10 // of each scorer
	maxAgents       = 50 // listed for a scorer; all count in its difference
)

// Comparer is safe for concurrent use.
type Comparer struct {
	Store    *store.Store
	Scorers  func() *scorers.Set // as the config now stands
	Problems *problems.Tracker
}

// Request names the two sides.
type Request struct {
	By string `json:"by,omitzero" doc:"The field that tells them apart, such as version, model or attributes.KEY. The default is version."`
	A  string `json:"a,omitzero" doc:"The value to compare against."`
	B  string `json:"b,omitzero" doc:"The value that the verdicts are about."`
	problems.Slice
	Scorer string `json:"scorer,omitzero" doc:"Only this scorer."`
}

// Comparison holds B against A.
type Comparison struct {
	trace.Period
	By       string              `json:"by"`
	A        string              `json:"a"`
	B        string              `json:"b"`
	Scorers  []ScorerDifference  `json:"scorers" doc:"The worst for B first, as are the other lists."`
	Problems []ProblemDifference `json:"problems" doc:"Each side's ten largest of each scorer."`
}

// Worse reports whether B fails any scorer more than A does.
func (c Comparison) Worse() bool {
	return slices.ContainsFunc(c.Scorers, func(s ScorerDifference) bool { return s.Verdict == Worse })
}

// ScorerDifference is that of a scorer's failure rate.
type ScorerDifference struct {
	Name    string `json:"name"`
	Version string `json:"version" doc:"The one version of the scorer that was compared."`
	Difference
	Agents []AgentDifference `json:"agents" doc:"Each agent that both sides ran, where there are several."`
	Notes  []string          `json:"notes" doc:"What was left out, and why."`
}

// AgentDifference is that of a scorer's failure rate for one agent.
type AgentDifference struct {
	Name string `json:"name"`
	Difference
}

// ProblemDifference is that of a problem's share.
type ProblemDifference struct {
	problems.Heading
	Name string `json:"name" doc:"Its title."`
	Difference
}

// Compare gives each scorer's and each large problem's difference, with a verdict.
func (c *Comparer) Compare(ctx context.Context, req Request) (Comparison, error) {
	req.By = cmp.Or(req.By, "version")
	query, err := c.query(ctx, req)
	if err != nil {
		return Comparison{}, err
	}
	largest, err := c.largestProblems(ctx, query)
	if err != nil {
		return Comparison{}, err
	}
	query.Problems = []string{}
	for _, p := range largest {
		query.Problems = append(query.Problems, p.ID)
	}
	conversations, err := c.Store.ConversationsOf(ctx, query)
	if err != nil {
		return Comparison{}, err
	}
	for side, value := range []string{req.A, req.B} {
		onSide := func(c store.Conversations) bool {
			return slices.ContainsFunc(c.Picks, func(p store.Pick) bool { return p.OnB == (side == 1) })
		}
		if !slices.ContainsFunc(conversations, onSide) {
			return Comparison{}, c.emptySide(ctx, query, req.By, value)
		}
	}
	var current []scorerVersion
	for _, name := range query.Scorers {
		if s := c.Scorers().Get(name); s != nil {
			current = append(current, scorerVersion{s.Name, s.Version})
		}
	}
	comparison := Comparison{Period: query.Period, By: req.By, A: req.A, B: req.B}
	comparison.fill(current, largest, conversations)
	return comparison, nil
}

func (c *Comparer) query(ctx context.Context, req Request) (q store.CompareQuery, err error) {
	q.A, q.B, q.Scorers = req.A, req.B, c.Scorers().Config.ScorerNames()
	if q.By, err = store.ParseDimension(req.By); err != nil {
		return q, request.Invalidf("%w", err)
	}
	switch narrowed := req.Field(q.By.Field()); {
	case req.A == "" || req.B == "" || req.A == req.B:
		return q, request.Invalidf("give two different values of %s to compare; %s stands for the traces that have none", req.By, trace.NoValue)
	case narrowed != nil && *narrowed != "":
		return q, request.Invalidf("a comparison by %s cannot also be narrowed to one %[1]s", req.By)
	case req.Scorer != "":
		if _, err := c.Scorers().Named(req.Scorer); err != nil {
			return q, err
		}
		q.Scorers = []string{req.Scorer}
	}
	filter, err := c.Problems.Resolve(ctx, req.Slice)
	q.Period, q.Scope = filter.Period, filter.Scope
	return q, err
}

// largestProblems looks at each side apart, so that a small canary's problems are not crowded out.
func (c *Comparer) largestProblems(ctx context.Context, q store.CompareQuery) ([]problems.Heading, error) {
	var sides [2][]store.ProblemRow
	both, ctx := errgroup.WithContext(ctx)
	for i, value := range []string{q.B, q.A} {
		both.Go(func() (err error) {
			sides[i], err = c.Store.Problems(ctx, store.ProblemQuery{FailureFilter: q.FailureFilter, Within: q.By, Value: value, PerScorer: problemsPerSide})
			return err
		})
	}
	err := both.Wait()
	var all []problems.Heading
	for _, row := range slices.Concat(sides[:]...) {
		if !slices.ContainsFunc(all, func(p problems.Heading) bool { return p.ID == row.ID }) {
			all = append(all, problems.HeadingOf(row))
		}
	}
	return all, err
}

// emptySide is the error for a value that no scored trace has. It lists those that there are.
func (c *Comparer) emptySide(ctx context.Context, q store.CompareQuery, by, value string) error {
	sums, err := c.Store.RateSums(ctx, store.RateQuery{Period: q.Period, Scope: q.Scope, By: q.By})
	if err != nil {
		return err
	}
	counts := map[string]int64{}
	for _, sum := range sums {
		counts[cmp.Or(sum.Group, trace.NoValue)] += sum.Count
	}
	values := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	if len(values) == 0 {
		return request.Invalidf("no trace of this period and scope has been scored")
	}
	return request.Invalidf("no trace with %s %.80q has been picked for scoring; the commonest values are %.80q", by, value, values[:min(len(values), 20)])
}
