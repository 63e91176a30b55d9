package judge

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/internal/config"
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

// client makes single calls to one model.
type client struct {
	cfg config.Model
	key atomic.Pointer[string]
}

// reply is what a model said.
type reply struct {
	text     string
	fromTool bool
	refusal  string
	finish   openai.FinishReason
	usage    price.Usage
}

func newClient(cfg config.Model) *client {
	c := &client{cfg: cfg}
	c.key.Store(new(""))
	return c
}

// loadKey reads the key from where the config says. There is no default place, so that one provider's
// key is never sent to another.
func (c *client) loadKey() error {
	var key, source string
	switch {
	case c.cfg.APIKeyEnv != "":
		key, source = os.Getenv(c.cfg.APIKeyEnv), c.cfg.APIKeyEnv
		if key == "" {
			return fmt.Errorf("%s is not set", source)
		}
	case c.cfg.APIKeyFile != "":
		data, err := os.ReadFile(c.cfg.APIKeyFile)
		if err != nil {
			return err
		}
		key, source = strings.TrimPrefix(string(data), "\ufeff"), c.cfg.APIKeyFile
	case c.cfg.BaseURL == openAIURL:
		return errors.New("give it api_key_env or api_key_file")
	default:
		return nil
	}
	key = strings.TrimSpace(key)
	if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("%s must hold the key alone, on one line of plain text", source)
	}
	c.key.Store(&key)
	return nil
}

// call makes one request.
func (c *client) call(ctx context.Context, d dialect, req request) (reply, *failure) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(c.cfg.Timeout))
	defer cancel()

	key := *c.key.Load()
	settings := openai.DefaultConfig(key)
	if c.cfg.AzureAPIVersion != "" {
		settings.APIType, settings.APIVersion = openai.APITypeAzure, c.cfg.AzureAPIVersion
	}
	settings.BaseURL = c.cfg.BaseURL
	settings.HTTPClient = exchange{key: key, zeroTemperature: d.temperature != nil && *d.temperature == 0}

	resp, err := openai.NewClientWithConfig(settings).CreateChatCompletion(ctx, d.build(c.cfg, req))
	if err != nil {
		return reply{}, c.failureOf(err)
	}
	if len(resp.Choices) == 0 {
		return reply{}, &failure{kind: transient, billable: resp.Usage.PromptTokens > 0, message: "the provider's answer has no choices"}
	}
	message := resp.Choices[0].Message
	r := reply{text: message.Content, refusal: message.Refusal, finish: resp.Choices[0].FinishReason}
	for _, part := range message.MultiContent {
		r.text += part.Text
	}
	if len(message.ToolCalls) > 0 {
		r.text, r.fromTool = message.ToolCalls[0].Function.Arguments, true
	}
	r.usage = usageOf(resp.Usage, req, message.ReasoningContent+r.text)
	return r, nil
}

// usageOf estimates what a server does not report, or the budget would never run out.
func usageOf(u openai.Usage, req request, output string) price.Usage {
	if u.PromptTokens <= 0 {
		return price.Usage{Input: int64(tokens.Count(req.system) + tokens.Count(req.user)), Output: int64(tokens.Count(output))}
	}
	// Gemini counts thinking in the total only.
	usage := price.Usage{Input: int64(u.PromptTokens), Output: int64(max(u.CompletionTokens, u.TotalTokens-u.PromptTokens, 0))}
	if u.PromptTokensDetails != nil {
		usage.CacheRead = min(max(int64(u.PromptTokensDetails.CachedTokens), 0), usage.Input)
	}
	return usage
}

func (c *client) failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return &failure{kind: transient, message: "the provider cannot be reached: " + op.Error()}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return &failure{kind: transient, billable: true, message: fmt.Sprintf("timeout: the provider did not answer within %v", time.Duration(c.cfg.Timeout))}
	}
	if errors.Is(err, openai.ErrReasoningToolsRequireResponses) {
		return &failure{kind: rejected, message: err.Error(), detail: "tools"}
	}
	if errors.Is(err, openai.ErrChatCompletionInvalidModel) {
		return &failure{message: c.cfg.Model + " is not a chat model"}
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return &failure{kind: transient, billable: !untrusted, message: "the call failed: " + err.Error()}
	}
	return &failure{kind: transient, billable: true, message: "the provider's answer is not a chat completion: " + err.Error()}
}

// exchange stands between the client library and HTTP. It sends the temperature of 0 that the library
// leaves out, bounds the response, and turns every kind of error response into a *failure.
type exchange struct {
	key             string
	zeroTemperature bool
}

func (e exchange) Do(req *http.Request) (*http.Response, error) {
	if e.zeroTemperature {
		const opening = `{"temperature":0,`
		marshalled := req.GetBody
		req.GetBody = func() (io.ReadCloser, error) {
			body, err := marshalled()
			if err == nil {
				_, err = io.CopyN(io.Discard, body, 1) // its own opening brace
			}
			return io.NopCloser(io.MultiReader(strings.NewReader(opening), body)), err
		}
		body, err := req.GetBody()
		if err != nil {
			return nil, err
		}
		req.Body, req.ContentLength = body, req.ContentLength+int64(len(opening)-1)
	}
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
		return nil, &failure{billable: true, message: fmt.Sprintf("the provider's answer is over the limit of %d MiB", maxResponse>>20)}
	}
	// A stand-in key such as "none" is no secret, and could be a word of the verdict.
	if len(e.key) >= 12 {
		body = bytes.ReplaceAll(body, []byte(e.key), []byte("[key]"))
	}

	status := resp.StatusCode
	if problem := gjson.GetBytes(body, "error"); status == http.StatusOK && problem.Type != gjson.Null && !gjson.GetBytes(body, "choices.0").Exists() {
		// Gateways send errors with the status in the body.
		if status = int(problem.Get("code").Int()); status < http.StatusBadRequest || status > 599 {
			status = http.StatusBadGateway
		}
	}
	if status >= http.StatusMultipleChoices {
		f := classify(status, resp.Header, string(body))
		if len(e.key) >= 4 {
			f.message = strings.ReplaceAll(f.message, e.key, "[key]")
		}
		return nil, f
	}
	answer := *resp
	answer.Body = io.NopCloser(bytes.NewReader(body))
	return &answer, nil
}
