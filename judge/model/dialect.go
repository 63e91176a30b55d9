package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/sashabaranov/go-openai"

	"github.com/tracegrade/tracegrade/internal/config"
)

const (
	outputAuto   = "auto"
	outputSchema = "schema"
	outputTool   = "tool"
	outputJSON   = "json"
	outputText   = "text"
)

// outputModes is the order in which auto tries them.
var outputModes = []string{outputSchema, outputTool, outputJSON, outputText}

// dialect is how a request is put to one server. Servers differ, and say so by refusing a request.
type dialect struct {
	output string
	// completionTokens sends the limit as max_completion_tokens, which OpenAI's reasoning models
	// require and Ollama ignores, and not as max_tokens.
	completionTokens bool
	temperature      *float64
	proven           bool // a call has succeeded with it
}

// isOpenAIReasoning reports whether the client library knows the model as one of OpenAI's reasoning models.
func isOpenAIReasoning(model string) bool {
	return openai.NewReasoningValidator().Validate(openai.ChatCompletionRequest{Model: model, LogProbs: true}) != nil
}

func isReasoning(cfg config.Model) bool {
	return isOpenAIReasoning(cfg.Model) || cfg.ReasoningEffort != ""
}

func firstDialect(cfg config.Model) dialect {
	d := dialect{
		output: cfg.Output, temperature: cfg.Temperature,
		completionTokens: isOpenAIReasoning(cfg.Model) || cfg.BaseURL == openAIURL,
	}
	if d.output == outputAuto {
		d.output = outputModes[0]
	}
	if d.temperature == nil && !isReasoning(cfg) {
		d.temperature = new(0.0)
	}
	return d
}

// checkParameters finds at load what the client library would refuse at every call.
func checkParameters(cfg config.Model) error {
	chat := firstDialect(cfg).build(cfg, request{schema: []byte("{}")})
	if cfg.Temperature != nil && chat.Temperature == 0 {
		chat.Temperature = math.SmallestNonzeroFloat32 // the library takes 0 for none
	}
	err := openai.NewReasoningValidator().Validate(chat)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, openai.ErrReasoningEffortUnsupported):
		return config.Fieldf("reasoning_effort", "%s does not take %q", cfg.Model, cfg.ReasoningEffort)
	case errors.Is(err, openai.ErrReasoningToolsRequireResponses):
		return config.Fieldf("output", "%s cannot call a tool while it reasons; use auto or schema", cfg.Model)
	}
	return config.Fieldf("temperature", "%s is a reasoning model and takes no temperature", cfg.Model)
}

func (d dialect) build(cfg config.Model, req request) openai.ChatCompletionRequest {
	chat := openai.ChatCompletionRequest{
		Model:           cfg.Model,
		ServiceTier:     openai.ServiceTier(cfg.ServiceTier),
		ReasoningEffort: cfg.ReasoningEffort,
		Messages:        chatMessages(req.messages),
		Tools:           chatTools(req.tools),
	}
	if limit := cmp.Or(req.maxOutput, cfg.MaxOutputTokens); d.completionTokens {
		chat.MaxCompletionTokens = limit
	} else {
		chat.MaxTokens = limit //nolint:staticcheck // deprecated at OpenAI only
	}
	if d.temperature != nil {
		chat.Temperature = float32(*d.temperature)
	}
	if req.schema == nil {
		return chat
	}
	schema := json.RawMessage(req.schema)
	switch d.output {
	case outputSchema:
		chat.ResponseFormat = &openai.ChatCompletionResponseFormat{
			Type:       openai.ChatCompletionResponseFormatTypeJSONSchema,
			JSONSchema: &openai.ChatCompletionResponseFormatJSONSchema{Name: req.name, Schema: schema, Strict: true},
		}
	case outputTool:
		chat.Tools = []openai.Tool{{
			Type:     openai.ToolTypeFunction,
			Function: &openai.FunctionDefinition{Name: req.name, Description: "Give your reply.", Parameters: schema},
		}}
		chat.ToolChoice = openai.ToolChoice{Type: openai.ToolTypeFunction, Function: openai.ToolFunction{Name: req.name}}
	case outputJSON:
		chat.ResponseFormat = &openai.ChatCompletionResponseFormat{Type: openai.ChatCompletionResponseFormatTypeJSONObject}
	}
	return chat
}

// avoiding returns a dialect without what the server objected to, if the config leaves that open.
// It cannot go round in circles: the limit's name changes once, and the other steps only take away.
func (d dialect) avoiding(f *Failure, cfg config.Model) (dialect, bool) {
	first := firstDialect(cfg)
	switch {
	case f.kind != rejected:
		return d, false
	case f.mentions("max_completion_tokens") && d.completionTokens == first.completionTokens && !isOpenAIReasoning(cfg.Model):
		d.completionTokens, d.proven = !d.completionTokens, false
		return d, true
	case f.mentions("temperature"):
		if d.temperature == nil || cfg.Temperature != nil {
			return d, false
		}
		d.temperature, d.proven = nil, false
		return d, true
	case d.proven && !f.aboutOutput():
		return d, false
	}
	return d.plainer(cfg)
}

// plainer returns the dialect with the next output mode.
func (d dialect) plainer(cfg config.Model) (dialect, bool) {
	next := slices.Index(outputModes, d.output) + 1
	if cfg.Output != outputAuto || next == len(outputModes) {
		return d, false
	}
	d.output, d.proven = outputModes[next], false
	return d, true
}
