package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/post"
	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/trace"
)

// Alert notifies a webhook when a metric passes a threshold, and again when it is back. Or it tells of
// problems: as they come, or in a digest.
type Alert struct {
	Name      string   `yaml:"name"`
	Metric    string   `yaml:"metric"`
	Scorer    string   `yaml:"scorer"`
	Schedule  string   `yaml:"schedule"` // of a digest
	Above     float64  `yaml:"above"`
	Window    Duration `yaml:"window"`
	MinTraces int      `yaml:"min_traces"`
	URL       string   `yaml:"url"`
	URLEnv    string   `yaml:"url_env"`
	Format    string   `yaml:"format"` // empty chooses by the address

	Service     string `yaml:"service"`
	Environment string `yaml:"environment"`
	Agent       string `yaml:"agent"`
	Model       string `yaml:"model"`
	Version     string `yaml:"version"`
}

// Scope is the traffic that the alert watches.
func (a Alert) Scope() trace.Scope {
	return trace.Scope{Service: a.Service, Environment: a.Environment, Agent: a.Agent, Model: a.Model, Version: a.Version}
}

// Values of Alert.Metric.
const (
	MetricFailRate         = "fail_rate"
	MetricToolFailureRate  = "tool_failure_rate"
	MetricCostPerRun       = "cost_per_run"
	MetricCostPerRunP95    = "cost_per_run_p95"
	MetricNewProblem       = "new_problem"
	MetricRegressedProblem = "regressed_problem"
	MetricDigest           = "digest"
)

// Values of Alert.Format.
const (
	FormatSlack = "slack"
	FormatJSON  = "json"
)

// IsRate reports whether the alert watches a share from 0 to 1, as opposed to dollars.
func (a Alert) IsRate() bool { return a.Metric == MetricFailRate || a.Metric == MetricToolFailureRate }

// OfProblems reports whether the alert tells of problems, and so has no threshold.
func (a Alert) OfProblems() bool {
	return a.Metric == MetricNewProblem || a.Metric == MetricRegressedProblem || a.Metric == MetricDigest
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// CheckVariable refuses a setting at path that should name an environment variable, and may be empty.
// It does not repeat the value, which may be the secret itself.
func CheckVariable(path, name string) error {
	if name == "" || variableName.MatchString(name) {
		return nil
	}
	return Fieldf(path, "give the name of an environment variable, not its value or a $ expression")
}

// CheckAlerts applies the defaults of alerts, and checks them and the export of scores. The paths of its
// FieldErrors start at the root. Variables need not be set, so that a config can be checked without its secrets.
func (c *Config) CheckAlerts() error {
	var errs []error
	require := func(ok bool, path, format string, args ...any) {
		if !ok {
			errs = append(errs, Fieldf(path, format, args...))
		}
	}
	var scorers []string
	for _, s := range c.Scorers {
		scorers = append(scorers, s.Name)
	}
	for i := range c.Alerts {
		a, at := &c.Alerts[i], fmt.Sprintf("alerts[%d]", i)
		if a.Metric == "" && a.Schedule != "" {
			a.Metric = MetricDigest
		} else if a.Metric == "" && a.Scorer != "" {
			a.Metric = MetricFailRate
		}
		if a.OfProblems() {
			a.Window, a.MinTraces = cmp.Or(a.Window, Duration(24*time.Hour)), cmp.Or(a.MinTraces, 1)
		}
		a.Window, a.MinTraces = cmp.Or(a.Window, Duration(time.Hour)), cmp.Or(a.MinTraces, 10)

		require(validName.MatchString(a.Name), at+".name", nameRule)
		require(!slices.ContainsFunc(c.Alerts[:i], func(o Alert) bool { return o.Name == a.Name }), at+".name", "%q is already the name of an alert", a.Name)
		errs = append(errs, oneOf(at+".metric", a.Metric, MetricFailRate, MetricToolFailureRate, MetricCostPerRun, MetricCostPerRunP95,
			MetricNewProblem, MetricRegressedProblem, MetricDigest))
		if a.Metric == MetricFailRate || a.OfProblems() && a.Scorer != "" {
			require(slices.Contains(scorers, a.Scorer), at+".scorer", "there is no scorer %q%s", a.Scorer, suggest.Hint(a.Scorer, scorers))
		} else {
			require(a.Scorer == "", at+".scorer", "only fail_rate takes a scorer, among the metrics with a threshold")
		}
		if hasThreshold := a.Above != 0 || c.has(at+".above"); a.OfProblems() {
			require(!hasThreshold, at+".above", "%s has no threshold; min_traces says how many failures make a problem worth telling of", a.Metric)
		} else {
			require(hasThreshold, at, "an alert needs `above`, its threshold")
		}
		if a.Metric == MetricDigest && a.Schedule != "" {
			_, err := ParseSchedule(a.Schedule)
			errs = append(errs, Within(at+".schedule", err))
		} else {
			require(a.Metric != MetricDigest, at, `a digest needs a schedule, such as "0 9 * * 1-5"`)
			require(a.Schedule == "", at+".schedule", "only a digest takes a schedule")
		}
		if a.IsRate() {
			require(a.Above >= 0 && a.Above < 1, at+".above", "must be a share from 0 to below 1, such as 0.05 for 5%%")
		} else {
			require(a.Above >= 0 && !math.IsInf(a.Above, 0), at+".above", "must be an amount in dollars")
		}
		require(a.Window > 0, at+".window", "must be above zero")
		require(a.MinTraces > 0, at+".min_traces", "must be above zero")
		require(a.URL == "" || a.URLEnv == "", at+".url_env", "give url or url_env, not both")
		errs = append(errs, checkAddress(at+".url", a.URL), CheckVariable(at+".url_env", a.URLEnv))
		if a.Format != "" {
			errs = append(errs, oneOf(at+".format", a.Format, FormatSlack, FormatJSON))
		}
	}
	require(c.Export.OTLPEndpoint != "" || c.Export.HeadersEnv == "", "export.headers_env", "needs otlp_endpoint")
	errs = append(errs, checkAddress("export.otlp_endpoint", c.Export.OTLPEndpoint), CheckVariable("export.headers_env", c.Export.HeadersEnv))
	return errors.Join(errs...)
}

func checkAddress(path, address string) error {
	if address == "" {
		return nil
	}
	_, err := post.Parse(address)
	return Within(path, err)
}
