package config

// Dataset says which traces are promoted to a regression dataset.
type Dataset struct {
	Name       string   `yaml:"name"`
	Scorers    []string `yaml:"scorers"`  // promote what fails one of these
	Feedback   []string `yaml:"feedback"` // or has bad feedback under one of these names
	Labels     []string `yaml:"labels"`   // or was labelled as failing one of these scorers
	When       string   `yaml:"when"`
	Schedule   string   `yaml:"schedule"`
	MaxCases   int      `yaml:"max_cases"`
	PerProblem int      `yaml:"per_problem"`
	Review     bool     `yaml:"review"` // new cases wait for approval
	Draft      *bool    `yaml:"draft"`  // a model drafts new cases' sentences; the default is true
}

// ScorerNames returns the names that datasets and their cases can refer to.
func (c *Config) ScorerNames() []string {
	names := make([]string, len(c.Scorers))
	for i, s := range c.Scorers {
		names[i] = s.Name
	}
	return names
}
