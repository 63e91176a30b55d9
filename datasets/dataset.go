package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/robfig/cron/v3"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/trace"
)

// Defaults of a dataset's settings.
const (
	DefaultMaxCases   = 5000
	DefaultPerProblem = 10
	DefaultSchedule   = "@every 1m"
)

// Dataset is a configured dataset, ready to choose traces.
type Dataset struct {
	Name     string
	Schedule cron.Schedule
	Policy   Policy
	// Config has the defaults applied.
	Config config.Dataset
	// WhenReads are the scorers whose values `when` reads.
	WhenReads []string

	when *expr.Program
}

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)

// CheckName refuses a name that would not do in a URL or as a file's name.
func CheckName(name string) error {
	if !validName.MatchString(name) || utf8.RuneCountInString(name) > 64 {
		return fmt.Errorf("%q is not a dataset name: use up to 64 letters, digits, _, . and -", name)
	}
	return nil
}

// Build checks and compiles a config's datasets. Its errors are config.FieldErrors.
func Build(cfg *config.Config) ([]*Dataset, error) {
	var all []*Dataset
	var errs []error
	for i, c := range cfg.Datasets {
		fail := func(field string, err error) {
			if err != nil {
				errs = append(errs, &config.FieldError{Path: fmt.Sprintf("datasets[%d].%s", i, field), Err: err})
			}
		}
		if slices.ContainsFunc(all, func(d *Dataset) bool { return d.Name == c.Name }) {
			fail("name", fmt.Errorf("there is already a dataset named %q", c.Name))
		}
		all = append(all, build(c, cfg.ScorerNames(), fail))
	}
	return all, errors.Join(errs...)
}

func build(c config.Dataset, scorers []string, fail func(field string, err error)) *Dataset {
	c.Schedule, c.MaxCases = cmp.Or(c.Schedule, DefaultSchedule), cmp.Or(c.MaxCases, DefaultMaxCases)
	c.PerProblem = cmp.Or(c.PerProblem, DefaultPerProblem)
	d := &Dataset{Name: c.Name, Config: c, Policy: Policy{MaxCases: c.MaxCases, PerProblem: c.PerProblem, Review: c.Review, Draft: c.Draft == nil || *c.Draft}}
	fail("name", CheckName(c.Name))
	if d.SelectsByWhen() && c.When == "" {
		fail("name", errors.New("say what to promote, with scorers, feedback, labels or when"))
	}
	if c.PerProblem < 0 {
		fail("per_problem", errors.New("must be above zero"))
	}
	if c.MaxCases < 0 {
		fail("max_cases", errors.New("must be above zero"))
	}
	checkNames := func(key string, names []string) {
		for i, name := range names {
			if !slices.Contains(scorers, name) {
				fail(fmt.Sprintf("%s[%d]", key, i), fmt.Errorf("no scorer is named %q%s", name, suggest.Hint(name, scorers)))
			}
		}
	}
	checkNames("scorers", c.Scorers)
	checkNames("labels", c.Labels)
	var err error
	d.Schedule, err = config.ParseSchedule(c.Schedule)
	fail("schedule", err)
	if c.When != "" {
		if d.when, err = expr.CompileBool(c.When, expr.Scope{Scores: scorers}); err == nil && d.when.ReadsScores() {
			d.WhenReads = slices.DeleteFunc(slices.Clone(scorers), func(name string) bool { return !strings.Contains(c.When, name) })
			if len(d.WhenReads) == 0 { // it reads them all, as in scores.exists(…)
				d.WhenReads = scorers
			}
		}
		fail("when", err)
	}
	return d
}

// SelectsByWhen reports whether `when` alone chooses the traces, with no scorers, feedback or labels to narrow them.
func (d *Dataset) SelectsByWhen() bool {
	return len(d.Config.Scorers)+len(d.Config.Feedback)+len(d.Config.Labels) == 0
}

// Selection changes when the dataset may want traces that it passed over before.
func (d *Dataset) Selection() string {
	c := d.Config
	selection := fmt.Sprintf("%q %q %q %d", c.Scorers, c.Feedback, c.When, c.MaxCases) + strings.Join(c.Labels, " ")
	if c.PerProblem != DefaultPerProblem { // so that a dataset from before the setting is not gone through again
		selection += fmt.Sprint(" ", c.PerProblem)
	}
	return digest(selection)
}

// Selects reports whether a trace belongs in the dataset, and for failing which scorers.
// A `when` that reads a fact which the trace lacks does not match.
func (d *Dataset) Selects(s trace.Scored) (scorers []string, ok bool) {
	if s.Trace.JudgeCall {
		return nil, false
	}
	failed := FailedScorers(s.Scores)
	scorers = slices.DeleteFunc(slices.Clone(failed), func(name string) bool { return !slices.Contains(d.Config.Scorers, name) })
	if scorers = union(scorers, labelledScorers(s.Trace)); len(scorers) == 0 {
		if !d.SelectsByWhen() && !d.hasBadFeedback(s.Trace) {
			return nil, false
		}
		scorers = failed
	}
	if d.when == nil {
		return scorers, true
	}
	values := map[string]float64{}
	for _, score := range verdicts(s.Scores) {
		values[score.Scorer] = score.Value
	}
	ok, err := d.when.Bool(expr.Vars{Trace: s.Trace, Scores: values})
	return scorers, ok && err == nil
}

func (d *Dataset) hasBadFeedback(t *trace.Trace) bool {
	values := t.FeedbackValues()
	return slices.ContainsFunc(d.Config.Feedback, func(name string) bool {
		value, given := values[name]
		return given && trace.IsBadFeedback(name, value)
	})
}
