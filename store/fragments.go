package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"

	"github.com/tracegrade/tracegrade/trace"
)

// Shards is the number of parts into which trace ids are split, and so the most samplers that can
// work at once. It is part of the storage format.
const Shards = 32

// WriteFragments returns once the fragments are on disk. The store stamps them with their arrival.
func (s *Store) WriteFragments(ctx context.Context, fragments []trace.Fragment) error {
	var packed []byte
	return insert(ctx, s, "fragments (trace_id, shard, logs, root, size, payload)", fragments, func(f trace.Fragment) []any {
		packed = s2.Encode(packed[:cap(packed)], f.Payload)
		return []any{f.TraceID, uint8(xxh3.HashString(f.TraceID) % Shards), f.Logs, f.Root, uint32(len(f.Payload)), packed}
	})
}

// Arrival counts the fragments that share an arrival time. Those of one insert do.
type Arrival struct {
	At    time.Time
	Count uint64
}

// Arrivals lists, oldest first, up to limit arrivals in the shards at or after from.
func (s *Store) Arrivals(ctx context.Context, shards []int, from time.Time, limit int) ([]Arrival, error) {
	return collect(ctx, s, `
		SELECT arrived, count() FROM fragments
		WHERE arrived >= {from:DateTime64(6)} AND shard IN {shards:Array(UInt8)}
		GROUP BY arrived ORDER BY arrived LIMIT {limit:UInt32}`,
		params{"from": from, "shards": shards, "limit": limit},
		func(a *Arrival) []any { return []any{&a.At, &a.Count} })
}

// CountFragments counts those of the shards that arrived in [from, to].
func (s *Store) CountFragments(ctx context.Context, shards []int, from, to time.Time) (count uint64, err error) {
	err = s.row(ctx, `
		SELECT count() FROM fragments
		WHERE arrived BETWEEN {from:DateTime64(6)} AND {to:DateTime64(6)} AND shard IN {shards:Array(UInt8)}`,
		params{"from": from, "to": to, "shards": shards}, &count)
	return count, err
}

// ArrivalsAfter returns the first arrival after a time, and the last of all. Where there is none, it
// returns the zero time.
func (s *Store) ArrivalsAfter(ctx context.Context, after time.Time) (first, last time.Time, err error) {
	var firstOrNull, lastOrNull sql.NullTime
	err = s.row(ctx, `SELECT
		(SELECT arrived FROM fragments WHERE arrived > {after:DateTime64(6)} ORDER BY arrived LIMIT 1),
		(SELECT nullIf(max(arrived), toDateTime64(0, 6)) FROM fragments)`,
		params{"after": after}, &firstOrNull, &lastOrNull)
	return firstOrNull.Time, lastOrNull.Time, err
}

// Header is what the assembler needs to know of a fragment to tell when its trace is complete.
type Header struct {
	trace.Ref
	Logs bool
	Root bool
	Size uint32
}

// Headers describes the shards' fragments that arrived at the given times.
func (s *Store) Headers(ctx context.Context, shards []int, times []time.Time) ([]Header, error) {
	return collect(ctx, s, `
		SELECT trace_id, arrived, logs, root, size FROM fragments
		WHERE arrived IN {times:Array(DateTime64(6))} AND shard IN {shards:Array(UInt8)}`,
		params{"times": times, "shards": shards},
		func(h *Header) []any { return []any{&h.TraceID, &h.Arrived, &h.Logs, &h.Root, &h.Size} })
}

// Packed is a stored fragment, still compressed.
type Packed struct {
	trace.Ref
	logs    bool
	payload []byte
}

// Unpack decompresses the fragment.
func (p Packed) Unpack() (trace.Fragment, error) {
	payload, err := s2.Decode(nil, p.payload)
	return trace.Fragment{TraceID: p.TraceID, Logs: p.logs, Payload: payload}, err
}

// maxTraceBytes is how much OTLP is read for one trace. The request with its root is read even beyond.
const maxTraceBytes = 256 << 20

// Fragments are a trace's, in the order they arrived.
type Fragments struct {
	Packed []Packed
	Cut    bool // some were left out
	size   int
	rooted bool
}

// Fragments returns the fragments at refs by trace id.
func (s *Store) Fragments(ctx context.Context, refs []trace.Ref) (map[string]Fragments, error) {
	fragments := make(map[string]Fragments, len(refs))
	if len(refs) == 0 {
		return fragments, nil
	}
	at := newRefSet(refs)
	query := `SELECT trace_id, arrived, logs, root, size, payload FROM fragments WHERE ` + atRefs + ` ORDER BY arrived`
	err := s.each(ctx, query, at.params(), func(rows driver.Rows) error {
		var p Packed
		var root bool
		var size uint32
		if err := rows.Scan(&p.TraceID, &p.Arrived, &p.logs, &root, &size, &p.payload); err != nil || !at.has(p.Ref) {
			return err
		}
		f := fragments[p.TraceID]
		if f.size += int(size); f.size <= maxTraceBytes || root && !f.rooted {
			f.Packed, f.rooted = append(f.Packed, p), f.rooted || root
		} else {
			f.Cut = true
		}
		fragments[p.TraceID] = f
		return nil
	})
	return fragments, err
}
