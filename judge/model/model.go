// Package model is a client for language models behind OpenAI's Chat Completions API. It gets a
// structured answer to a prompt, within the model's limits and daily budget, and retries what is worth
// retrying. What is asked, and its redaction, are the caller's business.
package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/post"
	"github.com/tracegrade/tracegrade/trace/price"
)

// Deps is what a model shares with the other processes of a fleet. Without them it runs alone, with
// its day's spend in memory.
type Deps struct {
	Budget Budget
	// Charges is nil in a process that keeps no record.
	Charges Charges
	// Share returns this process's part of the concurrency and rate limits, above 0 and up to 1.
	Share func() float64
}

// Model is an endpoint with its limits. It is safe for concurrent use.
type Model struct {
	name          string
	cfg           config.Model
	prices        price.Table
	budget        Budget
	charges       Charges
	limiter       *limiter
	off           string
	header        http.Header // the extra ones
	headerSecrets []string

	key      atomic.Pointer[string]
	accepted atomic.Pointer[dialect] // the dialect that last worked, or the first to try
	reach    reach

	mu      sync.Mutex
	overrun price.Usage // the most by which a call has passed its worst case
}

const (
	openAIURL = "https://api.openai.com/v1"

	defaultConcurrency     = 16
	defaultAttempts        = 3
	defaultTimeout         = 60 * time.Second
	defaultFlexTimeout     = 15 * time.Minute // as OpenAI advises
	defaultInputTokens     = 100_000
	defaultOutputTokens    = 2048
	defaultReasoningTokens = 4096 // a reasoning model's limit covers its thinking too

	maxConcurrency = 100_000
)

// New applies defaults and checks the settings; its errors are config.FieldErrors with paths that
// start inside cfg. A key that cannot be found is no error, but turns the model off.
func New(name string, cfg config.Model, prices price.Table, deps Deps) (*Model, error) {
	cfg = withDefaults(cfg)
	if err := checkModel(cfg, prices); err != nil {
		return nil, err
	}
	m := &Model{
		name: name, cfg: cfg, prices: prices, limiter: newLimiter(cfg, deps.Share),
		budget: cmp.Or[Budget](deps.Budget, &memoryBudget{}), charges: deps.Charges, reach: reach{testing: make(chan struct{}, 1)},
	}
	m.key.Store(new(""))
	m.accepted.Store(new(firstDialect(cfg)))
	if err := m.loadKey(); err != nil {
		m.off = fmt.Sprintf("model %s has no API key: %v", name, err)
	}
	if err := m.loadHeaders(); err != nil {
		m.off = fmt.Sprintf("model %s lacks its headers: %v", name, err)
	}
	return m, nil
}

// Name returns the model's name under `models`.
func (m *Model) Name() string { return m.name }

// Config returns the model's settings with their defaults.
func (m *Model) Config() config.Model { return m.cfg }

// Off says why the model cannot be asked at all, and is empty if it can.
func (m *Model) Off() string { return m.off }

// Pause says why the provider is refusing work, and is empty again once it has accepted a call.
func (m *Model) Pause() string {
	_, reason := m.limiter.paused()
	return reason
}

// Concurrency is how many calls this process may have in flight now.
func (m *Model) Concurrency() int { return m.limiter.slots() }

// Postponed returns a *Postponed while the model is paused.
func (m *Model) Postponed() error {
	if left, reason := m.limiter.paused(); left > 0 {
		return &Postponed{For: left, Reason: reason}
	}
	return nil
}

// Fingerprint holds the settings that decide what the model replies.
func (m *Model) Fingerprint() string {
	temperature := "default"
	if m.cfg.Temperature != nil {
		temperature = fmt.Sprint(*m.cfg.Temperature)
	}
	return m.cfg.Model + " " + temperature + " " + m.cfg.ReasoningEffort
}

func withDefaults(cfg config.Model) config.Model {
	if cfg.AzureAPIVersion == "" {
		cfg.BaseURL = cmp.Or(cfg.BaseURL, openAIURL)
	}
	cfg.BaseURL = strings.TrimRight(cfg.BaseURL, "/")
	cfg.Output = cmp.Or(cfg.Output, outputAuto)
	cfg.Concurrency = cmp.Or(cfg.Concurrency, defaultConcurrency)
	cfg.Attempts = cmp.Or(cfg.Attempts, defaultAttempts)
	if cfg.ServiceTier == price.TierFlex {
		cfg.Timeout = cmp.Or(cfg.Timeout, config.Duration(defaultFlexTimeout))
	}
	cfg.Timeout = cmp.Or(cfg.Timeout, config.Duration(defaultTimeout))
	cfg.MaxInputTokens = cmp.Or(cfg.MaxInputTokens, defaultInputTokens)
	if isReasoning(cfg) {
		cfg.MaxOutputTokens = cmp.Or(cfg.MaxOutputTokens, defaultReasoningTokens)
	}
	cfg.MaxOutputTokens = cmp.Or(cfg.MaxOutputTokens, defaultOutputTokens)
	return cfg
}

func checkModel(cfg config.Model, prices price.Table) error {
	var errs []error
	refuse := func(bad bool, path, format string, args ...any) {
		if bad {
			errs = append(errs, config.Fieldf(path, format, args...))
		}
	}
	refuse(cfg.Model == "", "model", "give the provider's name for the model, such as gpt-5-mini")

	// The address is not repeated, since a key may have been pasted into it.
	if u, err := post.Parse(cfg.BaseURL); err != nil {
		errs = append(errs, config.Within("base_url", err))
	} else {
		refuse(u.User != nil || u.RawQuery != "" || u.Fragment != "", "base_url",
			"the address takes no credentials or query; use api_key_env, and azure_api_version for Azure")
		refuse(strings.HasSuffix(u.Path, "/chat/completions"), "base_url", "leave /chat/completions off the address")
	}
	errs = append(errs, config.CheckVariable("api_key_env", cfg.APIKeyEnv))
	errs = append(errs, config.CheckVariable("headers_env", cfg.HeadersEnv))
	for name, value := range cfg.Headers {
		if err := checkHeader(name, value); err != nil {
			errs = append(errs, config.Within("headers."+name, err))
		}
	}
	refuse(!slices.Contains([]string{"", "auto", "default", price.TierFlex, price.TierPriority, "scale"}, cfg.ServiceTier), "service_tier",
		"%q is not one of auto, default, flex, priority, scale", cfg.ServiceTier)
	refuse(cfg.APIKeyEnv != "" && cfg.APIKeyFile != "", "api_key_file", "give api_key_env or api_key_file, not both")

	refuse(cfg.Output != outputAuto && !slices.Contains(outputModes, cfg.Output), "output",
		"%q is not one of auto, %s", cfg.Output, strings.Join(outputModes, ", "))
	refuse(cfg.Temperature != nil && !(*cfg.Temperature >= 0 && *cfg.Temperature <= 2), "temperature", "must be from 0 to 2")
	errs = append(errs, checkParameters(cfg))

	refuse(cfg.Concurrency < 0 || cfg.Concurrency > maxConcurrency, "concurrency", "must be from 1 to %d", maxConcurrency)
	refuse(cfg.Attempts < 0 || cfg.Attempts > 20, "attempts", "must be from 1 to 20")
	refuse(cfg.Timeout < 0, "timeout", "must be above 0")
	refuse(cfg.MaxInputTokens < 0 || cfg.MaxInputTokens > 1e8, "max_input_tokens", "must be from 1 to 100000000")
	refuse(cfg.MaxOutputTokens < 0 || cfg.MaxOutputTokens > 1e8, "max_output_tokens", "must be from 1 to 100000000")
	refuse(cfg.RequestsPerMinute < 0, "requests_per_minute", "must be above 0")
	refuse(cfg.TokensPerDay < 0, "tokens_per_day", "must be above 0")
	refuse(!(cfg.USDPerDay >= 0) || math.IsInf(cfg.USDPerDay, 0), "usd_per_day", "must be a number above 0")

	_, priced := prices.Cost(cfg.Model, price.Usage{})
	refuse(cfg.USDPerDay > 0 && cfg.Model != "" && !priced, "usd_per_day",
		"%q has no known price, so its spend cannot be capped in dollars: add it under `prices`, or use tokens_per_day instead", cfg.Model)
	return errors.Join(errs...)
}
