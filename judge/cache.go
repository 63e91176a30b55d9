package judge

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"strings"
	"sync"

	"github.com/tracegrade/tracegrade/trace"
)

// Cache keeps verdicts. It may forget them, and a failure is a miss. Put names the trace that the
// verdict was made for, so that deleting the trace can delete it.
type Cache interface {
	Get(ctx context.Context, key string) ([]byte, bool)
	Put(key, traceID string, verdict []byte)
}

// identity is the same for two traces that differ only in their ids.
type identity struct {
	key   string
	spans []string // the span ids that the evidence shows, in order of appearance
}

// identify hashes the evidence with each span id replaced by its position. It does so before
// redaction, whose placeholders differ from trace to trace.
func (j *Judge) identify(ev evidence, t *trace.Trace) identity {
	var id identity
	positions := make(map[string]int, len(t.Spans)) // counted from 1; 0 until the span is shown
	for i := range t.Spans {
		positions[t.Spans[i].SpanID] = 0
	}
	data := fmt.Appendf(make([]byte, 0, ev.size()+256), "%s %s %d", j.fingerprint, j.redactor.Fingerprint(), j.model.Config().MaxInputTokens)
	add := func(text string) {
		data = fmt.Appendf(data, "\xff%d ", len(text)) // no valid text holds \xff
		done := 0
		for at, spanID := range spanIDsIn(text) {
			position, known := positions[spanID]
			if !known {
				continue
			}
			if position == 0 {
				id.spans = append(id.spans, spanID)
				position = len(id.spans)
				positions[spanID] = position
			}
			data = fmt.Appendf(append(data, text[done:at]...), "\xfe%d ", position)
			done = at + len(spanID)
		}
		data = append(data, text[done:]...)
	}
	for _, sec := range ev {
		add(sec.name)
		for _, s := range sec.steps {
			add(s.heading)
			add(s.text)
		}
	}
	sum := sha256.Sum256(data)
	id.key = hex.EncodeToString(sum[:])
	return id
}

// positionsIn places the shown span ids that a text mentions.
func (id identity) positionsIn(text string) map[string]int {
	positions := map[string]int{}
	for i, spanID := range id.spans {
		if strings.Contains(text, spanID) {
			positions[spanID] = i
		}
	}
	return positions
}

// adopt makes a verdict, which may have been given for another trace, speak of this one's spans.
func (id identity) adopt(v verdict) verdict {
	var pairs []string
	for theirs, i := range v.Spans {
		if i >= 0 && i < len(id.spans) && id.spans[i] != theirs {
			pairs = append(pairs, theirs, id.spans[i])
		}
	}
	if pairs != nil {
		ours := strings.NewReplacer(pairs...)
		v.SpanID, v.Reason = ours.Replace(v.SpanID), ours.Replace(v.Reason)
	}
	return v
}

const spanIDLength = 16

func isSpanID(s string) bool {
	return len(s) == spanIDLength && !strings.ContainsFunc(s, func(r rune) bool { return r > 'f' || !isHex(byte(r)) })
}

func isHex(b byte) bool { return b-'0' < 10 || b-'a' < 6 }

// spanIDsIn yields each run of exactly 16 hex digits with its offset. It looks at every sixteenth byte
// only, since such a run must cover one.
func spanIDsIn(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i := spanIDLength - 1; i < len(text); i += spanIDLength {
			if !isHex(text[i]) {
				continue
			}
			start := i
			for start > 0 && isHex(text[start-1]) {
				start--
			}
			for i < len(text) && isHex(text[i]) {
				i++
			}
			if i-start == spanIDLength && !yield(start, text[start:i]) {
				return
			}
		}
	}
}

// memoryCache keeps the latest verdicts of one process, in two generations.
type memoryCache struct {
	mu         sync.Mutex
	young, old map[string][]byte
}

const cacheGeneration = 10_000

func (c *memoryCache) Get(_ context.Context, key string) ([]byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	data, ok := c.young[key]
	if !ok {
		data, ok = c.old[key]
	}
	return data, ok
}

func (c *memoryCache) Put(key, _ string, verdict []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.young == nil || len(c.young) >= cacheGeneration {
		c.young, c.old = map[string][]byte{}, c.young
	}
	c.young[key] = verdict
}
