package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/tracegrade/tracegrade/trace"
)

const (
	agentName = "travel-agent"
	modelName = "gpt-5-mini"
)

// Request is one turn of a user's conversation with the agent.
type Request struct {
	Text    string
	History []trace.Message // only the user's and the assistant's words are used
	Session string
	User    string
	// At is when the turn starts. The run does not wait: its spans are given the times that it would have taken.
	At time.Time
}

// Reply is what came of a Request.
type Reply struct {
	Text    string // empty if the run failed
	TraceID string
	At      time.Time
}

// run records one turn in OpenTelemetry's GenAI conventions.
type run struct {
	ctx      context.Context // holds the root span
	tracer   oteltrace.Tracer
	request  string
	dice     *rand.Rand // seeded by the request, so that its answer is always the same
	now      time.Time
	messages []object
	cached   int // tokens of the prompt that the call before has put in the provider's cache
	reply    string
}

// Answer handles a request, under the span in ctx if there is one.
func (a Agent) Answer(ctx context.Context, tracer oteltrace.Tracer, req Request) Reply {
	seed := fnv.New64a()
	seed.Write([]byte(req.Text))
	r := &run{tracer: tracer, request: req.Text, dice: rand.New(rand.NewPCG(seed.Sum64(), 0)), now: req.At}
	for _, m := range req.History {
		if m.Content != "" && (m.Role == trace.RoleUser || m.Role == trace.RoleAssistant) {
			r.messages = append(r.messages, message(m.Role, textPart(m.Content)))
		}
	}
	asked := message(trace.RoleUser, textPart(req.Text))
	r.messages = append(r.messages, asked)

	var root oteltrace.Span
	r.ctx, root = tracer.Start(ctx, "invoke_agent "+agentName, oteltrace.WithTimestamp(r.now), oteltrace.WithAttributes(
		attribute.String("gen_ai.operation.name", "invoke_agent"),
		attribute.String("gen_ai.agent.name", agentName),
		attribute.String("gen_ai.conversation.id", req.Session),
		attribute.String("user.id", req.User),
		jsonAttribute("gen_ai.input.messages", []object{asked}),
	))
	a.act(r)
	if r.reply != "" {
		root.SetAttributes(jsonAttribute("gen_ai.output.messages", []object{message(trace.RoleAssistant, textPart(r.reply))}))
	}
	root.End(oteltrace.WithTimestamp(r.spend(2, 10)))
	return Reply{Text: r.reply, TraceID: root.SpanContext().TraceID().String(), At: r.now}
}

// spend moves the run's clock on by between low and high milliseconds.
func (r *run) spend(low, high int) time.Time {
	r.now = r.now.Add(time.Duration(low+rand.IntN(high-low)) * time.Millisecond)
	return r.now
}

// step records a span that takes between low and high milliseconds, and fails if failure says how.
func (r *run) step(operation, subject string, low, high int, failure string, attrs ...attribute.KeyValue) {
	_, span := r.tracer.Start(r.ctx, operation+" "+subject, oteltrace.WithTimestamp(r.spend(1, 12)),
		oteltrace.WithAttributes(append(attrs, attribute.String("gen_ai.operation.name", operation))...))
	if failure != "" {
		span.SetStatus(codes.Error, failure)
	}
	span.End(oteltrace.WithTimestamp(r.spend(low, high)))
}

func (r *run) prompt() []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("gen_ai.provider.name", "openai"),
		attribute.String("gen_ai.request.model", modelName),
		jsonAttribute("gen_ai.system_instructions", []object{textPart(instructions)}),
		jsonAttribute("gen_ai.tool.definitions", tools),
		jsonAttribute("gen_ai.input.messages", r.messages),
	}
}

// chat records a model call that replies with parts.
func (r *run) chat(finish string, parts ...object) {
	reply := message(trace.RoleAssistant, parts...)
	prompt := r.prompt()
	input := 0
	for _, a := range prompt {
		input += len(a.Value.AsString()) / 4
	}
	output := jsonAttribute("gen_ai.output.messages", []object{reply})
	r.step("chat", modelName, 450, 1500, "", append(prompt, output,
		attribute.StringSlice("gen_ai.response.finish_reasons", []string{finish}),
		attribute.Float64("gen_ai.response.time_to_first_chunk", float64(180+rand.IntN(250))/1000),
		attribute.Int("gen_ai.usage.input_tokens", input),
		attribute.Int("gen_ai.usage.cache_read.input_tokens", r.cached),
		attribute.Int("gen_ai.usage.output_tokens", len(output.Value.AsString())/4),
	)...)
	r.messages, r.cached = append(r.messages, reply), input/128*128
}

// call has the model ask for a tool, which gives result.
func (r *run) call(thought, tool string, arguments, result object) {
	id, attrs := r.ask(thought, tool, arguments)
	r.step("execute_tool", tool, 60, 500, "", append(attrs, jsonAttribute("gen_ai.tool.call.result", result))...)
	r.tell(id, result)
}

// fail has the model ask for a tool, which fails. The error is handed to the model and goes no further.
func (r *run) fail(thought, tool string, arguments object, failure string) {
	id, attrs := r.ask(thought, tool, arguments)
	r.step("execute_tool", tool, 2000, 2100, failure, attrs...)
	r.tell(id, object{"error": failure})
}

func (r *run) ask(thought, tool string, arguments object) (id string, toolAttrs []attribute.KeyValue) {
	id = fmt.Sprintf("call_%06x", r.dice.IntN(1<<24))
	r.chat("tool_call", object{"type": "reasoning", "content": thought},
		object{"type": "tool_call", "id": id, "name": tool, "arguments": arguments})
	return id, []attribute.KeyValue{
		attribute.String("gen_ai.tool.name", tool),
		attribute.String("gen_ai.tool.call.id", id),
		jsonAttribute("gen_ai.tool.call.arguments", arguments),
	}
}

func (r *run) tell(id string, result object) {
	r.messages = append(r.messages, message(trace.RoleTool, object{"type": "tool_call_response", "id": id, "response": result}))
}

func (r *run) retrievePolicy() {
	r.step("retrieval", "travel-policy", 25, 90, "",
		attribute.String("gen_ai.retrieval.query.text", r.request), jsonAttribute("gen_ai.retrieval.documents", policy))
}

// answer has the model end the turn, in the language of the request.
func (r *run) answer(english, chinese string) {
	if r.reply = english; r.inChinese() {
		r.reply = chinese
	}
	r.chat("stop", textPart(r.reply))
}

// timeOut ends the turn with the one kind of failure that shows in its status.
func (r *run) timeOut() {
	const failure = "the model timed out after 30s"
	r.step("chat", modelName, 30000, 30050, failure, r.prompt()...)
	oteltrace.SpanFromContext(r.ctx).SetStatus(codes.Error, failure)
}

func message(role string, parts ...object) object { return object{"role": role, "parts": parts} }

func textPart(text string) object { return object{"type": "text", "content": text} }

func jsonAttribute(key string, v any) attribute.KeyValue {
	data, _ := json.Marshal(v) // the script has only strings, numbers, lists and objects
	return attribute.String(key, string(data))
}
