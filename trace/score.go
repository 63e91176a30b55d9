package trace

import "time"

// Status says what became of one scorer on one trace.
type Status string

// The sampler writes one of the first three, and a worker replaces Pending with one of the rest.
// Only OK carries a value: the others never count as a failure.
const (
	Filtered  Status = "filtered"  // the scorer's `when` did not match
	Unsampled Status = "unsampled" // eligible, but the draw was above the probability
	Pending   Status = "pending"
	OK        Status = "ok"
	Skipped   Status = "skipped"
	Errored   Status = "error"
)

// IsResult reports whether a scorer has run, as opposed to the sampler having decided.
func (s Status) IsResult() bool { return s == OK || s == Skipped || s == Errored }

// Level is what a scorer looks at.
type Level string

// A span-level scorer gives a score for each chosen span, and gives the trace the worst of them.
// A session-level score is kept with the last trace of the conversation.
const (
	LevelTrace   Level = "trace"
	LevelSpan    Level = "span"
	LevelSession Level = "session"
)

// DrawID returns the id that a trace's draw comes from. A conversation has one draw for all its turns.
func (l Level) DrawID(t *Trace) string {
	if l == LevelSession {
		return t.SessionID
	}
	return t.TraceID
}

// Score is one scorer's decision or result for one target.
type Score struct {
	Scorer  string `json:"scorer"`
	Version string `json:"version"`
	Level   Level  `json:"level"`
	// Target is the scored span, and is empty on the score that stands for the whole trace.
	Target string `json:"target,omitempty"`

	Status Status   `json:"status"`
	Value  *float64 `json:"value"` // 0 to 1
	Passed *bool    `json:"passed"`
	Label  string   `json:"label"`
	Reason string   `json:"reason"`
	SpanID string   `json:"span_id"` // the span to blame
	// Fault is one general sentence on what went wrong. A judge may give it with a failing verdict.
	Fault string `json:"fault,omitempty"`

	// NotApplicable marks a skipped score whose trace has nothing for the scorer to go by. Any other
	// skipped score is a verdict that is missing.
	NotApplicable bool `json:"not_applicable,omitzero"`
	// OutsideRate marks a score that counts in no rate, since the trace arrived before this version of
	// the scorer and met it only by being revised or retried.
	OutsideRate bool `json:"outside_rate,omitzero"`

	Stratum     string  `json:"stratum"`
	Probability float64 `json:"probability"`
	// Signals are the risk signals that the sampler saw. It learns from them once there is a verdict.
	Signals []string `json:"signals,omitempty"`

	Undecided    bool      `json:"-"` // it is pending, and waits for the sampler and not yet for a worker
	Rejudged     bool      `json:"-"` // an earlier revision has had a call already
	Due          time.Time `json:"-"` // when a pending score may be queued; zero for at once
	FirstArrived time.Time `json:"-"` // of the trace's first revision; zero on that revision itself

	Judge    *JudgeCall `json:"judge,omitempty"`
	ScoredAt time.Time  `json:"scored_at,omitzero"`
}

// Answered returns the result that takes this decision's place, with what the sampler recorded.
func (s Score) Answered(result Score) Score {
	result.Stratum, result.Probability = s.Stratum, s.Probability
	result.OutsideRate, result.Rejudged, result.FirstArrived = s.OutsideRate, s.Rejudged, s.FirstArrived
	if result.Target == "" {
		result.Signals = s.Signals
	}
	return result
}

// Failed reports whether the scorer ran and the target did not pass.
func (s *Score) Failed() bool { return s.Passed != nil && !*s.Passed }

// JudgeCall records what a judge's verdict took, summed over its attempts.
type JudgeCall struct {
	Model        string             `json:"model"` // its name under `models`
	InputTokens  int64              `json:"input_tokens"`
	OutputTokens int64              `json:"output_tokens"`
	CostUSD      *float64           `json:"cost_usd"`
	Cached       bool               `json:"cached,omitzero"`
	Truncated    bool               `json:"truncated,omitzero"` // the transcript was cut to fit
	Criteria     map[string]float64 `json:"criteria,omitempty"`
	RawReply     string             `json:"raw_reply,omitempty"` // kept when no verdict could be read
}

// Scored is a trace with its scores.
type Scored struct {
	Trace  *Trace  `json:"trace"`
	Scores []Score `json:"scores"`
}
