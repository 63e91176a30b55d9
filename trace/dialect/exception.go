package dialect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Frameworks raise exceptions to stop a run until a person answers, or to jump to another agent.
// Instrumentations record them as errors all the same.
var (
	pause = regexp.MustCompile(`^(?:(?:Graph|Node|Tool|Agent|HITL|Human\w*)?Interrupt(?:Exception|Error)?|NodeInterruptedError|` +
		`\w*(?:Approval|Confirmation|Elicitation|(?:Human|User)(?:Input|Feedback|Review))(?:Required|Needed|Pending|Requested)\w*|` +
		`\w*(?:Requires?|Needs|Pending|Awaiting|Wait(?:ing)?For)(?:Approval|Confirmation|Human|UserInput)\w*|` +
		`(?:Run|Tool|Agent|Workflow|Flow|Execution)(?:Paused|Suspended)\w*|(?:Pause|Suspend)(?:Run|Workflow|Execution)|AwaitingInput|CallDeferred|WaitingForEvent|InputRequired(?:Event|Exception))$`)
	// pauseInWords is the message of such an exception.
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

// isPauseInWords goes by an exception's message where its type says nothing, as a PermissionError's does.
func isPauseInWords(typ, message string) bool {
	isVague := slices.Contains([]string{"", "Error", "Exception", "RuntimeError", "_OTHER"}, typ)
	return isVague && pauseInWords.MatchString(message) && !containsAny(message, "timed out", "timeout", "failed", "expired", "denied", "rejected", "cancel")
}

// readFailure reads why a span ended that is marked as failed.
func (s *span) readFailure(ev events, step *Step) {
	typ := cmp.Or(s.fields[fErrorType].text(), ev.exceptionType)
	message := withoutStack(cmp.Or(s.errorMessage, ev.exception, errorText(step.Output), typ))
	says := func(pattern *regexp.Regexp) bool {
		return slices.ContainsFunc([]string{typ, ev.exceptionType, message}, func(text string) bool { return isException(text, pattern) })
	}
	switch {
	case says(pause), AsksForApproval(message), isPauseInWords(typ, message):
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
