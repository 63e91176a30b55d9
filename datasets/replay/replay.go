// Package replay stands in for a case's tools. It answers a candidate's calls from what the failed run
// recorded, and so sees every one of them. Nothing live is ever called.
package replay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/normalize"
)

// NoRecording is the result of a call that the run never made. A model reads it, and so may a judge.
const NoRecording = "This call was accepted, but the conversation is a replay and holds no recorded result for it. Do not repeat it."

var (
	// ErrNoTools is returned for a call in a case that neither defines, records nor expects a tool.
	ErrNoTools = errors.New("the case has no tools to replay: record some under source.tool_calls, or expect a call")
	// ErrTooManyCalls ends an attempt that has used up its calls.
	ErrTooManyCalls = errors.New("too many tool calls")
)

// Call is one use of a tool by the candidate.
type Call struct {
	Name      string
	Arguments string
	// Result is what the candidate was told, which for a recorded Error is its message.
	Result   string
	Error    bool
	Recorded bool
}

// Tools replays one case for one attempt. It is safe for concurrent use.
type Tools struct {
	// Offered describes the tools, each with a JSON Schema.
	Offered []trace.Tool

	earlier []trace.ToolCall // the history's recordings, latest first
	run     []trace.ToolCall // those from the case's request on, in order
	turnEnd int              // how many of run are the case's own turn
	limit   int
	abort   func(error)

	mu    sync.Mutex
	used  []bool // by index of run
	next  int    // the index of run after the latest match
	calls []Call
}

// New returns the tools of a case. A candidate may make limit calls, or as many as the recorded run did.
// An error of Call is also given to abort, since the attempt cannot go on.
func New(c *datasets.Case, limit int, abort func(error)) *Tools {
	run := c.TurnCalls()
	turnEnd, earlier := len(run), c.EarlierCalls()
	run = slices.Concat(run, c.Source.ToolCalls[min(len(earlier)+turnEnd, len(c.Source.ToolCalls)):])
	earlier = slices.Concat(c.CallsInMessages(), earlier)
	slices.Reverse(earlier)
	return &Tools{
		Offered: c.OfferedTools(), earlier: earlier, run: run, turnEnd: turnEnd, used: make([]bool, len(run)),
		limit: max(limit, len(c.Source.ToolCalls)), abort: abort,
	}
}

// Call answers a call whose arguments are JSON text. One that has no recording gets NoRecording, and is no error.
func (t *Tools) Call(name, arguments string) (Call, error) { return t.call(name, arguments, "") }

// call takes an argument that is left out to have its value in defaults, a JSON object.
func (t *Tools) call(name, arguments, defaults string) (Call, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var err error
	if len(t.Offered) == 0 {
		err = fmt.Errorf("%.80s was called, but %w", name, ErrNoTools)
	} else if len(t.calls) >= t.limit {
		err = fmt.Errorf("%w: the candidate made more than %d, the last of them to %.80s", ErrTooManyCalls, t.limit, name)
	}
	if err != nil {
		t.abort(err)
		return Call{}, err
	}
	call := Call{Name: name, Arguments: cmp.Or(strings.TrimSpace(arguments), "{}"), Result: NoRecording}
	want := matchKey(arguments, defaults)
	r := t.find(name, func(recorded string) bool { return matchKey(recorded, defaults) == want })
	if r == nil {
		r = t.find(name, func(recorded string) bool { return mayBeSame(recorded, arguments) })
	} else if matchKey(r.Arguments, "") != matchKey(arguments, "") {
		call.Arguments = cmp.Or(r.Arguments, "{}") // without defaults that a framework filled in, which would hide a repeat
	}
	if r != nil {
		call.Result, call.Error, call.Recorded = cmp.Or(r.Result, r.ErrorMessage), r.Error, true
	}
	t.calls = append(t.calls, call)
	return call, nil
}

// find returns the recording for a call, or nil. One call may have had several results, so the run is
// followed in order, from the latest match on. Later turns come last, until a call has led into them.
func (t *Tools) find(name string, sameArguments func(recorded string) bool) *trace.ToolCall {
	matches := func(r trace.ToolCall) bool { return r.Name == name && !r.Unknown && sameArguments(r.Arguments) }
	end := t.turnEnd
	if t.next > end {
		end = len(t.run)
	}
	if r := t.take(matches, t.next, end); r != nil {
		return r
	}
	if r := t.take(matches, 0, t.turnEnd); r != nil {
		return r
	}
	for i, r := range slices.Backward(t.run) { // the last result repeats, so a tool that was down stays down
		if t.used[i] && matches(r) {
			return &r
		}
	}
	if i := slices.IndexFunc(t.earlier, matches); i >= 0 {
		return &t.earlier[i]
	}
	return t.take(matches, t.turnEnd, len(t.run))
}

// take uses up the first unused recording that matches in run[from:to].
func (t *Tools) take(matches func(trace.ToolCall) bool, from, to int) *trace.ToolCall {
	for i := from; i < to; i++ {
		if !t.used[i] && matches(t.run[i]) {
			t.used[i], t.next = true, i+1
			return &t.run[i]
		}
	}
	return nil
}

// matchKey returns arguments in a form that is the same for all spellings of the same JSON.
func matchKey(arguments, defaults string) string {
	arguments = cmp.Or(strings.TrimSpace(arguments), "{}")
	var given, all map[string]jsontext.Value
	if json.Unmarshal([]byte(defaults), &all) == nil && len(all) > 0 && json.Unmarshal([]byte(arguments), &given) == nil {
		maps.Copy(all, given)
		arguments = string(datasets.Encode(all))
	}
	return normalize.CanonicalJSON(arguments)
}

// mayBeSame is for libraries that record no arguments, or only the value of a tool's one argument.
func mayBeSame(recorded, arguments string) bool {
	values := gjson.Get(arguments, "@values").Array()
	return recorded == "" || len(values) == 1 && !gjson.Parse(recorded).IsObject() && (values[0].String() == recorded || values[0].Raw == recorded)
}

// Calls returns the calls made so far, in order.
func (t *Tools) Calls() []Call {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.calls)
}
