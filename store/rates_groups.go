package store

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/tracegrade/tracegrade/trace"
)

// A dimension that `scores` holds no copy of has at most MaxGroups values in an answer, those with
// the most traces. The rest are summed under OtherGroup.
const (
	MaxGroups  = 50
	OtherGroup = "(other)"
)

// grouping is a Dimension with the values that it has among the traces of a period and scope.
type grouping struct {
	by     Dimension
	period trace.Period
	scope  trace.Scope
	// The rest is set only if the Dimension is not copied.
	largest []uint64 // hashes of the values that keep their names, the commonest first
	bulk    string   // OtherGroup if folded, and otherwise the commonest value
	folded  bool     // there are more values than those
}

func (s *Store) groupingBy(ctx context.Context, by Dimension, p trace.Period, scope trace.Scope) (grouping, error) {
	g := grouping{by: by, period: p, scope: scope, largest: []uint64{}}
	if by.copied() {
		return g, nil
	}
	values := params{"limit": MaxGroups + 1}
	rows, err := collect(ctx, s, `SELECT `+by.traceValue(values)+` AS g, cityHash64(g)`+currentTraces(p, scope, values)+`
		GROUP BY g ORDER BY count() DESC, g LIMIT {limit:UInt32}`, values, func(r *keyed[uint64]) []any { return []any{&r.key, &r.item} })
	if g.folded = len(rows) > MaxGroups; g.folded {
		g.bulk, rows = OtherGroup, rows[:MaxGroups]
	} else if len(rows) > 0 {
		g.bulk = rows[0].key
	}
	for _, row := range rows {
		g.largest = append(g.largest, row.item)
	}
	return g, err
}

// outsideBulk is the condition on a row of `traces` that its group is not g.bulk.
func (g grouping) outsideBulk(values params) string {
	values["largest"] = g.largest
	hash := `cityHash64(` + g.by.traceValue(values) + `)`
	if g.folded {
		return hash + ` IN {largest:Array(UInt64)}`
	}
	return hash + ` != {largest:Array(UInt64)}[1]`
}

// inTraces returns a trace's group as an expression over `traces`.
func (g grouping) inTraces(values params) string {
	if !g.folded {
		return g.by.traceValue(values)
	}
	return `if(` + g.outsideBulk(values) + `, ` + g.by.traceValue(values) + `, '` + OtherGroup + `')`
}

// inScores returns a score's group, and the join that it needs after `FROM scores FINAL`. The scores must be
// those of traces that meet a condition, which keeps the join small.
func (g grouping) inScores(where string, values params) (group, join string) {
	switch {
	case g.by.copied():
		return g.by.inScores(), ``
	case g.folded:
		return `if(joined, trace_group, '` + OtherGroup + `')`, ` LEFT` + g.joinTraces(where+` AND `+g.outsideBulk(values), values)
	}
	return `trace_group`, ` INNER` + g.joinTraces(where, values)
}

// joinTraces includes replaced revisions, on which a conversation's score stands until it is decided again.
func (g grouping) joinTraces(where string, values params) string {
	return ` JOIN (SELECT arrived, trace_id, ` + g.by.traceValue(values) + ` AS trace_group, true AS joined FROM traces FINAL
		WHERE revision > 0 AND ` + where + ` AND ` + startsIn(g.period, values) + scopeInTraces(g.scope, values) + `) AS grouped USING (arrived, trace_id)`
}

// joinedRateSums is readRateSums by a field that only `traces` has. Joining every score to its trace is slow.
// So where the sums of all groups together are kept, the group with most of the traces is what the others leave.
func (s *Store) joinedRateSums(ctx context.Context, q RateQuery, kept keptSums, where string, values params) ([]RateSum, error) {
	g, err := s.groupingBy(ctx, q.By, q.Period, q.Scope)
	if err != nil {
		return nil, err
	}
	var sums []RateSum
	for len(kept.days) > 0 {
		if sums, err = s.keptRateSumsByGroup(ctx, q, g, kept, where, values); err != nil {
			return nil, err
		}
		// The difference holds only if no score changed between the two readings.
		after, err := s.kept(ctx, scoreSums, q.Period, q.Step)
		if err != nil {
			return nil, err
		}
		unchanged := slices.DeleteFunc(after.days, func(day summedDay) bool { return !slices.Contains(kept.days, day) })
		if len(unchanged) == len(kept.days) {
			break
		}
		kept.days, sums = unchanged, nil
	}
	var parts []string
	for _, rest := range kept.rest(values) {
		group, join := g.inScores(rest, values)
		parts = append(parts, scoreSums.ofRows(q.keys(group), ` FINAL`+join, where, rest))
	}
	rest, err := s.addUpRates(ctx, unionOf(parts...), ``, values)
	return append(sums, rest...), err
}

func (s *Store) keptRateSumsByGroup(ctx context.Context, q RateQuery, g grouping, kept keptSums, where string, values params) ([]RateSum, error) {
	totals, err := s.addUpRates(ctx, unionOf(scoreSums.ofKept(q.keys(`''`), where, kept)), ``, values)
	if err != nil {
		return nil, err
	}
	join := ` FINAL INNER` + g.joinTraces(kept.covers()+` AND `+g.outsideBulk(values), values)
	others, err := s.addUpRates(ctx, unionOf(scoreSums.ofRows(q.keys(`trace_group`), join, where, kept.covers())), ``, values)

	// The bulk's times stay those of all groups together, which is all that they are read for.
	keyOf := func(sum RateSum) RateSum {
		sum.Group = g.bulk
		return RateSum{RateKey: sum.RateKey, Stratum: sum.Stratum, Status: sum.Status, Passed: sum.Passed, NotApplicable: sum.NotApplicable, Choice: sum.Choice}
	}
	bulk := map[RateSum]RateSum{}
	for _, total := range totals {
		total.Group = g.bulk
		bulk[keyOf(total)] = total
	}
	for _, other := range others {
		bulk[keyOf(other)] = bulk[keyOf(other)].without(other)
	}
	maps.DeleteFunc(bulk, func(_, sum RateSum) bool { return sum.Count <= 0 })
	return slices.AppendSeq(others, maps.Values(bulk)), err
}

// without takes a part of its scores out of a sum.
func (r RateSum) without(part RateSum) RateSum {
	r.Count, r.Probabilities = r.Count-part.Count, r.Probabilities-part.Probabilities
	r.Weights, r.WeightSquares = r.Weights-part.Weights, r.WeightSquares-part.WeightSquares
	r.Values, r.ValueSquares, r.WeightedValues = r.Values-part.Values, r.ValueSquares-part.ValueSquares, r.WeightedValues-part.WeightedValues
	// An estimate tells certain picks by their weights adding up to their number, which rounding must not hide.
	if n := float64(r.Count); math.Abs(r.Probabilities-n) < 1e-6 {
		r.Weights, r.WeightSquares, r.Probabilities = n, n, n
	}
	return r
}
