// Package events sends scores on to an OTLP endpoint as gen_ai.evaluation.result log records.
package events

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/post"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Interval is how often Export should run.
const Interval = 10 * time.Second

const (
	cursorKey = "events/cursor"
	pageSize  = 5000
	batchSize = 1000
	// stride is how much time the first query of a run covers, and how far an idle cursor may fall behind.
	stride = 5 * time.Minute
)

// Export sends the scores that were written since it last did; the first time, it starts from now.
// Only one process may run it at a time. After an error the next run takes up where this one stopped.
// It reads only settled rows, so its cursor is one time and a late score is never passed over.
func Export(ctx context.Context, st *store.Store, set *scorers.Set) error {
	if set.Config.Export.OTLPEndpoint == "" {
		return nil
	}
	now, err := st.Now(ctx)
	if err == nil {
		err = exportUntil(ctx, st, set, store.SettledAt(now))
	}
	if err != nil {
		return fmt.Errorf("export scores: %w", err)
	}
	return nil
}

func exportUntil(ctx context.Context, st *store.Store, set *scorers.Set, until time.Time) error {
	var saved time.Time
	if err := st.State(ctx, cursorKey, &saved); err != nil {
		return err
	}
	if saved.IsZero() {
		if err := st.SetState(ctx, cursorKey, until); err != nil {
			return err
		}
		saved = until
	}
	out, err := newExporter(set.Config.Export, set.Config.Redactor)
	if err != nil {
		return err
	}

	// Each query covers about a page's worth of time, or a backlog would be sorted whole for every page.
	for cursor, span := saved, stride; cursor.Before(until); span *= 2 {
		end := until
		if span < until.Sub(cursor) {
			end = cursor.Add(span)
		}
		rows, err := st.ScoresSince(ctx, store.ScoreQuery{After: cursor, Until: end, Limit: pageSize})
		if err != nil {
			return err
		}
		if len(rows) >= pageSize {
			end = rows[len(rows)-1].ScoredAt
			span = end.Sub(cursor)
		}
		cursor = end
		if len(rows) == 0 && cursor.Sub(saved) < stride {
			continue
		}
		if err := out.sendPage(ctx, st, rows); err != nil {
			return err
		}
		if err := st.SetState(context.WithoutCancel(ctx), cursorKey, cursor); err != nil {
			return err
		}
		saved = cursor
	}
	if out.rejected > 0 {
		return fmt.Errorf("%s rejected %d events, which will not be sent again", out.to.Host, out.rejected)
	}
	return nil
}

type exporter struct {
	to       *url.URL
	header   http.Header
	redactor *redact.Redactor
	rejected int64
}

func newExporter(cfg config.Export, redactor *redact.Redactor) (*exporter, error) {
	to, err := post.Parse(cfg.OTLPEndpoint)
	if err != nil {
		return nil, err
	}
	if !strings.HasSuffix(to.Path, "/v1/logs") {
		to = to.JoinPath("v1", "logs")
	}
	header, err := post.HeadersFrom(cfg.HeadersEnv)
	if err != nil {
		return nil, err
	}
	header.Set("Content-Type", "application/x-protobuf")
	return &exporter{to: to, header: header, redactor: redactor}, nil
}

func (e *exporter) sendPage(ctx context.Context, st *store.Store, rows []store.ScoreRow) error {
	rows = slices.DeleteFunc(rows, func(r store.ScoreRow) bool { return r.Status == trace.Skipped })
	refs := make([]trace.Ref, len(rows))
	withText := map[trace.Ref][]*store.ScoreRow{}
	for i, r := range rows {
		refs[i] = r.Ref
		if r.Label != "" || r.Reason != "" {
			withText[r.Key()] = append(withText[r.Key()], &rows[i])
		}
	}
	roots := map[trace.Ref]string{}
	err := st.EachTrace(ctx, refs, func(t *trace.Trace) {
		if len(t.Spans) > 0 {
			roots[t.Ref().Key()] = t.Spans[0].SpanID
		}
		e.redactWith(t, withText[t.Ref().Key()])
	})
	if err != nil {
		return err
	}
	if err := e.redact(ctx, rows); err != nil {
		return err
	}
	for batch := range slices.Chunk(rows, batchSize) {
		if err := e.send(ctx, batch, roots); err != nil {
			return err
		}
	}
	return nil
}

// redactWith replaces what a trace gives away in its scores, which may have been written under other settings.
func (e *exporter) redactWith(t *trace.Trace, rows []*store.ScoreRow) {
	if len(rows) == 0 {
		return
	}
	mask := e.redactor.LearnLocally(t)
	for _, r := range rows {
		r.Label, r.Reason = mask.Text(r.Label), mask.Text(r.Reason)
	}
}

// redact applies the analyser to labels and reasons, and today's settings to those whose trace is gone.
func (e *exporter) redact(ctx context.Context, rows []store.ScoreRow) error {
	for i := range rows {
		r := &rows[i]
		mask, err := e.redactor.Learn(ctx, &trace.Trace{TraceID: r.TraceID}, r.Label, r.Reason)
		if err != nil {
			return err
		}
		r.Label, r.Reason = mask.Text(r.Label), mask.Text(r.Reason)
	}
	return nil
}

// send halves a batch that the endpoint finds too large.
func (e *exporter) send(ctx context.Context, rows []store.ScoreRow, roots map[trace.Ref]string) error {
	answer, err := post.Send(ctx, e.to, e.header, encode(rows, roots))
	if refusal, ok := errors.AsType[*post.StatusError](err); !ok || refusal.Status != http.StatusRequestEntityTooLarge {
		e.rejected += rejectedIn(answer)
		return err
	}
	if len(rows) == 1 {
		e.rejected++
		return nil
	}
	if err := e.send(ctx, rows[:len(rows)/2], roots); err != nil {
		return err
	}
	return e.send(ctx, rows[len(rows)/2:], roots)
}
