package trial

import (
	"context"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// CacheKey names a cached verdict.
type CacheKey struct {
	Key string `json:"key"`
}

// Cached is an entry of the judges' cache.
type Cached struct {
	CacheKey
	TraceID string `json:"trace_id" doc:"The trace that it was given on, whose deletion removes it."`
	Verdict string `json:"verdict" doc:"In the judge's own form. Empty if nothing is cached."`
}

// Cached looks a verdict up.
func (s *Service) Cached(ctx context.Context, key CacheKey) (Cached, error) {
	found, err := s.Store.Verdicts(ctx, []string{key.Key})
	if len(found) == 0 {
		return Cached{CacheKey: key}, err
	}
	return Cached{key, found[0].TraceID, string(found[0].Value)}, err
}

// CacheRequest adds a draft's verdicts to the cache, so that they are not paid for again, even once it is live.
type CacheRequest struct {
	Verdicts []Cached `json:"verdicts" doc:"At most 200."`
}

// AddToCache stores verdicts.
func (s *Service) AddToCache(ctx context.Context, req CacheRequest) (struct{}, error) {
	if len(req.Verdicts) > MaxVerdicts {
		return struct{}{}, request.Invalidf("verdicts is over the limit of %d", MaxVerdicts)
	}
	verdicts := make([]store.Verdict, len(req.Verdicts))
	for i, v := range req.Verdicts {
		if !trace.IsID(v.TraceID) {
			return struct{}{}, request.Invalidf("verdicts[%d]: %.60q is not a trace id", i, v.TraceID)
		}
		verdicts[i] = store.Verdict{Key: v.Key, TraceID: v.TraceID, Value: []byte(v.Verdict)}
	}
	return struct{}{}, s.Store.WriteVerdicts(ctx, verdicts)
}
