package dialect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// ErrorIn returns the error that a tool's result reports in words, or nothing if it reports none.
// It is the only sign of a failure that an application caught and handed to the model.
func ErrorIn(result string) string {
	result = strings.TrimSpace(result)
	v := value(result).fromPython()
	if v.isArray() && containsAny(result, "isError", "is_error") && v.get("1") == "" { // an MCP result, alone in a list
		v = v.get("0")
	}
	if (v.isObject() && reportsError(v, maxNesting)) || (!v.isObject() && opensWithError(result)) || isPrintedFailure(result) {
		return errorText(result)
	}
	return ""
}

var printedFailure = regexp.MustCompile(`(?s)^(?:\w*Result[(\[{]|\{\s+content: \[).*\bis_?[eE]rror(?:=|: )[tT]rue\b`)

// isPrintedFailure knows a failed MCP result as Java, Node and others print it.
func isPrintedFailure(result string) bool {
	return containsAny(result[:min(len(result), 32)], "Result", " content: [") && printedFailure.MatchString(result)
}

var errorOpening = regexp.MustCompile(`(?i)^(?:❌ ?)?(?:\d+ validation errors? for |input validation error|unknown tool:|error(?::| -| executing| calling| running| while| invoking)|(?-i:ERROR )|\[error\]|<tool_use_error>|` +
	`(?:tool|mcp) ?error\b|exception:|(?-i:\w+(?:Error|Exception))(?::|\(['"])|an error occurred while|traceback \(most recent call last\)|` +
	`failed to (?:execute|call|run|invoke) (?:the )?(?:mcp )?(?:tool|function)|i encountered an error while trying to use the tool|tool (?:execution|call|'[\w.-]+') failed)`)

func opensWithError(text string) bool {
	head := text[:min(len(text), 64)]
	return containsAny(strings.ToLower(head), "error", "exception", "traceback", "failed", "unknown") && errorOpening.MatchString(head)
}

// plainKey spells isError, is_error and IsError alike.
func plainKey(key string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(key, "_", ""), "-", ""))
}

// reportsError reports whether an object says that the call itself failed. That a payment or a
// build failed, under a key such as payment_status, is an answer like any other.
func reportsError(v value, depth int) bool {
	if !containsAny(string(v), "rror", "RROR", `"success"`, `"ok"`, `"fail`, `"FAIL`) {
		return false
	}
	for key, member := range v.all() {
		failed := false
		switch plainKey(key) {
		case "iserror":
			failed = member.decoded().isTrue() || member == "1"
		case "errors": // GraphQL's
			failed = member.isArray() && !member.empty() && v.get("data") == "null"
		case "error", "errormessage", "errormsg":
			failed = !member.empty() && member.number() == nil && !slices.Contains([]string{"false", "none"}, strings.ToLower(member.text()))
		case "status", "responsestatus", "resultstatus", "toolstatus", "callstatus", "executionstatus", "requeststatus",
			"apistatus", "operationstatus", "actionstatus", "functionstatus", "outcome":
			failed = strings.EqualFold(member.text(), "error") || (strings.HasPrefix(strings.ToLower(member.text()), "fail") && onlyExplains(v, key))
		case "data", "value", "structuredcontent": // what the tool looked up, unless it is MCP's result
			failed = depth > 0 && member.get("content").isArray() && reportsError(member, 0)
		case "success", "ok":
			failed = strings.EqualFold(member.text(), "false")
		case "message":
			failed = strings.HasPrefix(strings.ToLower(member.text()), "error:") && !isLogEntry(v)
		case "result", "toolresult", "response", "output": // JSON-RPC and frameworks wrap what the tool gave
			inner := member.decoded()
			failed = depth > 0 && ((inner.isObject() && reportsError(inner, depth-1)) || opensWithError(string(inner)))
		}
		if failed {
			return true
		}
	}
	return false
}

// onlyExplains reports whether all that an object has beside its status is a reason. A failed payment or
// job that a tool looked up has an id or other facts as well.
func onlyExplains(v value, status string) (explained bool) {
	for key := range v.all() {
		switch plainKey(key) {
		case "message", "msg", "reason", "detail", "details", "description":
			explained = true
		case plainKey(status), "code", "errorcode", "statuscode", "retryable":
		default:
			return false
		}
	}
	return explained
}

// isLogEntry reports whether an object's message is something that the tool looked up.
func isLogEntry(v value) bool { return v.get("id")+v.get("level")+v.get("timestamp") != "" }

// errorText returns the message in the result of a tool that is known to have failed.
func errorText(result string) string {
	v := value(result).fromPython()
	for _, path := range []string{"error.message", "error", "error_message", "message"} {
		if message := v.get(path); message.isString() && !message.empty() {
			return message.text()
		}
	}
	return result
}

// Frameworks raise exceptions to stop a run until a person answers, or to jump to another agent.
// Instrumentations record them as errors all the same.
var (
	pause = regexp.MustCompile(`^(?:(?:Graph|Node|Tool|Agent|HITL|Human\w*)?Interrupt(?:Exception|Error)?|` +
		`\w*(?:Approval|Confirmation|Elicitation|(?:Human|User)(?:Input|Feedback|Review))(?:Required|Needed|Pending|Requested)\w*|` +
		`\w*(?:Requires?|Needs|Pending|Awaiting|Wait(?:ing)?For)(?:Approval|Confirmation|Human|UserInput)\w*|` +
		`(?:Run|Tool|Agent|Workflow|Flow|Execution)(?:Paused|Suspended)\w*|(?:Pause|Suspend)(?:Run|Workflow|Execution)|AwaitingInput|CallDeferred|WaitingForEvent|InputRequired(?:Event|Exception))$`)
	// pauseInWords is the message of such an exception, where its type was not recorded.
	pauseInWords = regexp.MustCompile(`(?i)^(?:interrupted: )?(?:(?:tool|run|agent)(?: call| execution)? (?:is )?)?` +
		`(?:(?:paused|waiting|awaiting|pending)(?: for)?(?: human| user)? (?:approval|confirmation)|(?:human |user )?(?:approval|confirmation) (?:is )?(?:required|needed|pending))`)
	jump = regexp.MustCompile(`^(?:ParentCommand|GraphBubbleUp|GeneratorExit)$`)
)

// isException reports whether text opens with the name of an exception that pattern matches, with or without its module.
func isException(text string, pattern *regexp.Regexp) bool {
	name := strings.TrimLeft(text, "([")
	if end := strings.IndexAny(name, "(:"); end >= 0 {
		name = name[:end]
	}
	return name != "" && !strings.ContainsAny(name, " \n") && pattern.MatchString(name[strings.LastIndexByte(name, '.')+1:])
}

// readFailure reads why a span ended that is marked as failed.
func (s *span) readFailure(ev events, step *Step) {
	typ := cmp.Or(s.fields[fErrorType].text(), ev.exceptionType)
	message := withoutStack(cmp.Or(s.errorMessage, ev.exception, errorText(step.Output), typ))
	says := func(pattern *regexp.Regexp) bool {
		return slices.ContainsFunc([]string{typ, ev.exceptionType, message}, func(text string) bool { return isException(text, pattern) })
	}
	switch {
	case says(pause), AsksForApproval(message), pauseInWords.MatchString(message) && !containsAny(message, "timed out", "timeout", "failed"):
		s.paused = true
	case !says(jump):
		step.Failed, step.ErrorType, step.ErrorMessage = true, typ, message
	}
}

// AsksForApproval reports whether a tool's result is a framework's notice that the tool has not run yet.
func AsksForApproval(result string) bool {
	return containsAny(result[:min(len(result), 200)], "call requires confirmation", "call requires approval", "ToolApprovalItem(")
}

// withoutStack drops the JavaScript or Python stack trace that some libraries append to a message.
func withoutStack(message string) string {
	if head, _, ok := strings.Cut(message, "\n    at "); ok {
		message, _, _ = strings.Cut(head, "\n\n")
	}
	if head, _, ok := strings.Cut(message, "Traceback (most recent call last):"); ok && head != "" {
		message = head
	}
	return strings.TrimSpace(message)
}
