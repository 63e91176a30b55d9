package dialect

import (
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
	if (v.isObject() && reportsError(v, maxNesting)) || (!v.isObject() && opensWithError(result)) || isPrintedFailure(result) ||
		strings.HasSuffix(result, "\n\nFix the errors and try again.") { // Pydantic AI
		return errorText(result)
	}
	return ""
}

// printedFailure wants the flag among the result's last members, since its content may be code that has one.
var printedFailure = regexp.MustCompile(`(?s)^(?:\w*Result[(\[{]|\{\s+content: \[).*\bis_?[eE]rror(?:=|: )[tT]rue(?:,\s*\w+(?:=|: )[\w{}]*)*\s*[)\]}]\)*$`)

// isPrintedFailure knows a failed MCP result as Java, Node and others print it.
func isPrintedFailure(result string) bool {
	return containsAny(result[:min(len(result), 32)], "Result", " content: [") && printedFailure.MatchString(result)
}

var errorOpening = regexp.MustCompile(`(?i)^(?:❌ ?)?(?:\d+ validation errors? for |input validation error|unknown tool:|error(?::| -| executing| calling| running| while| invoking)|(?-i:ERROR )|\[error\]|<tool_use_error>|` +
	`(?:tool|mcp) ?error\b|(?:agent|encountered(?: an)?) error:|you tried to use the tool |tool \S+ not found\. |exception:|(?-i:\w+(?:Error|Exception))(?::|\(['"])|an error occurred while|traceback \(most recent call last\)|` +
	`failed to (?:execute|call|run|invoke) (?:the )?(?:mcp )?(?:tool|function)|i encountered an error while trying to use the tool|tool (?:execution|call|'[\w.-]+') (?:failed|timed out))`)

func opensWithError(text string) bool {
	head := text[:min(len(text), 96)]
	return containsAny(strings.ToLower(head), "error", "exception", "traceback", "failed", "unknown", "tool ") && errorOpening.MatchString(head)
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
		case "type": // that of Anthropic's own tools
			failed = strings.HasSuffix(member.text(), "_tool_result_error")
		case "errors": // GraphQL's
			failed = member.isArray() && !member.empty() && v.get("data") == "null"
		case "error", "errormessage", "errormsg":
			failed = !member.empty() && member.number() == nil && !slices.Contains([]string{"false", "none"}, strings.ToLower(member.text()))
		case "status", "responsestatus", "resultstatus", "toolstatus", "callstatus", "executionstatus", "requeststatus",
			"apistatus", "operationstatus", "actionstatus", "functionstatus", "outcome":
			status := strings.ToLower(member.text())
			failed = status == "error" || ((status == "failed" || status == "failure") && onlyExplains(v, key))
		case "data", "value", "structuredcontent": // what the tool looked up, unless it is MCP's result
			failed = member.get("content").isArray() && member.get("isError").or(member.get("is_error")).isTrue()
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
