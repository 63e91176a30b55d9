package config

import (
	"fmt"
	"slices"

	"github.com/tracegrade/tracegrade/trace"
)

// Judge is a rubric for a model. With none of Choices, Scale and Criteria it is a yes-or-no question.
type Judge struct {
	Model    string             `yaml:"model"`
	Use      string             `yaml:"use"` // a rubric from the library
	Rubric   string             `yaml:"rubric"`
	Inputs   map[string]string  `yaml:"inputs"` // name to CEL; the default is the transcript
	Choices  map[string]float64 `yaml:"choices"`
	Scale    map[int]string     `yaml:"scale"` // level to its description
	Criteria []Criterion        `yaml:"criteria"`
	Shots    []Shot             `yaml:"shots"`
	Examples []Example          `yaml:"examples"`
}

// Criterion is one of several weighted questions that are asked in one call.
type Criterion struct {
	Name    string             `yaml:"name"`
	Rubric  string             `yaml:"rubric"`
	Weight  *float64           `yaml:"weight"`
	Choices map[string]float64 `yaml:"choices"`
	Scale   map[int]string     `yaml:"scale"`
}

// Shot is a worked example that the judge is shown.
type Shot struct {
	Inputs    map[string]string `yaml:"inputs"`
	Reasoning string            `yaml:"reasoning"`
	Choice    string            `yaml:"choice"`
}

// Trace returns the run that the example describes.
func (e Example) Trace() *trace.Trace {
	t := &trace.Trace{TraceID: "example", Name: e.Name, Input: e.Input, Output: e.Output}
	if e.Input != "" {
		t.Messages = append(t.Messages, trace.Message{Role: trace.RoleUser, Content: e.Input})
	}
	for i, c := range e.ToolCalls {
		call := trace.ToolCall{ID: fmt.Sprint("call_", i+1), Name: c.Name, Arguments: string(c.Arguments), Result: string(c.Result), Error: c.Error}
		call.Repeated = slices.ContainsFunc(e.ToolCalls[:i], func(o ExampleCall) bool { return o.Name == c.Name && o.Arguments == c.Arguments })
		if call.Repeated {
			t.RepeatedCalls++
		}
		if call.Error {
			t.ToolErrors++
		}
		t.ToolCalls = append(t.ToolCalls, call)
		t.Messages = append(t.Messages,
			trace.Message{Role: trace.RoleAssistant, ToolCalls: []trace.ToolRequest{{ID: call.ID, Name: call.Name, Arguments: call.Arguments}}},
			trace.Message{Role: trace.RoleTool, ToolCallID: call.ID, Name: call.Name, Content: call.Result})
	}
	if e.Output != "" {
		t.Messages = append(t.Messages, trace.Message{Role: trace.RoleAssistant, Content: e.Output})
	}
	for _, content := range e.Documents {
		t.Documents = append(t.Documents, trace.Document{Content: content})
	}
	return t
}
