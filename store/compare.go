package store

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// CompareQuery chooses the picks of the traces that have one of two values.
type CompareQuery struct {
	FailureFilter // its Problems are those to tell apart
	By            Dimension
	A, B          string
}

// Outcomes of a Pick, beside the id of a problem.
const (
	PickPassed   = ""
	PickFailed   = "*" // in a problem that was not asked for, or in none yet
	PickUnscored = "?"
)

// Pick is a trace that a scorer was to give a verdict on.
type Pick struct {
	OnB     bool
	Agent   string // or the service, for a trace that names none
	Outcome string
	Weight  float64
}

// Conversations stands for Count conversations whose picks went the same way. A trace with no session is
// a conversation of its own.
type Conversations struct {
	Scorer, Version string
	Picks           []Pick
	Count           int64
}

// ConversationsOf returns the picks on both sides of a comparison.
//
// The engine gathers numbers by conversation much faster than texts. So a pick travels as its weight and one
// code: from the lowest bit up its side, the place of its outcome in a list, and a hash of its pickNames.
func (s *Store) ConversationsOf(ctx context.Context, q CompareQuery) ([]Conversations, error) {
	outcomes := slices.Concat([]string{PickPassed, PickUnscored, PickFailed}, q.Problems)
	values := params{"a": storedValue(q.A), "b": storedValue(q.B)}
	side, join := q.sideInScores(values)
	const key = `cityHash64(arrived, trace_id, scorer, version)`
	query := `
		SELECT any(codes), any(weights), toInt64(count())
		FROM (
			SELECT groupArray(toUInt64(names + (outcome + problem) * 2 + on_b) AS code) AS codes,
				groupArray(weight) AS weights, sum(cityHash64(code, weight)) AS likeness
			FROM (
				SELECT cityHash64(if(session_id = '', trace_id, session_id), ` + versionHash + `) AS conversation,
					` + side + ` = {b:String} AS on_b, ` + q.namesHash() + ` AS names, 1 / probability AS weight,
					multiIf(status != 'ok', 1, ifNull(passed, false), 0, 2) AS outcome, if(outcome = 2, ` + key + `, 0) AS failure
				FROM scores FINAL` + join + `
				WHERE target = '' AND status NOT IN ('filtered', 'unsampled') AND NOT not_applicable AND ` + inRate + `
					AND ` + side + ` IN ({a:String}, {b:String}) AND ` + q.scored(values) + `
			) AS picked
			LEFT JOIN (
				SELECT ` + key + ` AS failure, indexOf({problems:Array(String)}, ` + problemOfForm + `) AS problem
				FROM failures FINAL` + joinForms + ` WHERE ` + q.where(values) + q.inPeriod(values) + `
			) AS placed USING (failure)
			GROUP BY conversation
		)
		GROUP BY likeness`
	if q.By.copied() { // a join with `traces` may read their bodies
		query += overNarrowRows
	}
	type coded struct {
		codes   []uint64
		weights []float64
		count   int64
	}
	rows, err := collect(ctx, s, query, values, func(c *coded) []any { return []any{&c.codes, &c.weights, &c.count} })
	if err != nil || len(rows) == 0 {
		return nil, err
	}

	names := map[uint64]pickNames{}
	for _, row := range rows {
		for _, code := range row.codes {
			names[code&^belowNames] = pickNames{}
		}
	}
	err = s.fillNames(ctx, q, names)
	all := make([]Conversations, len(rows))
	for i, row := range rows {
		for j, code := range row.codes {
			of := names[code&^belowNames]
			pick := Pick{OnB: code%2 == 1, Outcome: outcomes[code&belowNames/2], Agent: of.agent, Weight: row.weights[j]}
			all[i] = Conversations{of.scorer, of.version, append(all[i].Picks, pick), row.count}
		}
	}
	return all, err
}

// pickNames are the texts of a pick.
type pickNames struct{ scorer, version, agent string }

const (
	belowNames  = 1<<20 - 1 // the bits of a code that its names leave free
	versionHash = `cityHash64(cityHash64(scorer), cityHash64(version))`
)

// namesHash hashes each column apart, which the engine does once for each of its values.
func (q CompareQuery) namesHash() string {
	agent := q.agent(func(column string) string { return `cityHash64(` + column + `)` })
	return fmt.Sprintf(`toUInt64(cityHash64(%s, %s) * %d)`, versionHash, agent, belowNames+1)
}

// fillNames looks up the names that have the map's keys as their hashes, and reads no further once it has all.
func (s *Store) fillNames(ctx context.Context, q CompareQuery, names map[uint64]pickNames) error {
	values := params{"hashes": slices.Collect(maps.Keys(names)), "count": len(names)}
	return s.each(ctx, `SELECT DISTINCT `+q.namesHash()+` AS hash, scorer, version, toString(`+q.agent(func(column string) string { return column })+`)
		FROM scores WHERE `+q.scored(values)+` AND hash IN {hashes:Array(UInt64)} LIMIT {count:UInt32}`, values,
		func(row driver.Rows) error {
			var hash uint64
			var n pickNames
			err := row.Scan(&hash, &n.scorer, &n.version, &n.agent)
			names[hash] = n
			return err
		})
}

func (q CompareQuery) scored(values params) string {
	values["scorers"] = q.Scorers
	return `scorer IN {scorers:Array(String)} AND ` + startsIn(q.Period, values) + scopeInScores(q.Scope, values)
}

// sideInScores is grouping.inScores for the two values. That keeps only the commonest, and a canary's is seldom one.
func (q CompareQuery) sideInScores(values params) (side, join string) {
	if q.By.copied() {
		return q.By.inScores(), ``
	}
	return `trace_group`, ` INNER JOIN (SELECT arrived, trace_id, ` + q.By.traceValue(values) + ` AS trace_group` + currentTraces(q.Period, q.Scope, values) +
		` AND trace_group IN ({a:String}, {b:String})) AS grouped USING (arrived, trace_id)`
}

// agent returns an expression of the column that names a pick's agent. What is being compared cannot also be held equal.
func (q CompareQuery) agent(of func(column string) string) string {
	switch {
	case q.By.has("agent"):
		return of(`''`)
	case q.By.has("service"):
		return of(`agent`)
	}
	return `if(agent = '', ` + of(`service`) + `, ` + of(`agent`) + `)`
}

func (d Dimension) has(field string) bool { return d.first.name == field || d.second.name == field }
