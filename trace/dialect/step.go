// Package dialect reads what instrumentation libraries write on a span into one form, a Step.
//
// Libraries mix their conventions, so no span is assigned to a dialect. Each dialect's file lists
// the attributes that can hold a field, and a field takes the best one that the span has.
package dialect

import (
	"cmp"
	"slices"

	"github.com/tracegrade/tracegrade/trace"
)

// Step is what one span says. Whatever it does not say is left at its zero value.
type Step struct {
	Run
	Kind  string // a trace.Kind
	Model string
	// IsCheck marks a guardrail or an evaluator: what models say beneath it is about the run, not to the user.
	IsCheck bool
	// IsGraphNode marks a node of a LangGraph graph. The graph, its parent, is the agent.
	IsGraphNode bool

	// Input and Output are a tool's arguments and result, a retriever's query, or the request and
	// answer of an agent as plain text. A model call has Prompt and Reply instead.
	Input, Output string
	// MayResume says that Input was under the key "resume": the answer to a pause, or else someone's CV.
	MayResume bool
	// Structured is the JSON that an agent's Output was taken from.
	Structured string

	System string    // instructions that were given apart from the Prompt
	Prompt []Message // shares memory with other steps' prompts, and must not be changed
	Reply  []Message
	// Unordered says that the Prompt came as separate events, which a pipeline may have shuffled.
	Unordered bool
	// Cut is the raw text of a prompt that was not whole JSON.
	Cut string

	FinishReason string
	ResponseID   string
	Usage        Usage
	CostUSD      *float64 // as the library reported it
	FirstChunkMS *float64

	Tool       string
	ToolCallID string
	Documents  []trace.Document

	Paused       bool // it stopped to wait for a person, which is no failure
	Failed       bool
	ErrorType    string
	ErrorMessage string

	Flags []string
	// Attributes are those that no field was read from.
	Attributes map[string]string
}

// Run is what a span says about the whole run.
type Run struct {
	Name, Agent, SessionID, UserID, Service, Environment, Version string
	Tags                                                          []string
	// Request and Answer were declared as the input and output of the run rather than of the span.
	Request, Answer string
}

// Fill takes from other whatever r lacks, and adds its tags.
func (r *Run) Fill(other Run) {
	r.Name = cmp.Or(r.Name, other.Name)
	r.Agent = cmp.Or(r.Agent, other.Agent)
	r.SessionID = cmp.Or(r.SessionID, other.SessionID)
	r.UserID = cmp.Or(r.UserID, other.UserID)
	r.Service = cmp.Or(r.Service, other.Service)
	r.Environment = cmp.Or(r.Environment, other.Environment)
	r.Version = cmp.Or(r.Version, other.Version)
	r.Request = cmp.Or(r.Request, other.Request)
	r.Answer = cmp.Or(r.Answer, other.Answer)
	r.Tags = append(r.Tags, other.Tags...)
}

// Message is one turn as a library wrote it.
type Message struct {
	trace.Message
	Failed bool // a tool's result that is marked as an error
	Paused bool // it asks for a call that a person has to approve
}

// Blank reports whether the message has nothing in it but its role.
func (m *Message) Blank() bool {
	return m.Content == "" && m.Reasoning == "" && len(m.ToolCalls) == 0 && m.ToolCallID == ""
}

// HasContent reports whether any of the messages has something in it.
func HasContent(messages []Message) bool {
	return slices.ContainsFunc(messages, func(m Message) bool { return !m.Blank() })
}

// LastText returns the text of the last message in which role said something.
func LastText(messages []Message, role string) string {
	for i := len(messages) - 1; i >= 0; i-- {
		if m := &messages[i]; m.Role == role && m.Content != "" {
			return m.Content
		}
	}
	return ""
}

// Limits on what is read of a span.
const (
	// MaxAttribute is the size in bytes at which an attribute is cut.
	MaxAttribute = 16 << 20
	// maxNesting bounds the wrappers that are opened on the way to a message or a text.
	maxNesting = 8
)

// Flags of a Step.
const (
	FlagAttributeTooLarge = "attribute_too_large"
	FlagAttributesDropped = "attributes_dropped"
	FlagPaused            = "paused"
	FlagTruncatedJSON     = "truncated_json"
)
