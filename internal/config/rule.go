package config

// Rule has exactly one check, and the options that go with it.
type Rule struct {
	Expr string `yaml:"expr"`

	// Checks of a text, which is the output unless Of gives another.
	Contains    []string `yaml:"contains"`
	ContainsAny []string `yaml:"contains_any"`
	NotContains []string `yaml:"not_contains"`
	Equals      string   `yaml:"equals"`
	Regex       string   `yaml:"regex"`
	NotRegex    string   `yaml:"not_regex"`
	ValidJSON   bool     `yaml:"valid_json"`
	JSONSchema  JSON     `yaml:"json_schema"`
	Length      *Length  `yaml:"length"`
	NoRefusal   bool     `yaml:"no_refusal"`
	NoPII       bool     `yaml:"no_pii"`

	// Checks of the run.
	NoToolErrors       bool     `yaml:"no_tool_errors"`
	ValidToolArguments bool     `yaml:"valid_tool_arguments"`
	NoRetryLoop        bool     `yaml:"no_retry_loop"`
	RequiredTools      []string `yaml:"required_tools"`
	ForbiddenTools     []string `yaml:"forbidden_tools"`
	ToolOrder          []string `yaml:"tool_order"`
	MaxCostUSD         float64  `yaml:"max_cost_usd"`
	MaxLatency         Duration `yaml:"max_latency"`
	MaxTokens          int64    `yaml:"max_tokens"`
	NotCutOff          bool     `yaml:"not_cut_off"`

	// Options.
	Of             string   `yaml:"of"`
	IgnoreCase     bool     `yaml:"ignore_case"`
	Kinds          []string `yaml:"kinds"`
	AllowFromUser  bool     `yaml:"allow_from_user"`
	AllowRecovered bool     `yaml:"allow_recovered"`
	MaxAttempts    int      `yaml:"max_attempts"`
}

// Length bounds a text, in characters. A zero Max is no bound.
type Length struct {
	Min int `yaml:"min"`
	Max int `yaml:"max"`
}

// JSON is a text as it was written, or else the JSON form of whatever YAML stood there.
type JSON string
