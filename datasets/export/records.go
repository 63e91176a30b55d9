package export

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/trace"
)

// metadata is what every format carries about the failure. The failed output goes nowhere else.
type metadata struct {
	CaseID       string          `json:"case_id"`
	TraceID      string          `json:"trace_id"`
	Count        int             `json:"count"`
	Scorers      []string        `json:"scorers"`
	Tags         []string        `json:"tags,omitempty"`
	FailedOutput string          `json:"failed_output"`
	Reasons      []string        `json:"reasons"`
	Expect       datasets.Expect `json:"expect,omitzero"`
}

func metadataOf(c *datasets.Case) metadata {
	m := metadata{CaseID: c.ID, TraceID: c.Source.TraceID, Count: c.Count, Scorers: c.Scorers, Tags: c.Tags, FailedOutput: c.Source.Output, Expect: c.Expect}
	for _, s := range c.Failures() {
		m.Reasons = append(m.Reasons, s.Scorer+": "+cmp.Or(s.Reason, s.Label, "failed"))
	}
	return m
}

func chat(c *datasets.Case) []datasets.ChatMessage { return datasets.Chat(c.Conversation()) }

func hasHistory(c *datasets.Case) bool {
	return slices.ContainsFunc(c.Messages, func(m trace.Message) bool { return m.Role == trace.RoleAssistant })
}

// request is the input of the hosted tools, which take any object.
type request struct {
	Input     string                 `json:"input"`
	Messages  []datasets.ChatMessage `json:"messages"`
	Documents []string               `json:"documents,omitempty"`
}

func requestOf(c *datasets.Case) request { return request{c.Input, chat(c), c.Contexts()} }

func langfuse(w *Writer, c *datasets.Case) []byte {
	type item struct {
		DatasetName    string   `json:"datasetName"`
		ID             string   `json:"id"` // unique across a project
		Input          request  `json:"input"`
		ExpectedOutput string   `json:"expectedOutput,omitempty"`
		Metadata       metadata `json:"metadata"`
		SourceTraceID  string   `json:"sourceTraceId,omitempty"`
	}
	return datasets.Encode(item{w.dataset, w.dataset + "-" + c.ID, requestOf(c), c.Expected, metadataOf(c), c.Source.TraceID})
}

func langsmith(_ *Writer, c *datasets.Case) []byte {
	type outputs struct {
		Output string `json:"output"`
	}
	type example struct {
		Inputs   request  `json:"inputs"`
		Outputs  outputs  `json:"outputs,omitzero"`
		Metadata metadata `json:"metadata"`
	}
	return datasets.Encode(example{requestOf(c), outputs{c.Expected}, metadataOf(c)})
}

func braintrust(_ *Writer, c *datasets.Case) []byte {
	type row struct {
		ID       string   `json:"id"`
		Input    request  `json:"input"`
		Expected string   `json:"expected,omitempty"`
		Metadata metadata `json:"metadata"`
		Tags     []string `json:"tags,omitempty"`
	}
	return datasets.Encode(row{c.ID, requestOf(c), c.Expected, metadataOf(c), c.Tags})
}

func ragas(w *Writer, c *datasets.Case) []byte {
	type sample struct {
		UserInput         string   `json:"user_input"`
		RetrievedContexts []string `json:"retrieved_contexts,omitempty"`
		Reference         string   `json:"reference,omitempty"`
	}
	w.tallyIf(hasHistory(c), "have earlier turns, which a single-turn Ragas sample leaves out")
	return datasets.Encode(sample{c.Input, c.Contexts(), c.Expected})
}

func deepeval(w *Writer, c *datasets.Case) []byte {
	type details struct {
		metadata
		Messages []datasets.ChatMessage `json:"messages"`
	}
	type golden struct {
		Name             string   `json:"name"`
		Input            string   `json:"input"`
		ExpectedOutput   string   `json:"expected_output,omitempty"`
		RetrievalContext []string `json:"retrieval_context,omitempty"`
		Metadata         details  `json:"additional_metadata"`
	}
	body := datasets.Encode(golden{c.ID, c.Input, c.Expected, c.Contexts(), details{metadataOf(c), chat(c)}})
	w.tallyIf(hasHistory(c), "have earlier turns, which are only in additional_metadata.messages")
	// DeepEval opens the file or URL that follows this marker.
	const marker, broken = "[DEEPEVAL:", "[ DEEPEVAL:"
	if bytes.Contains(body, []byte(marker)) {
		body = bytes.ReplaceAll(body, []byte(marker), []byte(broken))
		w.notes[fmt.Sprintf("%q in the text is written as %q, so that DeepEval opens no file", marker, broken)] = true
	}
	return body
}

type inspectMessage struct {
	Role       string        `json:"role"`
	Content    string        `json:"content"`
	ToolCalls  []inspectCall `json:"tool_calls,omitempty"`
	ToolCallID string        `json:"tool_call_id,omitempty"`
	Function   string        `json:"function,omitempty"`
}

type inspectCall struct {
	ID        string         `json:"id"`
	Function  string         `json:"function"`
	Arguments jsontext.Value `json:"arguments"`
}

func inspect(_ *Writer, c *datasets.Case) []byte {
	type sample struct {
		ID       string           `json:"id"`
		Input    []inspectMessage `json:"input"`
		Target   string           `json:"target,omitempty"`
		Metadata metadata         `json:"metadata"`
	}
	s := sample{ID: c.ID, Target: c.Expected, Metadata: metadataOf(c)}
	for _, m := range c.Conversation() {
		s.Input = append(s.Input, inspectMessageOf(m))
	}
	return datasets.Encode(s)
}

func inspectMessageOf(m trace.Message) inspectMessage {
	out := inspectMessage{Role: m.Role, Content: m.Content}
	switch m.Role {
	case trace.RoleSystem, trace.RoleUser:
	case trace.RoleTool:
		out.ToolCallID, out.Function = m.ToolCallID, m.Name
	default: // Inspect knows no other role
		out.Role = trace.RoleAssistant
		for _, call := range m.ToolCalls {
			arguments := jsontext.Value(cmp.Or(strings.TrimSpace(call.Arguments), "{}"))
			if arguments.Kind() != '{' || !arguments.IsValid() {
				arguments = datasets.Encode(map[string]string{"input": call.Arguments})
			}
			out.ToolCalls = append(out.ToolCalls, inspectCall{call.ID, call.Name, arguments})
		}
	}
	return out
}
