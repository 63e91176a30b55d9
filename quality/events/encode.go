package events

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// encode makes an OTLP logs request. An event belongs to the span that was scored, or else to the root.
func encode(rows []store.ScoreRow, roots map[trace.Ref]string) []byte {
	events := make([]otlp.Event, len(rows))
	for i, r := range rows {
		e := otlp.Event{
			TraceID: r.TraceID, Record: trace.Record{Name: trace.EventEvaluation, Time: r.ScoredAt, SpanID: cmp.Or(r.Target, roots[r.Key()])},
			Numbers: map[string]float64{"tracegrade.score.probability": r.Probability},
		}
		text := func(key, value string) {
			if value != "" { // A receiver may refuse a whole request over one string that is not UTF-8.
				e.Attrs = append(e.Attrs, trace.Attr{Key: key, Value: strings.ToValidUTF8(value, "\ufffd")})
			}
		}
		text("event.name", trace.EventEvaluation) // for receivers older than the field
		text("log.record.uid", uid(r))
		text("gen_ai.evaluation.name", r.Scorer)
		if r.Value != nil {
			e.Numbers["gen_ai.evaluation.score.value"] = *r.Value
		}
		if r.Passed != nil {
			label := "fail"
			if *r.Passed {
				label = "pass"
			}
			text("gen_ai.evaluation.score.label", cmp.Or(r.Label, label))
			e.Bools = map[string]bool{"tracegrade.score.passed": *r.Passed}
		}
		text("gen_ai.evaluation.explanation", r.Reason)
		if r.Status == trace.Errored {
			text("error.type", "_OTHER")
		}
		text(trace.AttrScorerVersion, r.Version)
		text("tracegrade.score.level", string(r.Level))
		text("tracegrade.score.target", r.Target)
		text("tracegrade.score.blamed_span_id", r.SpanID)
		events[i] = e
	}
	return otlp.EncodeEvents("tracegrade", events)
}

// uid is the same whenever a score is sent, so that a receiver can drop repeats.
func uid(r store.ScoreRow) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s %s %s %s", r.TraceID, r.Arrived.UnixMicro(), r.Scorer, r.Version, r.Target, r.Status))
	return hex.EncodeToString(sum[:16])
}

// rejectedIn returns how many records a successful answer says were not taken.
func rejectedIn(answer []byte) int64 {
	rejected, _, _ := otlp.ParseResponse(answer) // zero if it cannot be read
	return int64(rejected)
}
