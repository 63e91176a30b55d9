package model

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/price"
	"github.com/tracegrade/tracegrade/trace/tokens"
)

// maxResponse is the most bytes that are read of a provider's answer.
const maxResponse = 4 << 20

// httpClient is shared by all models, so that connections outlive a reload of the config. It keeps one
// for every call that can be in flight, and follows no redirect, which could carry a key elsewhere.
var httpClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost: maxConcurrency,
		IdleConnTimeout:     90 * time.Second,
	},
}

// reply is what a model said.
type reply struct {
	text       string
	calls      []trace.ToolRequest
	refusal    string
	finish     openai.FinishReason
	usage      price.Usage
	estimated  bool // the usage is, since the server reported none
	fromOllama bool
}

// filtered reports whether a content filter ended the reply. Gemini adds the cause, or gives it alone.
func (r reply) filtered() bool {
	finish := strings.ToLower(string(r.finish))
	return strings.HasPrefix(finish, "content_filter") || slices.Contains([]string{"safety", "prohibited_content", "blocklist", "recitation", "spii"}, finish)
}

// call makes one request. With a failure, the reply holds only the usage that came with it, if any.
func (m *Model) call(ctx context.Context, d dialect, req request) (reply, *Failure) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(m.cfg.Timeout))
	defer cancel()

	key := *m.key.Load()
	settings := openai.DefaultConfig(key)
	if m.cfg.AzureAPIVersion != "" {
		settings.APIType, settings.APIVersion = openai.APITypeAzure, m.cfg.AzureAPIVersion
	}
	settings.BaseURL = m.cfg.BaseURL
	var reported price.Usage
	settings.HTTPClient = transport{
		header: m.header, secrets: append([]string{key}, m.headerSecrets...),
		usage: &reported, zeroTemperature: d.temperature != nil && *d.temperature == 0,
	}

	resp, err := openai.NewClientWithConfig(settings).CreateChatCompletion(ctx, d.build(m.cfg, req))
	if err != nil {
		return reply{usage: reported}, m.failureOf(err)
	}
	if len(resp.Choices) == 0 {
		return reply{usage: reported}, &Failure{kind: transient, message: "the provider's answer has no choices"}
	}
	message := resp.Choices[0].Message
	r := reply{text: message.Content, refusal: message.Refusal, finish: resp.Choices[0].FinishReason, fromOllama: resp.SystemFingerprint == "fp_ollama"}
	for _, part := range message.MultiContent {
		r.text += part.Text
	}
	output := message.ReasoningContent + r.text
	for _, c := range message.ToolCalls {
		r.calls = append(r.calls, trace.ToolRequest{ID: c.ID, Name: c.Function.Name, Arguments: c.Function.Arguments})
		output += c.Function.Arguments
	}
	if r.usage = reported; reported.Input == 0 { // with no estimate, the budget would never run out
		r.usage = price.Usage{Input: int64(tokens.Count(strings.Join(req.texts(), "\n"))), Output: int64(tokens.Count(output)), Calls: 1}
		r.estimated = true
	}
	return r, nil
}

// usageIn returns what a response says was used, and zero if it does not say.
func usageIn(body []byte) price.Usage {
	reported := gjson.GetBytes(body, "usage")
	largest := func(paths ...string) (n int64) {
		for _, path := range paths {
			n = max(n, reported.Get(path).Int())
		}
		return n
	}
	u := price.Usage{Input: largest("prompt_tokens"), Calls: 1}
	if u.Input == 0 {
		return price.Usage{}
	}
	u.Output = max(largest("completion_tokens"), largest("total_tokens")-u.Input) // Gemini counts thinking in the total only
	// After OpenAI's names come those that gateways pass on from Anthropic, and DeepSeek's.
	u.CacheRead = min(largest("prompt_tokens_details.cached_tokens", "cache_read_input_tokens", "prompt_cache_hit_tokens"), u.Input)
	u.CacheWrite = min(largest("prompt_tokens_details.cache_write_tokens", "cache_creation_input_tokens"), u.Input-u.CacheRead)
	u.Standard = gjson.GetBytes(body, "service_tier").Str == "default"
	return u
}

func (m *Model) failureOf(err error) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return &Failure{kind: transient, message: "the provider cannot be reached: " + op.Error()}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return &Failure{kind: transient, billable: true, message: fmt.Sprintf("timeout: the provider did not answer within %v", time.Duration(m.cfg.Timeout))}
	}
	if errors.Is(err, openai.ErrReasoningToolsRequireResponses) {
		return &Failure{kind: rejected, message: err.Error(), detail: "tools"}
	}
	if errors.Is(err, openai.ErrChatCompletionInvalidModel) {
		return &Failure{message: m.cfg.Model + " is not a chat model"}
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return &Failure{kind: transient, billable: !untrusted, message: "the call failed: " + err.Error()}
	}
	return &Failure{kind: transient, billable: true, message: "the provider's answer is not a chat completion: " + err.Error()}
}

// transport stands between the client library and HTTP. It sends the temperature of 0 that the library
// leaves out, bounds the response, and turns every kind of error response into a *Failure.
type transport struct {
	header          http.Header // added to the request
	secrets         []string    // removed from the response
	zeroTemperature bool
	usage           *price.Usage // set to what the response reports
}

func (t transport) Do(req *http.Request) (*http.Response, error) {
	if t.zeroTemperature {
		body, _ := io.ReadAll(req.Body) // it is in memory
		body = append([]byte(`{"temperature":0,`), body[1:]...)
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	maps.Copy(req.Header, t.header)
	resp, err := httpClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxResponse+1))
	if err != nil {
		return nil, err
	}
	if len(body) > maxResponse {
		return nil, &Failure{billable: true, message: fmt.Sprintf("the provider's answer is over the limit of %d MiB", maxResponse>>20)}
	}
	// A stand-in key such as "none" is no secret, and could be a word of the verdict.
	body = []byte(without(t.secrets, 12, string(body)))

	*t.usage = usageIn(body)
	if f := failureIn(resp.StatusCode, resp.Header, string(body)); f != nil {
		f.message, f.answer = without(t.secrets, 4, f.message), without(t.secrets, 4, f.answer)
		return nil, f
	}
	answer := *resp
	answer.Body = io.NopCloser(bytes.NewReader(body))
	return &answer, nil
}
