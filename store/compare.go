package store

import (
	"context"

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
func (s *Store) ConversationsOf(ctx context.Context, q CompareQuery) ([]Conversations, error) {
	values := params{"a": storedValue(q.A), "b": storedValue(q.B)}
	side, join := q.By.inScores(q.Period, q.Scope, values)
	if !q.By.copied() { // inScores keeps only the commonest values, and a canary's is seldom one
		join = ` INNER JOIN (SELECT arrived, trace_id, ` + q.By.traceValue(values) + ` AS trace_group` + currentTraces(q.Period, q.Scope, values) +
			` AND trace_group IN ({a:String}, {b:String})) AS grouped USING (arrived, trace_id)`
	}
	agent := `if(agent = '', service, agent)`
	switch q.By.Field() { // what is being compared cannot also be held equal
	case "agent":
		agent = `''`
	case "service":
		agent = `agent`
	}
	const key = `cityHash64(arrived, trace_id, scorer, version) AS score_key`
	query := `
		SELECT scorer, version, picks.1, picks.2, picks.3, picks.4, toInt64(count())
		FROM (
			SELECT scorer, version, arraySort(groupArray((on_b, who, if(outcome = '*' AND problem != '', problem, outcome), weight))) AS picks
			FROM (
				SELECT scorer, version, ` + key + `, cityHash64(if(session_id = '', trace_id, session_id)) AS conversation,
					toBool(` + side + ` = {b:String}) AS on_b, toString(` + agent + `) AS who,
					multiIf(status != 'ok', '?', ifNull(passed, false), '', '*') AS outcome, 1 / probability AS weight
				FROM scores FINAL` + join + `
				WHERE target = '' AND status NOT IN ('filtered', 'unsampled') AND NOT not_applicable AND ` + inRate + `
					AND scorer IN {scorers:Array(String)} AND ` + side + ` IN ({a:String}, {b:String})
					AND ` + startsIn(q.Period, values) + scopeInScores(q.Scope, values) + `
			) AS picked
			LEFT JOIN (SELECT ` + key + `, ` + problemOfForm + ` AS problem FROM failures FINAL` + joinForms + ` WHERE ` + q.where(values) + `) AS placed USING (score_key)
			GROUP BY scorer, version, conversation
		)
		GROUP BY scorer, version, picks`
	var all []Conversations
	err := s.each(ctx, query, values, func(rows driver.Rows) error {
		var c Conversations
		var onB []bool
		var agents, outcomes []string
		var weights []float64
		if err := rows.Scan(&c.Scorer, &c.Version, &onB, &agents, &outcomes, &weights, &c.Count); err != nil {
			return err
		}
		for i := range onB {
			c.Picks = append(c.Picks, Pick{onB[i], agents[i], outcomes[i], weights[i]})
		}
		all = append(all, c)
		return nil
	})
	return all, err
}
