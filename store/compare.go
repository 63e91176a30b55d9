package store

import (
	"context"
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
// code: from the lowest bit up its side, the place of its outcome in a list, and a hash of its agent.
func (s *Store) ConversationsOf(ctx context.Context, q CompareQuery) ([]Conversations, error) {
	const agentShift = 20
	outcomes := slices.Concat([]string{PickPassed, PickUnscored, PickFailed}, q.Problems)
	values := params{"a": storedValue(q.A), "b": storedValue(q.B), "shift": agentShift}
	side, join := q.sideInScores(values)
	scored := `scorer IN {scorers:Array(String)} AND ` + startsIn(q.Period, values) + scopeInScores(q.Scope, values)
	agentHash := `bitShiftLeft(` + q.agent(func(column string) string { return `cityHash64(` + column + `)` }) + `, {shift:UInt8})`
	const key = `cityHash64(arrived, trace_id, scorer, version)`
	query := `
		SELECT scorer, version, any(codes), any(weights), toInt64(count())
		FROM (
			SELECT scorer, version, groupArray(toUInt64(agent_hash + (outcome + problem) * 2 + on_b) AS code) AS codes,
				groupArray(weight) AS weights, sum(cityHash64(code, weight)) AS likeness
			FROM (
				SELECT scorer, version, cityHash64(if(session_id = '', trace_id, session_id)) AS conversation,
					` + side + ` = {b:String} AS on_b, ` + agentHash + ` AS agent_hash, 1 / probability AS weight,
					multiIf(status != 'ok', 1, ifNull(passed, false), 0, 2) AS outcome, if(outcome = 2, ` + key + `, 0) AS failure
				FROM scores FINAL` + join + `
				WHERE target = '' AND status NOT IN ('filtered', 'unsampled') AND NOT not_applicable AND ` + inRate + `
					AND ` + side + ` IN ({a:String}, {b:String}) AND ` + scored + `
			) AS picked
			LEFT JOIN (
				SELECT ` + key + ` AS failure, indexOf({problems:Array(String)}, ` + problemOfForm + `) AS problem
				FROM failures FINAL` + joinForms + ` WHERE ` + q.where(values) + ` AND ` + startsIn(q.Period, values) + `
			) AS placed USING (failure)
			GROUP BY scorer, version, conversation
		)
		GROUP BY scorer, version, likeness`
	type coded struct {
		Conversations
		codes   []uint64
		weights []float64
	}
	rows, err := collect(ctx, s, query, values, func(c *coded) []any { return []any{&c.Scorer, &c.Version, &c.codes, &c.weights, &c.Count} })
	if err != nil {
		return nil, err
	}

	agents := map[uint64]string{}
	name := q.agent(func(column string) string { return column })
	err = s.each(ctx, `SELECT toUInt64(`+agentHash+`), toString(`+name+`) FROM scores WHERE `+scored+` GROUP BY agent, service`, values,
		func(row driver.Rows) error {
			var hash uint64
			var name string
			err := row.Scan(&hash, &name)
			agents[hash>>agentShift] = name
			return err
		})
	all := make([]Conversations, len(rows))
	for i, row := range rows {
		all[i] = row.Conversations
		for j, code := range row.codes {
			pick := Pick{OnB: code%2 == 1, Outcome: outcomes[code%(1<<agentShift)/2], Agent: agents[code>>agentShift], Weight: row.weights[j]}
			all[i].Picks = append(all[i].Picks, pick)
		}
	}
	return all, err
}

// sideInScores is Dimension.inScores for the two values. That keeps only the commonest, and a canary's is seldom one.
func (q CompareQuery) sideInScores(values params) (side, join string) {
	if q.By.copied() {
		return q.By.inScores(q.Period, q.Scope, values)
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
