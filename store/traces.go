package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"

	"github.com/tracegrade/tracegrade/trace"
)

var bodyFormat = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// maxBody keeps one trace from failing, for want of memory, the insert that it shares with others.
const maxBody = 64 << 20

// bodyBuffers saves growing a buffer for each trace. The library's own pool soon drops the large ones.
var bodyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// maxPooledBody keeps the buffer of a rare huge trace from staying in memory.
const maxPooledBody = 1 << 20

// Encoded is a trace ready to be written.
type Encoded struct {
	*trace.Trace
	body []byte
}

// Encode prepares a trace whose Revision and Arrived are not set yet. They are stored beside the body,
// so that the same spans always give the same Digest.
func Encode(t *trace.Trace) (Encoded, error) {
	buffer := bodyBuffers.Get().(*bytes.Buffer)
	buffer.Reset()
	if err := json.MarshalWrite(buffer, t, bodyFormat); err != nil {
		return Encoded{}, err
	}
	body := buffer.Bytes()
	if len(body) <= maxPooledBody {
		body = bytes.Clone(body)
		bodyBuffers.Put(buffer)
	}
	if len(body) > maxBody {
		return Encoded{}, fmt.Errorf("it is over the limit of %d MiB as JSON", maxBody>>20)
	}
	return Encoded{Trace: t, body: body}, nil
}

// Digest changes when anything in the trace does.
func (e Encoded) Digest() uint64 { return xxh3.Hash(e.body) }

// WriteTraces stores revisions. Writing one again changes nothing.
func (s *Store) WriteTraces(ctx context.Context, traces []Encoded) error {
	defer s.deleted.beginWrite()()
	if err := s.markOfDeletedOwners(ctx, traces); err != nil {
		return err
	}
	return insert(ctx, s, `traces (arrived, trace_id, revision, start, name, session_id, user_id, service, agent,
		environment, version, model, input, output, model_calls, input_tokens, output_tokens, cache_read_tokens,
		reasoning_tokens, cost_usd, duration_ms, model_ms, tool_ms, wait_ms, first_chunk_ms, tool_call_count,
		tool_errors, repeated_calls, invalid_arguments, tool_switches, error, timed_out, partial, feedback, body)`,
		traces, func(t Encoded) []any {
			return []any{
				t.Arrived, t.TraceID, uint32(t.Revision), startColumn(t.Trace), t.Name, t.SessionID, t.UserID, t.Service, t.Agent,
				t.Environment, t.Version, t.Model, t.Input, t.Output, uint32(t.ModelCalls), t.InputTokens, t.OutputTokens, t.CacheReadTokens,
				t.ReasoningTokens, t.CostUSD, t.DurationMS, t.ModelMS, t.ToolMS, t.WaitMS, t.FirstChunkMS, uint32(len(t.ToolCalls)),
				uint32(t.ToolErrors), uint32(t.RepeatedCalls), uint32(t.InvalidArguments), uint32(t.ToolSwitches),
				t.Error, t.TimedOut, t.Partial, t.FeedbackValues(), t.body,
			}
		})
}

// startColumn puts the arrival in place of a start that no working clock gave and no column can hold.
func startColumn(t *trace.Trace) time.Time {
	if t.Start.Unix() <= 0 || t.Start.Year() > 2100 {
		return t.Arrived
	}
	return t.Start
}

// SupersedeTraces hides revisions that a later one replaces.
func (s *Store) SupersedeTraces(ctx context.Context, refs []trace.Ref) error {
	return insert(ctx, s, "traces (arrived, trace_id, superseded)", refs, func(r trace.Ref) []any {
		return []any{r.Arrived, r.TraceID, true}
	})
}

// Stored reports which of refs have been written, by Ref.Key.
func (s *Store) Stored(ctx context.Context, refs []trace.Ref) (map[trace.Ref]bool, error) {
	stored := make(map[trace.Ref]bool, len(refs))
	if len(refs) == 0 {
		return stored, nil
	}
	found, err := collect(ctx, s, `SELECT trace_id, arrived FROM traces WHERE revision > 0 AND `+atRefs+byKeyOnly,
		newRefSet(refs).params(), refFields)
	for _, ref := range found {
		stored[ref.Key()] = true
	}
	return stored, err
}

// Trace returns the latest revision of a trace with its scores, or its kept copy, or ErrNotFound.
func (s *Store) Trace(ctx context.Context, traceID string) (trace.Scored, error) {
	revisions, err := s.Revisions(ctx, []string{traceID})
	if err != nil {
		return trace.Scored{}, err
	}
	// The latest may be listed and not written yet, and then the one before is returned.
	listed := revisions[traceID]
	for i := len(listed) - 1; i >= 0; i-- {
		scored, err := s.Scored(ctx, Batch{Refs: []trace.Ref{listed[i].Ref}})
		if err != nil {
			return trace.Scored{}, err
		}
		if len(scored) > 0 {
			return scored[0], nil
		}
	}
	kept, err := s.keptWhere(ctx, `trace_id = {id:String}`, params{"id": traceID})
	if len(kept) == 0 {
		return trace.Scored{}, cmp.Or(err, fmt.Errorf("trace %s: %w", traceID, ErrNotFound))
	}
	return kept[0], err
}
