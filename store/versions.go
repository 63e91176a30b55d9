package store

import (
	"context"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// Edit is a scorer's change from one version to another.
type Edit struct {
	Scorer string      `json:"scorer"`
	From   string      `json:"from"`
	To     string      `json:"to"`
	Level  trace.Level `json:"level"` // of the new version
}

// editedReason is on a pick that waited for a version which is no longer in the config.
const editedReason = "the scorer was edited before it ran"

const (
	firstArrival = `if(first_arrived = toDateTime64(0, 6), arrived, first_arrived)`
	ofOldVersion = `scorer = {scorer:String} AND version = {from:String} AND target = '' AND NOT undecided`
)

func (e Edit) params() params {
	return params{"scorer": e.Scorer, "from": e.From, "to": e.To, "level": string(e.Level), "edited": editedReason}
}

// ArrivalPicks counts the old version's picks among the traces that first arrived at one instant.
type ArrivalPicks struct {
	At            time.Time
	Waiting, Done uint64
}

// PicksByArrival returns up to limit instants at which the old version has picks, the latest first.
func (s *Store) PicksByArrival(ctx context.Context, e Edit, limit int) ([]ArrivalPicks, error) {
	p := e.params()
	p["limit"] = limit
	return collect(ctx, s, `
		SELECT `+firstArrival+` AS at, countIf(status = 'pending'), countIf(status != 'pending') FROM scores FINAL
		WHERE `+ofOldVersion+` AND `+inRate+` AND status NOT IN ('filtered', 'unsampled')
		GROUP BY at ORDER BY at DESC LIMIT {limit:UInt32}`, p,
		func(a *ArrivalPicks) []any { return []any{&a.At, &a.Waiting, &a.Done} })
}

// HandOver gives the new version all the old one's traces that first arrived after a time, with the
// same draws and probabilities. It gets the other waiting picks too, outside its rate. The old version
// keeps its traces, and its waiting picks are skipped; the oldest of them arrived at oldest. Calling it
// again changes only what it missed.
func (s *Store) HandOver(ctx context.Context, e Edit, after, oldest time.Time) error {
	p := e.params()
	p["after"], p["oldest"], p["reason"] = after, oldest, editedReason
	const (
		inPeriod   = inRate + ` AND ` + firstArrival + ` > {after:DateTime64(6)}`
		sameKind   = `(level = 'session') = ({level:String} = 'session')`
		recent     = `arrived >= least({after:DateTime64(6)}, {oldest:DateTime64(6)}) AND `
		oldRows    = recent + ofOldVersion
		newRows    = recent + `scorer = {scorer:String} AND version = {to:String} AND target = ''`
		dimensions = `scorer, arrived, trace_id, revision, start, session_id, service, agent, environment, app_version, model,
			stratum, probability, signals, first_arrived`
	)
	for _, statement := range []string{
		`INSERT INTO scores (` + dimensions + `, version, level, rank, status, reason, outside_rate)
		SELECT ` + dimensions + `, {to:String}, {level:String}, toUnixTimestamp64Micro(now64(6)),
			if(status IN ('filtered', 'unsampled'), toString(status), 'pending'), if(status = 'filtered', reason, ''), NOT (` + inPeriod + `)
		FROM scores FINAL WHERE ` + oldRows + ` AND ` + sameKind + ` AND (status = 'pending' OR ` + inPeriod + `)
			AND (arrived, trace_id) NOT IN (SELECT arrived, trace_id FROM scores FINAL WHERE ` + newRows + ` AND reason != {edited:String})`,

		// A trace that was revised since the edit already has a row of the new version.
		`INSERT INTO scores SELECT * REPLACE (now64(6) AS written, rank + 1 AS rank, false AS outside_rate)
		FROM (SELECT * FROM scores FINAL WHERE ` + newRows + ` AND outside_rate
			AND (arrived, trace_id) IN (SELECT arrived, trace_id FROM scores FINAL WHERE ` + oldRows + ` AND ` + inPeriod + `))`,

		skipPending + oldRows + `)`,
	} {
		if err := s.exec(ctx, statement, p); err != nil {
			return err
		}
	}
	return nil
}
