package trace

import (
	"strings"
	"time"
)

// Raw is everything that arrived for one trace id, before any dialect is read.
// It may hold the same span or record more than once, in any order.
type Raw struct {
	TraceID string
	Spans   []RawSpan
	Records []Record
}

// RawSpan is an OTLP span. Ids are lower-case hex, and a root has no ParentID.
type RawSpan struct {
	SpanID        string
	ParentID      string
	Parent        Place
	Name          string
	Start         time.Time
	End           time.Time
	Failed        bool // the OTLP status is Error
	StatusMessage string
	Attrs         Attrs
	Resource      Attrs
	Scope         string
	Events        []Record
	DroppedAttrs  int
}

// Place is where a span's parent was started, as the span's OTLP flags say, or else its kind.
type Place uint8

// The places of a parent. Older SDKs and most files do not say.
const (
	PlaceUnknown Place = iota
	PlaceLocal         // in the span's own process
	PlaceRemote        // in another
)

// PlaceByKind reads the name of a span's kind, in any tool's spelling. A server's or a consumer's span
// answers another process, and the other kinds say nothing.
func PlaceByKind(kind string) Place {
	if kind = strings.ToLower(kind); strings.HasSuffix(kind, "server") || strings.HasSuffix(kind, "consumer") {
		return PlaceRemote
	}
	return PlaceUnknown
}

// ScopeSummary is the Scope of a span that is no step of a run, but holds what another tool's export says
// of the whole trace. It is folded into the trace's root, or else stands in for one.
const ScopeSummary = "tracegrade.summary"

// Record is a log record or a span event: instrumentations send the same event in either carrier.
type Record struct {
	SpanID string
	Time   time.Time
	Name   string // the event name, from the field or else the event.name attribute
	Body   string
	Attrs  Attrs
}

// Attr is an attribute as text, the way a Collector's table holds it: strings as they are,
// numbers and booleans in their usual spelling, arrays and maps as JSON.
type Attr struct {
	Key   string
	Value string
}

// Attrs keeps attributes in the order they were sent.
type Attrs []Attr

// Get returns the first non-empty value among keys, tried in order.
func (as Attrs) Get(keys ...string) string {
	for _, key := range keys {
		for _, a := range as {
			if a.Key == key && a.Value != "" {
				return a.Value
			}
		}
	}
	return ""
}

// Fragment is the part of one OTLP request that belongs to one trace. It is the unit of storage
// on arrival, so that ingest never has to decode attributes.
type Fragment struct {
	TraceID string
	Logs    bool   // Payload is an OTLP logs request rather than a traces request
	Root    bool   // it holds a span with no parent, or an EventComplete record
	Count   int    // spans or records in Payload
	Payload []byte // OTLP protobuf
}

// Names of the log records that tracegrade itself reads and writes.
const (
	// EventEvaluation carries a score from another tool, or a user's feedback.
	EventEvaluation = "gen_ai.evaluation.result"
	// EventComplete says that no root span will come, so the trace need not wait for one.
	EventComplete = "tracegrade.complete"
	// AttrFeedbackSource on an EventEvaluation is "user" for feedback sent through the API.
	AttrFeedbackSource = "tracegrade.feedback.source"
	// AttrFeedbackID on an EventEvaluation names a score that may be sent again with another value. Of those
	// with one id the latest counts, by its time and then by AttrFeedbackSent.
	AttrFeedbackID   = "tracegrade.feedback.id"
	AttrFeedbackSent = "tracegrade.feedback.sent"
	// AttrScorerVersion marks an EventEvaluation that tracegrade exported. It is never read back.
	AttrScorerVersion = "tracegrade.scorer.version"
)

// JudgeMarker opens the system prompt of every judge call. A gateway may trace those calls to the
// same place; a trace whose system prompt starts with the marker is never scored.
const JudgeMarker = "You are a tracegrade judge."
