package trace

import "slices"

// LacksToolOutcomes reports that tools were called and nothing says how any call ended.
// ToolErrors is then absent rather than zero.
func (t *Trace) LacksToolOutcomes() bool {
	return len(t.ToolCalls) > 0 && !slices.ContainsFunc(t.ToolCalls, func(c ToolCall) bool { return !c.Unknown })
}

// LacksToolArguments reports that tools were called in a run whose content was not recorded.
// RepeatedCalls and InvalidArguments are then absent rather than zero.
func (t *Trace) LacksToolArguments() bool {
	return len(t.ToolCalls) > 0 && t.Input == "" && t.Output == "" &&
		!slices.ContainsFunc(t.ToolCalls, func(c ToolCall) bool { return c.Arguments != "" })
}
