// Package datasets turns failing traces into regression cases: which traces are promoted, which
// of them are the same case, which cases a full dataset keeps, and how people's edits apply.
package datasets

import (
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/trace"
)

// Case is one line of a dataset. It holds all that is needed to ask the question again.
type Case struct {
	ID    string `json:"id"`
	Input string `json:"input"`
	// Expected is the answer, and is set only by a person.
	Expected string `json:"expected,omitempty"`
	Expect   Expect `json:"expect,omitzero"`
	// Scorers are what the gate holds the answer to. With none, every scorer that applies is run.
	Scorers []string `json:"scorers"`
	Tags    []string `json:"tags,omitempty"`
	Problem Problem  `json:"problem,omitzero"`
	// Count is the number of distinct traces that the case stands for.
	Count int `json:"count,omitzero"`
	// Messages is the conversation up to and including the user's turn that was answered badly.
	Messages  []trace.Message  `json:"messages"`
	Tools     []trace.Tool     `json:"tools,omitempty"`
	Documents []trace.Document `json:"documents,omitempty"`
	Source    Source           `json:"source,omitzero"`
	// Metadata is for those who write cases by hand. The gate hands it to the candidate as it is.
	Metadata map[string]any `json:"metadata,omitempty"`
}

// Source is the run that failed.
type Source struct {
	TraceID string `json:"trace_id"`
	// Folded names the first few other traces that the case stands for.
	Folded      []string  `json:"folded,omitempty"`
	Start       time.Time `json:"start,omitzero"`
	Service     string    `json:"service,omitempty"`
	Agent       string    `json:"agent,omitempty"`
	Environment string    `json:"environment,omitempty"`
	Version     string    `json:"version,omitempty"`
	Model       string    `json:"model,omitempty"`
	// Output is the answer that failed. It is never the expected one.
	Output     string           `json:"output"`
	Scores     []Score          `json:"scores"`
	BlamedSpan *trace.Span      `json:"blamed_span,omitempty"`
	Feedback   []trace.Feedback `json:"feedback,omitempty"`
	// ToolCalls are those of the whole run. The gate replays tools from their results.
	ToolCalls []trace.ToolCall `json:"tool_calls"`
	Turn      *Turn            `json:"turn,omitempty"`
	// Other holds the keys that someone added by hand, for the candidate.
	Other map[string]any `json:",embed"`
}

// Score is a verdict on the source, without the bookkeeping that differs from run to run.
type Score struct {
	Scorer  string  `json:"scorer"`
	Version string  `json:"version"`
	Value   float64 `json:"value"`
	Passed  bool    `json:"passed"`
	Label   string  `json:"label,omitempty"`
	Reason  string  `json:"reason,omitempty"`
	SpanID  string  `json:"span_id,omitempty"`
}

// Conversation returns the messages, or the input as the only one where the case has none.
func (c *Case) Conversation() []trace.Message {
	if len(c.Messages) > 0 {
		return c.Messages
	}
	return []trace.Message{{Role: trace.RoleUser, Content: c.Input}}
}

// Requests returns the user's turns, of which Input is the last. Cases with one input differ in the others.
func (c *Case) Requests() []string { return requests(c.Conversation()) }

// Contexts returns the text of each document.
func (c *Case) Contexts() []string {
	var texts []string
	for _, d := range c.Documents {
		texts = append(texts, d.Content)
	}
	return texts
}

// Failures returns the source's scores that did not pass.
func (c *Case) Failures() []Score {
	return slices.DeleteFunc(slices.Clone(c.Source.Scores), func(s Score) bool { return s.Passed })
}
