package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/trace"
)

// TraceRow is a trace as a list shows it. Input and Output are cut to 300 characters.
type TraceRow struct {
	trace.Ref
	Start        time.Time          `json:"start"`
	Name         string             `json:"name"`
	SessionID    string             `json:"session_id"`
	UserID       string             `json:"user_id"`
	Service      string             `json:"service"`
	Agent        string             `json:"agent"`
	Environment  string             `json:"environment"`
	Version      string             `json:"version"`
	Model        string             `json:"model"`
	Input        string             `json:"input" doc:"The first 300 characters."`
	Output       string             `json:"output" doc:"The first 300 characters."`
	InputTokens  *int64             `json:"input_tokens"`
	OutputTokens *int64             `json:"output_tokens"`
	CostUSD      *float64           `json:"cost_usd"`
	DurationMS   float64            `json:"duration_ms"`
	ToolErrors   uint32             `json:"tool_errors"`
	Error        bool               `json:"error"`
	Partial      bool               `json:"partial"`
	Feedback     map[string]float64 `json:"feedback"`
	Scores       []trace.Score      `json:"scores" doc:"Each scorer's latest verdict, or else its latest decision."`
}

// Search returns up to limit matching traces that arrived before a place, latest first. The zero Ref is
// the start of the list, and as next it is the end. A search by text, or by both a score and a fact that
// scores do not carry, reads a bounded stretch in one call: it may return few traces or none, and a next.
func (s *Store) Search(ctx context.Context, f TraceFilter, before trace.Ref, limit int) (rows []TraceRow, next trace.Ref, err error) {
	if before.Arrived.IsZero() {
		before.Arrived = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	var earliest time.Time // no match arrived before it
	for windows := newWindows(f); ; {
		var floor time.Time
		if size := windows.next(); size > 0 {
			if floor, err = s.arrivalBehind(ctx, before.Arrived, size); err != nil {
				return nil, trace.Ref{}, err
			}
		}
		found, err := s.searchWindow(ctx, f, floor, before, limit+1-len(rows))
		if err != nil {
			return nil, trace.Ref{}, err
		}
		rows, before = append(rows, found...), trace.Ref{Arrived: floor}
		switch {
		case len(rows) > limit:
			return rows[:limit], rows[limit-1].Ref, nil
		case !floor.After(earliest):
			return rows, trace.Ref{}, nil
		case windows.spent():
			return rows, before, nil
		case windows.count == 1 && f.Period != trace.Period{}:
			// The period may lie far back, or end soon: go straight to where its traces arrived.
			var latest time.Time
			if earliest, latest, err = s.arrivalsOf(ctx, f.Period, floor); err != nil || latest.Unix() == 0 {
				return rows, trace.Ref{}, err
			}
			before.Arrived = latest.Add(time.Microsecond)
		}
	}
}

// arrivalBehind returns the arrival that lies some rows before a time, or zero if there are fewer.
func (s *Store) arrivalBehind(ctx context.Context, t time.Time, rows int) (floor time.Time, err error) {
	err = s.row(ctx, `SELECT arrived FROM traces WHERE arrived < {t:DateTime64(6)} ORDER BY arrived DESC LIMIT 1 OFFSET {rows:UInt32}`,
		params{"t": t, "rows": rows}, &floor)
	if errors.Is(err, sql.ErrNoRows) {
		return time.Time{}, nil
	}
	return floor, err
}

// arrivalsOf returns when a period's traces arrived, of those before a time. Both are 1970 if there are none.
func (s *Store) arrivalsOf(ctx context.Context, period trace.Period, before time.Time) (first, last time.Time, err error) {
	p := params{"before": before}
	err = s.row(ctx, `SELECT min(arrived), max(arrived) FROM traces WHERE arrived < {before:DateTime64(6)} AND revision > 0 AND `+startsIn(period, p),
		p, &first, &last)
	return first, last, err
}

// searchWindow returns at least want matches, or all that the window has. Candidates are found without
// FINAL, so some are rows that a later one replaced; reading them in full weeds those out.
func (s *Store) searchWindow(ctx context.Context, f TraceFilter, floor time.Time, before trace.Ref, want int) ([]TraceRow, error) {
	const inWindow = `arrived >= {floor:DateTime64(6)} AND arrived <= {before:DateTime64(6)}
		AND (arrived < {before:DateTime64(6)} OR trace_id < {before_id:String})`
	c := f.conditions()
	query := `SELECT trace_id, arrived FROM traces WHERE ` + inWindow + c.traces
	switch {
	case c.scores == "" || f.SessionID != "" || f.UserID != "": // traceRows checks the scores of these few
	case c.needsTraces:
		query += ` AND (trace_id, arrived) IN (` + f.scoreCandidates(c, inWindow) + `)`
	default:
		query = f.scoreCandidates(c, inWindow)
	}
	var rows []TraceRow
	for batch := want + want/4; len(rows) < want; batch = min(2*batch, 2000) {
		p := c.params
		p["floor"], p["before"], p["before_id"], p["batch"] = floor, before.Arrived, before.TraceID, batch
		refs, err := collect(ctx, s, query+` ORDER BY arrived DESC, trace_id DESC LIMIT {batch:UInt32}`, p, refFields)
		if err != nil {
			return nil, fmt.Errorf("search traces: %w", err)
		}
		if len(refs) == 0 {
			break
		}
		last := len(refs) < batch
		before = refs[len(refs)-1]
		found, err := s.traceRows(ctx, slices.Compact(refs), f.Score)
		if err != nil {
			return nil, fmt.Errorf("list traces: %w", err)
		}
		if rows = append(rows, found...); last {
			break
		}
	}
	return rows, nil
}

// traceRows returns those of refs that are current and pass the filter, in the order of refs.
func (s *Store) traceRows(ctx context.Context, refs []trace.Ref, filter ScoreFilter) ([]TraceRow, error) {
	type storedRow struct {
		TraceRow
		superseded bool
	}
	var stored []storedRow
	var scores map[trace.Ref][]trace.Score
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		stored, err = collect(ctx, s, `
			SELECT trace_id, arrived, start, name, session_id, user_id, service, agent, environment, version, model,
				leftUTF8(input, 300), leftUTF8(output, 300), input_tokens, output_tokens, cost_usd, duration_ms,
				tool_errors, error, partial, feedback, superseded
			FROM traces PREWHERE `+atRefs+` AND (revision > 0 OR superseded)`+byKeyOnly,
			newRefSet(refs).params(),
			func(r *storedRow) []any {
				return []any{
					&r.TraceID, &r.Arrived, &r.Start, &r.Name, &r.SessionID, &r.UserID, &r.Service, &r.Agent, &r.Environment, &r.Version, &r.Model,
					&r.Input, &r.Output, &r.InputTokens, &r.OutputTokens, &r.CostUSD, &r.DurationMS,
					&r.ToolErrors, &r.Error, &r.Partial, &r.Feedback, &r.superseded,
				}
			})
		return err
	})
	both.Go(func() (err error) {
		scores, err = s.Scores(ctx, refs)
		return err
	})
	if err := both.Wait(); err != nil {
		return nil, err
	}
	byRef := make(map[trace.Ref]TraceRow, len(stored))
	for _, row := range stored {
		byRef[row.Key()] = row.TraceRow
	}
	for _, row := range stored {
		if row.superseded {
			delete(byRef, row.Key())
		}
	}
	var rows []TraceRow
	for _, ref := range refs {
		if row, ok := byRef[ref.Key()]; ok && filter.matches(scores[ref.Key()]) {
			row.Scores = trace.LatestScores(scores[ref.Key()])
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// HasScores reports whether a scorer has decided on any stored trace.
func (s *Store) HasScores(ctx context.Context, scorer string) (has bool, err error) {
	err = s.row(ctx, `SELECT toBool(count()) FROM (SELECT 1 FROM scores WHERE scorer = {scorer:String} LIMIT 1)`, params{"scorer": scorer}, &has)
	return has, err
}
