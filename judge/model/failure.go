package model

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/internal/post"
)

// Postponed means that the model cannot be asked for now. The work should be kept and tried again.
type Postponed struct {
	For    time.Duration
	Reason string
}

func (p *Postponed) Error() string { return p.Reason }

// failureKind says what to do about a call that brought no reply.
type failureKind int

const (
	permanent failureKind = iota // asking again cannot help
	transient                    // try again, a bounded number of times
	throttled                    // wait, and do not count it against the work
	locked                       // a bad key or a spent quota: pause the model
	malformed                    // the provider found the model's reply invalid, so ask again
	rejected                     // another dialect may be accepted
)

// Failure is a call that brought no usable reply. Its message never holds the key, but may quote the prompt.
type Failure struct {
	kind       failureKind
	message    string
	retryAfter time.Duration
	// billable is set when the provider may have done the work all the same.
	billable bool
	answer   string // the provider's status and message, without our advice
	detail   string // the provider's message and codes, in lower case
}

func (f *Failure) Error() string { return f.message }

func (f *Failure) mentions(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(f.detail, word) })
}

func (f *Failure) aboutOutput() bool {
	return f.mentions("response_format", "json_schema", "json_object", "json mode", "structured output", "tool_choice", "tools", "tool use", "function call", "grammar")
}

// statusGroqFull is how Groq says that its flex tier has no room.
const statusGroqFull = 498

// maxDetail is how many bytes of a provider's error are quoted.
const maxDetail = 600

// failureIn returns the failure that a response holds, or nil. Gateways also send errors under a 200,
// beside the choices or inside one, with the status in the body.
func failureIn(status int, header http.Header, body string) *Failure {
	if status >= http.StatusMultipleChoices {
		return classify(status, header, body)
	}
	choice := gjson.Get(body, "choices.0")
	problem := choice.Get("error")
	if problem.Type == gjson.Null {
		problem = gjson.Get(body, "error")
		if endedInError := choice.Get("finish_reason").Str == "error"; !endedInError && (choice.Exists() || problem.Type == gjson.Null) {
			return nil
		}
	}
	if status = int(problem.Get("code").Int()); status < http.StatusBadRequest || status > 599 {
		status = http.StatusInternalServerError
	}
	return classify(status, header, cmp.Or(problem.Raw, "the reply ended in an error"))
}

// readError returns what an error's body says, and its other codes.
func readError(body string) (said, codes string) {
	problem := gjson.Parse(body)
	if problem.IsArray() { // Gemini
		problem = problem.Get("0")
	}
	if inner := problem.Get("error"); inner.Exists() {
		problem = inner
	}
	said = strings.Join(strings.Fields(cmp.Or(problem.Get("message").String(), problem.Str, body)), " ")
	if len(said) > maxDetail { // cut between words, since half of a secret is not recognised
		said = said[:max(strings.LastIndexByte(said[:maxDetail], ' '), 0)] + " ..."
	}
	if code := strings.TrimSpace(cmp.Or(problem.Get("code").Str, problem.Get("type").Str)); !strings.Contains(said, code) && strings.Trim(code, "0123456789") != "" {
		said += " (" + code + ")"
	}
	return said, problem.Get("type").Str + " " + problem.Get("param").Str
}

// classify reads an error response. Providers agree on little, so it goes by words as well as status.
func classify(status int, header http.Header, body string) *Failure {
	said, codes := readError(body)
	// OpenRouter wraps the error of the provider behind it.
	if raw := cmp.Or(gjson.Get(body, "error.metadata.raw").String(), gjson.Get(body, "metadata.raw").String()); raw != "" {
		cause, more := readError(raw)
		said, codes = said+": "+cause, codes+" "+more
	}
	f := &Failure{
		retryAfter: post.RetryAfter(header, longestRetryAfter),
		answer:     strings.TrimSuffix(fmt.Sprintf("the provider answered %d: %s", status, said), ": "),
		detail:     strings.ToLower(said + " " + codes),
	}
	var advice string
	switch {
	case status >= http.StatusBadGateway: // the server is in trouble, whatever its words
		f.kind = transient
	case status == http.StatusPaymentRequired,
		f.mentions("insufficient_quota", "credit_balance", "credit balance", "spend_limit", "billing_hard_limit", "api usage limit", "budget_exceeded"):
		f.kind, advice = locked, "the quota is spent: "
	case status == http.StatusTooManyRequests && f.mentions("request too large"),
		status == http.StatusRequestEntityTooLarge,
		status != http.StatusTooManyRequests && f.mentions("context_length", "context length", "context size", "context window", "prompt is too long", "maximum number of tokens"):
		advice = "the prompt is too long for the model, so lower max_input_tokens: "
	case status == http.StatusTooManyRequests, status == statusGroqFull:
		f.kind = throttled
	case status != http.StatusUnauthorized && status < http.StatusInternalServerError &&
		f.mentions("content_filter", "content_policy", "moderation", "flagged", "guardrail", "prompt injection"):
		advice = "the provider's content filter refused the prompt: "
	case status == http.StatusUnauthorized, status == http.StatusForbidden,
		f.mentions("api key not valid", "valid api key", "api key expired", "invalid_api_key"),
		f.mentions("no connected db"): // a LiteLLM proxy with no database, given a key that is not its own
		f.kind, advice = locked, "the API key was refused: "
	case f.mentions("json_validate_failed", "tool_use_failed"): // Groq checks the reply itself
		f.kind = malformed
	case status == http.StatusBadRequest, status == http.StatusUnprocessableEntity,
		f.aboutOutput() && (status < http.StatusInternalServerError || f.mentions("not support", "n't support", "unsupported", "requires", "not implemented", "failed to parse")):
		f.kind = rejected
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusConflict:
		f.kind = transient
	case status == http.StatusNotFound:
		advice = "check model and base_url: "
	case status < http.StatusBadRequest:
		advice = "redirects are not followed, so set base_url to the final address: "
	}
	f.message = advice + f.answer
	return f
}

// longestRetryAfter bounds the wait that a provider can ask for.
const longestRetryAfter = time.Hour
