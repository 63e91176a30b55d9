package dialect

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tracegrade/tracegrade/trace"
)

// field is a fact that an attribute can hold.
type field uint8

const (
	// Up to fSpareContent, these are text that people, models and tools wrote.
	fPrompt field = iota
	fReply
	fReplyText
	fReplyCalls
	fReasoning
	fSystem
	fInput
	fOutput
	fRequest
	fAnswer
	fArguments
	fResult
	fDocuments
	fTools
	fSpareContent // content that is also to be had elsewhere, or is of no use

	fKind
	fModel
	fFinishReason
	fResponseID
	fInputTokens
	fOutputTokens
	fCacheReadTokens
	fCacheWriteTokens
	fReasoningTokens
	fTotalTokens
	fUsage // a JSON object of counts
	fCost
	fInputCost
	fOutputCost
	fFirstChunkSeconds
	fFirstChunkMS
	fTool
	fToolCallID
	fEntity    // the name of the agent or tool that the span is
	fGraphNode // the node of a LangGraph graph that the span is, or is part of
	fAgent

	// From here on, these say nothing of whether a span belongs to an AI run.
	fErrorType
	fName
	fSession
	fUser
	fService
	fEnvironment
	fVersion
	fTags
	fIgnored // read by a dialect's refine, or of no use
	fieldCount
)

// dialect is one family of libraries' way of writing a span.
type dialect struct {
	// prefixes start the attributes that only this family writes.
	prefixes []string
	// keys lists the attributes that hold each field, best first.
	keys map[field][]string
	// kinds gives the trace.Kind for the values of the fKind attributes, in lower case.
	kinds map[string]string
	// lists are the prefixes of attributes that spell out a list: prefix, index, dot, member.
	lists map[string]field
	// refine mends a span's fields before they are read, if the span has one of the dialect's keys.
	refine func(*span)
}

// dialects are in order of preference: what an application sets on purpose comes first.
func dialects() []dialect {
	return []dialect{
		langfuse(), langSmith(), vercel(), otel(), openInference(), openLLMetry(),
		adk(), mlflow(), genkit(), liveKit(), pydantic(), sentry(),
	}
}

// overridable are the fields that users can point at their own attributes.
var overridable = map[string]field{
	"input": fRequest, "output": fAnswer, "system": fSystem, "reasoning": fReasoning,
	"messages": fPrompt, "reply": fReply, "tools": fTools, "documents": fDocuments,
	"name": fName, "agent": fAgent, "session_id": fSession, "user_id": fUser, "tags": fTags,
	"service": fService, "environment": fEnvironment, "version": fVersion,
	"kind": fKind, "model": fModel, "finish_reason": fFinishReason, "cost_usd": fCost,
	"input_tokens": fInputTokens, "output_tokens": fOutputTokens,
	"cache_read_tokens": fCacheReadTokens, "reasoning_tokens": fReasoningTokens,
	"tool_name": fTool, "tool_call_id": fToolCallID, "tool_arguments": fArguments, "tool_result": fResult,
}

// Fields returns the names that NewTable takes, sorted.
func Fields() []string { return slices.Sorted(maps.Keys(overridable)) }

// Table knows what each attribute means. It is safe for concurrent use.
type Table struct {
	dialects []dialect
	keys     map[string][]meaning
	kinds    map[string]string
	lists    []list
	prefixes []string
}

// meaning is one use of an attribute. The lowest rank wins the field.
type meaning struct {
	field   field
	rank    uint16
	dialect uint16 // a bit for its index in Table.dialects
}

type list struct {
	prefix string
	field  field
}

// NewTable returns the table of every dialect, in which overrides name further attributes for a
// field and come before the built-in ones.
func NewTable(overrides map[string][]string) (*Table, error) {
	t := &Table{dialects: dialects(), keys: map[string][]meaning{}, kinds: map[string]string{}}
	var ranks [fieldCount]uint16
	add := func(f field, keys []string, dialect uint16) {
		for _, key := range keys {
			ranks[f]++
			t.keys[key] = append(t.keys[key], meaning{f, ranks[f], dialect})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		f, ok := overridable[name]
		if !ok {
			return nil, fmt.Errorf("%q cannot be read from an attribute; these can: %s", name, strings.Join(Fields(), ", "))
		}
		add(f, overrides[name], 0)
	}
	for i, d := range t.dialects {
		for f, keys := range d.keys {
			add(f, keys, 1<<i)
		}
		for prefix, f := range d.lists {
			t.lists = append(t.lists, list{prefix, f})
		}
		maps.Copy(t.kinds, d.kinds)
		t.prefixes = append(t.prefixes, d.prefixes...)
	}
	return t, nil
}

var builtIn = sync.OnceValue(func() *Table {
	t, _ := NewTable(nil) // only an override can be wrong
	return t
})

// IsGenAI reports whether an LLM instrumentation library wrote to the span.
func IsGenAI(span trace.RawSpan) bool {
	prefixes := builtIn().prefixes
	return slices.ContainsFunc(span.Attrs, func(a trace.Attr) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(a.Key, p) })
	})
}

// IsAI reports whether attributes hold a fact of an AI run, as opposed to only the session, user or
// error that a service's other spans also have.
func (t *Table) IsAI(attrs trace.Attrs) bool {
	if attrs.Get("gen_ai.operation.name") == "create_agent" { // at start-up, before any run
		return false
	}
	return slices.ContainsFunc(attrs, func(a trace.Attr) bool {
		_, listed := t.listOf(a.Key)
		return listed || a.Key == "gen_ai.system" || a.Key == "gen_ai.provider.name" || slices.ContainsFunc(t.keys[a.Key], func(m meaning) bool {
			// Logfire has messages under "events", but so common a name may mean anything.
			return m.field < fErrorType && m.field != fSpareContent && (a.Key != "events" || strings.Contains(a.Value, "gen_ai."))
		})
	})
}

// IsContent reports whether an attribute holds text that people, models or tools wrote.
func (t *Table) IsContent(key string) bool {
	_, listed := t.listOf(key)
	return listed || slices.ContainsFunc(t.keys[key], func(m meaning) bool { return m.field <= fSpareContent })
}

// listOf finds the list that an attribute is a member of.
func (t *Table) listOf(key string) (list, bool) {
	for _, l := range t.lists {
		if n := len(l.prefix); len(key) > n && isDigit(key[n]) && key[:n] == l.prefix {
			return l, true
		}
	}
	return list{}, false
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }
