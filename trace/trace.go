// Package trace is the domain: what arrived (Raw), the run it describes (Trace) and what scorers
// made of it (Score). It does no I/O. JSON field names are also the names in CEL and SQL.
package trace

import "time"

// Trace is one run of an application, in the same shape whichever library recorded it.
// A nil number or an empty string means that the fact is absent, not that it is zero.
type Trace struct {
	TraceID string `json:"trace_id"`
	// Revision counts from 1 and rises when late spans or feedback change the trace.
	Revision int `json:"revision,omitzero"`
	// Arrived is when the last part of this revision reached the store, by the store's clock.
	Arrived time.Time `json:"arrived,omitzero"`

	Name        string    `json:"name"`
	SessionID   string    `json:"session_id"`
	UserID      string    `json:"user_id"`
	Service     string    `json:"service"`
	Agent       string    `json:"agent"`
	Environment string    `json:"environment"`
	Version     string    `json:"version"`
	Model       string    `json:"model"`
	Tags        []string  `json:"tags"`
	Start       time.Time `json:"start"`

	Input     string     `json:"input"`
	Output    string     `json:"output"`
	System    string     `json:"system"`
	Reasoning string     `json:"reasoning"`
	Messages  []Message  `json:"messages"` // the conversation once, with repeated history folded
	Tools     []Tool     `json:"tools"`
	ToolCalls []ToolCall `json:"tool_calls"`
	Documents []Document `json:"documents"`

	// History is set by the gate: so many messages were given to the candidate, and the rest are its own.
	// EarlierCalls are the calls made in them, which ToolCalls leaves out.
	History      int        `json:"history,omitzero"`
	EarlierCalls []ToolCall `json:"-"`

	ModelCalls      int      `json:"model_calls"`
	InputTokens     *int64   `json:"input_tokens"`  // includes cache reads
	OutputTokens    *int64   `json:"output_tokens"` // includes reasoning
	CacheReadTokens *int64   `json:"cache_read_tokens"`
	ReasoningTokens *int64   `json:"reasoning_tokens"`
	TokensEstimated bool     `json:"tokens_estimated"`
	CostUSD         *float64 `json:"cost_usd"`
	FinishReason    string   `json:"finish_reason"` // of the last model call: stop, length, tool_calls, content_filter, error

	DurationMS   float64  `json:"duration_ms"`
	ModelMS      float64  `json:"model_ms"`
	ToolMS       float64  `json:"tool_ms"`
	WaitMS       float64  `json:"wait_ms"` // in neither a model nor a tool
	FirstChunkMS *float64 `json:"first_chunk_ms"`

	ToolErrors       int    `json:"tool_errors"`
	RepeatedCalls    int    `json:"repeated_calls"`    // calls with the name and arguments of an earlier one
	InvalidArguments int    `json:"invalid_arguments"` // calls that break their tool's JSON Schema
	ToolSwitches     int    `json:"tool_switches"`     // an empty result followed by a different tool
	Error            bool   `json:"error"`             // the root failed
	ErrorMessage     string `json:"error_message"`
	TimedOut         bool   `json:"timed_out"`
	FirstFailedSpan  string `json:"first_failed_span"`

	Partial   bool     `json:"partial"`             // no root arrived
	Flags     []string `json:"flags"`               // limits reached and content that could not be read
	JudgeCall bool     `json:"judge_call,omitzero"` // see JudgeMarker

	Feedback   []Feedback        `json:"feedback"`
	Attributes map[string]string `json:"attributes"` // the resource's and the root's, without message content
	Spans      []Span            `json:"spans"`      // parents before children, siblings by start
}

// Ref locates one stored revision of a trace.
type Ref struct {
	TraceID string    `json:"trace_id"`
	Arrived time.Time `json:"arrived"`
}

// Key returns the Ref in the one form that equal refs share, for use in maps.
func (r Ref) Key() Ref { return Ref{TraceID: r.TraceID, Arrived: r.Arrived.UTC()} }

// Ref returns where this revision is stored.
func (t *Trace) Ref() Ref { return Ref{TraceID: t.TraceID, Arrived: t.Arrived} }

// Roles of a Message.
const (
	RoleSystem    = "system"
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleTool      = "tool"
)

// Message is one turn of the conversation.
type Message struct {
	Role       string        `json:"role"`
	Content    string        `json:"content"`
	Reasoning  string        `json:"reasoning,omitempty"`
	ToolCalls  []ToolRequest `json:"tool_calls,omitempty"`
	ToolCallID string        `json:"tool_call_id,omitempty"` // on a tool's result
	Name       string        `json:"name,omitempty"`         // the tool that gave the result
	SpanID     string        `json:"span_id,omitempty"`      // the span that produced the message, where one did
	Agent      string        `json:"agent,omitempty"`        // set where the message belongs to another agent than the main one
}

// ToolRequest is a model asking for a tool. Arguments is JSON text, or the raw text where it was not JSON.
type ToolRequest struct {
	ID        string `json:"id,omitempty"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Tool is a tool that was offered to the model. Parameters is a JSON Schema as text.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Parameters  string `json:"parameters,omitempty"`
}

// ToolCall is one use of a tool, from its span or, where it has none, from the conversation.
type ToolCall struct {
	ID           string `json:"id,omitempty"`
	Name         string `json:"name"`
	Arguments    string `json:"arguments"`
	Result       string `json:"result"`
	Error        bool   `json:"error"`
	ErrorMessage string `json:"error_message,omitempty"`
	Invalid      string `json:"invalid,omitempty"` // how Arguments breaks the tool's schema
	Repeated     bool   `json:"repeated,omitzero"`
	Unknown      bool   `json:"unknown,omitzero"` // neither a span nor a result says how the call ended
	SpanID       string `json:"span_id,omitempty"`
}

// Document is one retrieved passage.
type Document struct {
	ID      string   `json:"id,omitempty"`
	Content string   `json:"content"`
	Score   *float64 `json:"score,omitempty"`
	SpanID  string   `json:"span_id,omitempty"`
}

// Kinds of a Span.
const (
	KindAgent     = "agent"
	KindModel     = "model"
	KindTool      = "tool"
	KindRetrieval = "retrieval"
	KindEmbedding = "embedding"
	KindOther     = "other"
)

// Span is one step of a run. A model call's Input is only what was new since the call before.
type Span struct {
	SpanID       string            `json:"span_id"`
	ParentID     string            `json:"parent_id,omitempty"`
	Depth        int               `json:"depth"`
	Name         string            `json:"name"`
	Kind         string            `json:"kind"`
	Start        time.Time         `json:"start"`
	DurationMS   float64           `json:"duration_ms"`
	Error        bool              `json:"error"`
	ErrorMessage string            `json:"error_message,omitempty"`
	Model        string            `json:"model,omitempty"`
	Tool         string            `json:"tool,omitempty"`
	Input        string            `json:"input,omitempty"`
	Output       string            `json:"output,omitempty"`
	InputTokens  *int64            `json:"input_tokens,omitempty"`
	OutputTokens *int64            `json:"output_tokens,omitempty"`
	CostUSD      *float64          `json:"cost_usd,omitempty"`
	Attributes   map[string]string `json:"attributes,omitempty"` // those that no field above was read from
}

// Names of the feedback that users give. Other tools' evaluations keep their own names.
const (
	FeedbackThumbs = "thumbs" // 1 is up, 0 is down
	FeedbackRating = "rating" // scaled to 0..1
	FeedbackAbort  = "abort"  // 1: the user gave up
)

// IsBadFeedback reports whether a value counts against a run: the user gave up, or the value is below
// the middle of its scale.
func IsBadFeedback(name string, value float64) bool {
	return (name == FeedbackAbort && value > 0) || (name != FeedbackAbort && value < 0.5)
}

// BadFeedbackSQL is IsBadFeedback over `name` and `value`, for queries that count runs in the store.
const BadFeedbackSQL = `((name = '` + FeedbackAbort + `' AND value > 0) OR (name != '` + FeedbackAbort + `' AND value < 0.5))`

// Feedback is a user's reaction to a run, or another tool's evaluation of it.
type Feedback struct {
	Name    string    `json:"name"`
	Value   *float64  `json:"value"`
	Label   string    `json:"label,omitempty"`
	Comment string    `json:"comment,omitempty"`
	Source  string    `json:"source"` // "user" or "evaluator"
	SpanID  string    `json:"span_id,omitempty"`
	Time    time.Time `json:"time"`
}

// FeedbackValues returns the latest value under each feedback name.
func (t *Trace) FeedbackValues() map[string]float64 {
	values := make(map[string]float64, len(t.Feedback))
	for _, f := range t.Feedback { // oldest first
		if f.Value != nil {
			values[f.Name] = *f.Value
		}
	}
	return values
}
