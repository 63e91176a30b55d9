package config

// Alert notifies a webhook when a metric passes a threshold, and again when it is back.
type Alert struct {
	Name      string   `yaml:"name"`
	Metric    string   `yaml:"metric"` // fail_rate, cost_per_run or tool_failure_rate
	Scorer    string   `yaml:"scorer"`
	Above     float64  `yaml:"above"`
	Window    Duration `yaml:"window"`
	MinTraces int      `yaml:"min_traces"`
	URL       string   `yaml:"url"`
	URLEnv    string   `yaml:"url_env"`
	Format    string   `yaml:"format"` // slack or json
}
