// Package config reads the YAML file that says what is evaluated.
package config

import "github.com/tracegrade/tracegrade/trace"

// Config is a whole file with its includes, after defaults.
type Config struct {
	Include  []string         `yaml:"include"`
	Traces   Traces           `yaml:"traces"`
	Privacy  Privacy          `yaml:"privacy"`
	Prices   map[string]Price `yaml:"prices"`
	Models   map[string]Model `yaml:"models"`
	Scorers  []Scorer         `yaml:"scorers"`
	Datasets []Dataset        `yaml:"datasets"`
	Alerts   []Alert          `yaml:"alerts"`
	Export   Export           `yaml:"export"`

	file        string
	places      map[string]place // where each setting was written, by path
	schemaFiles []string
}

// Traces says when a trace is complete, how long it is kept and how home-made attributes are read.
type Traces struct {
	Quiet       Duration `yaml:"quiet"`
	MaxWait     Duration `yaml:"max_wait"`
	SessionIdle Duration `yaml:"session_idle"`
	Retention   Duration `yaml:"retention"`
	// Fields maps a trace field, such as input or session_id, to the attributes that hold it.
	Fields map[string][]string `yaml:"fields"`
}

// Values of Privacy.Store.
const (
	StoreFull     = "full"
	StoreRedacted = "redacted"
	StoreNone     = "none"
)

// Privacy says what is redacted, and where.
type Privacy struct {
	// Redact applies wherever text leaves: judges, datasets, webhooks, events. The default is true.
	Redact   *bool             `yaml:"redact"`
	Store    string            `yaml:"store"`
	Patterns map[string]string `yaml:"patterns"` // placeholder name to regular expression
	Analyser *Analyser         `yaml:"analyser"`
	// Key is the secret behind placeholders. Processes that share it give a value the same
	// placeholder. Where it is empty, each process makes up its own.
	Key string `yaml:"-"`
}

// Analyser is a service that finds more personal data. It answers as Presidio's /analyze does.
type Analyser struct {
	URL      string   `yaml:"url"`
	TokenEnv string   `yaml:"token_env"`
	Language string   `yaml:"language"`
	Entities []string `yaml:"entities"`
	MinScore *float64 `yaml:"min_score"`
	Timeout  Duration `yaml:"timeout"`
}

// Price is in US dollars a million tokens.
type Price struct {
	Input       float64    `yaml:"input"`
	Output      float64    `yaml:"output"`
	CacheRead   *float64   `yaml:"cache_read"`
	CacheWrite  *float64   `yaml:"cache_write"`
	LongContext *LongPrice `yaml:"long_context"`
}

// LongPrice is the price of a whole call whose input is over a number of tokens.
type LongPrice struct {
	Above      int64    `yaml:"above"`
	Input      float64  `yaml:"input"`
	Output     float64  `yaml:"output"`
	CacheRead  *float64 `yaml:"cache_read"`
	CacheWrite *float64 `yaml:"cache_write"`
}

// Model is an OpenAI-compatible endpoint. Its limits hold across all workers.
type Model struct {
	Model      string `yaml:"model"`
	BaseURL    string `yaml:"base_url"`
	APIKeyEnv  string `yaml:"api_key_env"`
	APIKeyFile string `yaml:"api_key_file"`
	// AzureAPIVersion switches to Azure's deployment URLs, with Model as the deployment.
	AzureAPIVersion string `yaml:"azure_api_version"`
	// Headers go with every request. HeadersEnv names a variable that holds more, for those that are secret.
	Headers     map[string]string `yaml:"headers"`
	HeadersEnv  string            `yaml:"headers_env"`
	ServiceTier string            `yaml:"service_tier"`

	Output          string   `yaml:"output"` // auto, schema, tool, json or text
	Temperature     *float64 `yaml:"temperature"`
	ReasoningEffort string   `yaml:"reasoning_effort"`
	MaxInputTokens  int      `yaml:"max_input_tokens"`
	MaxOutputTokens int      `yaml:"max_output_tokens"`
	Timeout         Duration `yaml:"timeout"`
	Attempts        int      `yaml:"attempts"`

	Concurrency       int     `yaml:"concurrency"`
	RequestsPerMinute int     `yaml:"requests_per_minute"`
	USDPerDay         float64 `yaml:"usd_per_day"`
	TokensPerDay      int64   `yaml:"tokens_per_day"`
}

// Scorer has exactly one of Rule, Judge and Webhook.
type Scorer struct {
	Name        string      `yaml:"name"`
	Description string      `yaml:"description"`
	When        string      `yaml:"when"`
	Level       trace.Level `yaml:"level"`
	Spans       string      `yaml:"spans"` // with level span: CEL over `span` that chooses them
	Rule        *Rule       `yaml:"rule"`
	Judge       *Judge      `yaml:"judge"`
	Webhook     *Webhook    `yaml:"webhook"`
	Pass        *float64    `yaml:"pass"`
	Sample      *Sample     `yaml:"sample"`
	Examples    []Example   `yaml:"examples"`
}

// Webhook is a scorer in the user's own code.
type Webhook struct {
	URL      string   `yaml:"url"`
	TokenEnv string   `yaml:"token_env"`
	Timeout  Duration `yaml:"timeout"`
	// Concurrency is the most requests that one process has under way.
	Concurrency int `yaml:"concurrency"`
	// Version is any text. Changing it starts a new scorer version, for when the code behind URL changes.
	Version string `yaml:"version"`
}

// Example is a run with a known verdict, on which `check` tests the scorer.
type Example struct {
	Name      string            `yaml:"name"`
	Input     string            `yaml:"input"`
	Output    string            `yaml:"output"`
	Documents []string          `yaml:"documents"`
	Inputs    map[string]string `yaml:"inputs"` // values for a judge's named inputs
	ToolCalls []ExampleCall     `yaml:"tool_calls"`
	Expect    string            `yaml:"expect"` // pass, fail or a choice
}

// ExampleCall is a tool call in an Example.
type ExampleCall struct {
	Name      string `yaml:"name"`
	Arguments JSON   `yaml:"arguments"`
	Result    JSON   `yaml:"result"`
	Error     bool   `yaml:"error"`
}

// Sample is a scorer's budget: one of Rate and PerHour, or neither where its model has a daily cap.
type Sample struct {
	Rate    *float64  `yaml:"rate"`
	PerHour float64   `yaml:"per_hour"`
	By      []string  `yaml:"by"`
	Strata  []Stratum `yaml:"strata"`
	// Uniform turns off the stratification by risk.
	Uniform bool `yaml:"uniform"`
}

// Stratum gives the traces that match a fixed probability.
type Stratum struct {
	Name string  `yaml:"name"`
	When string  `yaml:"when"`
	Rate float64 `yaml:"rate"`
}

// Export sends scores on as gen_ai.evaluation.result events.
type Export struct {
	OTLPEndpoint string `yaml:"otlp_endpoint"`
	HeadersEnv   string `yaml:"headers_env"`
}
