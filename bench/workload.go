package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

const spansPerRequest = 512

// source is the traces that a workload is copied from, one to a request.
type source []ptrace.Traces

// loadSource reads a JSON file of one trace, or gzipped JSON Lines of a trace a line.
func loadSource(path string) (source, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	lines := [][]byte{data}
	if strings.HasSuffix(path, ".gz") {
		unzipped, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		if data, err = io.ReadAll(unzipped); err != nil {
			return nil, err
		}
		lines = bytes.Split(bytes.TrimSpace(data), []byte("\n"))
	}
	s := make(source, len(lines))
	for i, line := range lines {
		if s[i], err = new(ptrace.JSONUnmarshaler).UnmarshalTraces(line); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	return s, nil
}

// workload is requests that are ready to send, so that the sender takes no CPU from what it measures.
type workload struct {
	requests      [][]byte
	traces, spans int
}

// copies makes n traces that differ in ids and wording. Those of another seed differ from them too.
func (s source) copies(n int, seed uint64) workload {
	random := rand.New(rand.NewPCG(seed, 1))
	w := workload{traces: n}
	request, spans := ptrace.NewTraces(), 0
	flush := func() {
		body, _ := new(ptrace.ProtoMarshaler).MarshalTraces(request) // it has no error to give
		w.requests, w.spans = append(w.requests, body), w.spans+spans
		request, spans = ptrace.NewTraces(), 0
	}
	for i := range n {
		copied := ptrace.NewTraces()
		s[i%len(s)].CopyTo(copied)
		newVariation(random).apply(copied)
		if spans > 0 && spans+copied.SpanCount() > spansPerRequest {
			flush()
		}
		spans += copied.SpanCount()
		// An SDK sends its resource once a request.
		for _, resource := range copied.ResourceSpans().All() {
			all := request.ResourceSpans()
			if all.Len() > 0 && all.At(all.Len()-1).Resource().Attributes().Equal(resource.Resource().Attributes()) {
				resource.ScopeSpans().MoveAndAppendTo(all.At(all.Len() - 1).ScopeSpans())
			} else {
				resource.MoveTo(all.AppendEmpty())
			}
		}
	}
	flush()
	return w
}

// variation turns a trace into another of the same shape. It is the same throughout the trace, so
// that the history in each model call still repeats the call before.
type variation struct {
	traceID  pcommon.TraceID
	spanMask uint64
	letters  []int
	hanMask  byte
}

func newVariation(random *rand.Rand) variation {
	v := variation{spanMask: random.Uint64(), letters: random.Perm(26), hanMask: byte(random.UintN(64))}
	binary.BigEndian.PutUint64(v.traceID[:], random.Uint64())
	binary.BigEndian.PutUint64(v.traceID[8:], random.Uint64())
	return v
}

func (v variation) apply(traces ptrace.Traces) {
	var shift pcommon.Timestamp // to the present
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				if shift == 0 {
					shift = pcommon.NewTimestampFromTime(time.Now()) - span.StartTimestamp()
				}
				span.SetStartTimestamp(span.StartTimestamp() + shift)
				span.SetEndTimestamp(span.EndTimestamp() + shift)
				span.SetTraceID(v.traceID)
				span.SetSpanID(v.spanID(span.SpanID()))
				span.SetParentSpanID(v.spanID(span.ParentSpanID()))
				span.Status().SetMessage(v.reword(span.Status().Message()))
				v.attributes(span.Attributes())
				for _, event := range span.Events().All() {
					event.SetTimestamp(event.Timestamp() + shift)
					v.attributes(event.Attributes())
				}
			}
		}
	}
}

func (v variation) spanID(id pcommon.SpanID) pcommon.SpanID {
	if !id.IsEmpty() {
		binary.BigEndian.PutUint64(id[:], binary.BigEndian.Uint64(id[:])^v.spanMask)
	}
	return id
}

// attributes leaves tool definitions alone, since every run of a real agent has the same ones.
func (v variation) attributes(attrs pcommon.Map) {
	for key, value := range attrs.All() {
		switch {
		case value.Type() != pcommon.ValueTypeStr || key == "gen_ai.tool.definitions":
		case strings.HasSuffix(key, "Id"), key == "gen_ai.conversation.id", key == "gen_ai.response.id", key == "session.id", key == "user.id":
			value.SetStr(fmt.Sprintf("%s-%x", value.Str(), v.traceID[:4]))
		default:
			value.SetStr(v.reword(value.Str()))
		}
	}
}

// reword swaps the letters of each word that follows a space, and every Chinese character. That is
// prose and never JSON's own syntax, apart from its three literals.
func (v variation) reword(text string) string {
	out := []byte(text)
	for i := 0; i < len(out); i++ {
		switch c := out[i]; {
		case 0xe5 <= c && c <= 0xe8 && i+2 < len(out):
			out[i+2] ^= v.hanMask
		case c == ' ':
			end := i + 1
			for end < len(out) && 'a' <= out[end] && out[end] <= 'z' {
				end++
			}
			if word := text[i+1 : end]; word != "true" && word != "false" && word != "null" {
				for j := i + 1; j < end; j++ {
					out[j] = byte('a' + v.letters[out[j]-'a'])
				}
			}
			i = end - 1
		}
	}
	return string(out)
}
