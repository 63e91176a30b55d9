package store

import (
	"bytes"
	"errors"
	"sync"

	"github.com/tracegrade/tracegrade/internal/jsonwrite"
	"github.com/tracegrade/tracegrade/trace"
)

var bodyWriters = sync.Pool{New: func() any { return new(jsonwrite.Writer) }}

// maxPooledBody keeps the buffer of a rare huge trace from staying in memory.
const maxPooledBody = 1 << 20

// encodeBody returns the bytes that json.Marshal gives in bodyFormat, in a fraction of the time.
// A test holds the two together, so a field that is added to a trace cannot be missed here.
func encodeBody(t *trace.Trace) ([]byte, error) {
	w := bodyWriters.Get().(*jsonwrite.Writer)
	w.Reset()
	jsonwrite.Object(w, t, writeTrace)
	body, ok := w.Bytes()
	if len(body) <= maxPooledBody {
		body = bytes.Clone(body)
		bodyWriters.Put(w)
	}
	if !ok {
		return nil, errors.New("it holds a number or a time that JSON cannot")
	}
	return body, nil
}

func writeTrace(w *jsonwrite.Writer, t *trace.Trace) {
	w.Key("trace_id").Text(t.TraceID)
	if t.Revision != 0 {
		w.Key("revision").Int(t.Revision)
	}
	if !t.Arrived.IsZero() {
		w.Key("arrived").Time(t.Arrived)
	}
	w.Key("name").Text(t.Name)
	w.Key("session_id").Text(t.SessionID)
	w.Key("user_id").Text(t.UserID)
	w.Key("service").Text(t.Service)
	w.Key("agent").Text(t.Agent)
	w.Key("environment").Text(t.Environment)
	w.Key("version").Text(t.Version)
	w.Key("model").Text(t.Model)
	w.Key("tags").Texts(t.Tags)
	w.Key("start").Time(t.Start)

	w.Key("input").Text(t.Input)
	w.Key("output").Text(t.Output)
	w.Key("system").Text(t.System)
	w.Key("reasoning").Text(t.Reasoning)
	jsonwrite.Objects(w.Key("messages"), t.Messages, writeMessage)
	jsonwrite.Objects(w.Key("tools"), t.Tools, writeTool)
	jsonwrite.Objects(w.Key("tool_calls"), t.ToolCalls, writeToolCall)
	jsonwrite.Objects(w.Key("documents"), t.Documents, writeDocument)
	if t.History != 0 {
		w.Key("history").Int(t.History)
	}

	w.Key("model_calls").Int(t.ModelCalls)
	w.Key("input_tokens").IntOrNull(t.InputTokens)
	w.Key("output_tokens").IntOrNull(t.OutputTokens)
	w.Key("cache_read_tokens").IntOrNull(t.CacheReadTokens)
	w.Key("reasoning_tokens").IntOrNull(t.ReasoningTokens)
	w.Key("tokens_estimated").Bool(t.TokensEstimated)
	w.Key("cost_usd").FloatOrNull(t.CostUSD)
	w.Key("finish_reason").Text(t.FinishReason)

	w.Key("duration_ms").Float(t.DurationMS)
	w.Key("model_ms").Float(t.ModelMS)
	w.Key("tool_ms").Float(t.ToolMS)
	w.Key("wait_ms").Float(t.WaitMS)
	w.Key("first_chunk_ms").FloatOrNull(t.FirstChunkMS)

	w.Key("tool_errors").Int(t.ToolErrors)
	w.Key("repeated_calls").Int(t.RepeatedCalls)
	w.Key("invalid_arguments").Int(t.InvalidArguments)
	w.Key("tool_switches").Int(t.ToolSwitches)
	w.Key("error").Bool(t.Error)
	w.Key("error_message").Text(t.ErrorMessage)
	w.Key("timed_out").Bool(t.TimedOut)
	w.Key("first_failed_span").Text(t.FirstFailedSpan)

	w.Key("partial").Bool(t.Partial)
	w.Key("flags").Texts(t.Flags)
	w.IfTrue("judge_call", t.JudgeCall)
	jsonwrite.Objects(w.Key("feedback"), t.Feedback, writeFeedback)
	w.Key("attributes").Map(t.Attributes)
	jsonwrite.Objects(w.Key("spans"), t.Spans, writeSpan)
}

func writeMessage(w *jsonwrite.Writer, m *trace.Message) {
	w.Key("role").Text(m.Role)
	w.Key("content").Text(m.Content)
	w.IfText("reasoning", m.Reasoning)
	if len(m.ToolCalls) > 0 {
		jsonwrite.Objects(w.Key("tool_calls"), m.ToolCalls, writeToolRequest)
	}
	w.IfText("tool_call_id", m.ToolCallID)
	w.IfText("name", m.Name)
	w.IfText("span_id", m.SpanID)
	w.IfText("agent", m.Agent)
}

func writeToolRequest(w *jsonwrite.Writer, r *trace.ToolRequest) {
	w.IfText("id", r.ID)
	w.Key("name").Text(r.Name)
	w.Key("arguments").Text(r.Arguments)
}

func writeTool(w *jsonwrite.Writer, t *trace.Tool) {
	w.Key("name").Text(t.Name)
	w.IfText("description", t.Description)
	w.IfText("parameters", t.Parameters)
}

func writeToolCall(w *jsonwrite.Writer, c *trace.ToolCall) {
	w.IfText("id", c.ID)
	w.Key("name").Text(c.Name)
	w.Key("arguments").Text(c.Arguments)
	w.Key("result").Text(c.Result)
	w.Key("error").Bool(c.Error)
	w.IfText("error_message", c.ErrorMessage)
	w.IfText("invalid", c.Invalid)
	w.IfTrue("repeated", c.Repeated)
	w.IfTrue("unknown", c.Unknown)
	w.IfText("span_id", c.SpanID)
}

func writeDocument(w *jsonwrite.Writer, d *trace.Document) {
	w.IfText("id", d.ID)
	w.Key("content").Text(d.Content)
	if d.Score != nil {
		w.Key("score").Float(*d.Score)
	}
	w.IfText("span_id", d.SpanID)
}

func writeFeedback(w *jsonwrite.Writer, f *trace.Feedback) {
	w.Key("name").Text(f.Name)
	w.Key("value").FloatOrNull(f.Value)
	w.IfText("label", f.Label)
	w.IfText("comment", f.Comment)
	w.Key("source").Text(f.Source)
	w.IfText("span_id", f.SpanID)
	w.Key("time").Time(f.Time)
}

func writeSpan(w *jsonwrite.Writer, s *trace.Span) {
	w.Key("span_id").Text(s.SpanID)
	w.IfText("parent_id", s.ParentID)
	w.Key("depth").Int(s.Depth)
	w.Key("name").Text(s.Name)
	w.Key("kind").Text(s.Kind)
	w.Key("start").Time(s.Start)
	w.Key("duration_ms").Float(s.DurationMS)
	w.Key("error").Bool(s.Error)
	w.IfText("error_message", s.ErrorMessage)
	w.IfText("model", s.Model)
	w.IfText("tool", s.Tool)
	w.IfText("input", s.Input)
	w.IfText("output", s.Output)
	if s.InputTokens != nil {
		w.Key("input_tokens").IntOrNull(s.InputTokens)
	}
	if s.OutputTokens != nil {
		w.Key("output_tokens").IntOrNull(s.OutputTokens)
	}
	if s.CostUSD != nil {
		w.Key("cost_usd").Float(*s.CostUSD)
	}
	if len(s.Attributes) > 0 {
		w.Key("attributes").Map(s.Attributes)
	}
}
