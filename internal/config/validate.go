package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	// DefaultModel is the model of a judge that names none, unless there is only one.
	DefaultModel = "default"
	// DefaultPerHour is the budget of a judge that was given none.
	DefaultPerHour = 100
)

// Default returns the config of an empty file.
func Default() *Config {
	return &Config{
		Traces: Traces{
			Quiet:       Duration(10 * time.Second),
			MaxWait:     Duration(10 * time.Minute),
			SessionIdle: Duration(30 * time.Minute),
			Retention:   Duration(30 * day),
		},
		Privacy: Privacy{Redact: new(true), Store: StoreFull},
	}
}

func (c *Config) applyDefaults() {
	if !c.has("traces.max_wait") {
		c.Traces.MaxWait = max(c.Traces.MaxWait, c.Traces.Quiet)
	}
	for i := range c.Scorers {
		s := &c.Scorers[i]
		s.Level = cmp.Or(s.Level, trace.LevelTrace)
		s.Pass = cmp.Or(s.Pass, new(0.5))
		if w := s.Webhook; w != nil {
			w.Timeout = cmp.Or(w.Timeout, Duration(10*time.Second))
			w.Concurrency = cmp.Or(w.Concurrency, 16)
		}
		if s.Judge == nil {
			continue
		}
		if s.Judge.Model == "" {
			s.Judge.Model = DefaultModel
			if len(c.Models) == 1 {
				s.Judge.Model = slices.Collect(maps.Keys(c.Models))[0]
			}
		}
		model := c.Models[s.Judge.Model]
		if s.Sample == nil {
			s.Sample = &Sample{PerHour: DefaultPerHour}
		} else if s.Sample.Rate == nil && !c.has(fmt.Sprintf("scorers[%d].sample.per_hour", i)) &&
			model.USDPerDay == 0 && model.TokensPerDay == 0 {
			s.Sample.PerHour = DefaultPerHour
		}
	}
}

// has reports whether a setting was written, as opposed to left at its default.
func (c *Config) has(path string) bool {
	_, ok := c.places[path]
	return ok
}

// Names go into queue subjects, metric labels and addresses.
var validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

const nameRule = "a name is up to 64 ASCII letters, digits, _ and -, and starts with a letter"

func (c *Config) validate() error {
	var errs []error
	require := func(ok bool, path, format string, args ...any) {
		if !ok {
			errs = append(errs, Fieldf(path, format, args...))
		}
	}
	t := c.Traces
	require(t.MaxWait >= t.Quiet, "traces.max_wait", "must be at least quiet (%s)", t.Quiet)
	require(t.SessionIdle > 0, "traces.session_idle", "must be above zero")
	require(t.Retention >= t.MaxWait && t.Retention > 0, "traces.retention", "must be at least max_wait (%s)", t.MaxWait)
	errs = append(errs, oneOf("privacy.store", c.Privacy.Store, StoreFull, StoreRedacted, StoreNone))

	for name, p := range c.Prices {
		checkPrice := func(at string, input, output float64, read, write *float64) {
			require(c.has(at+".input") && c.has(at+".output"), at, "needs input and output, in dollars a million tokens")
			require(min(input, output, *cmp.Or(read, &input), *cmp.Or(write, &input)) >= 0, at, "a price cannot be negative")
		}
		checkPrice("prices."+name, p.Input, p.Output, p.CacheRead, p.CacheWrite)
		if long, at := p.LongContext, "prices."+name+".long_context"; long != nil {
			checkPrice(at, long.Input, long.Output, long.CacheRead, long.CacheWrite)
			require(long.Above > 0, at, "needs above, the number of input tokens past which this price applies")
		}
	}
	for name, m := range c.Models {
		at := "models." + name
		require(validName.MatchString(name), at, nameRule)
		// Zero reads as "spend nothing" and would mean "no cap".
		require(m.USDPerDay != 0 || !c.has(at+".usd_per_day"), at+".usd_per_day", "must be above zero; leave it out for no cap")
		require(m.TokensPerDay != 0 || !c.has(at+".tokens_per_day"), at+".tokens_per_day", "must be above zero; leave it out for no cap")
	}

	first := map[string]place{}
	for i, s := range c.Scorers {
		at := fmt.Sprintf("scorers[%d]", i)
		if earlier, ok := first[s.Name]; ok && s.Name != "" {
			require(false, at+".name", "%q is already the name of the scorer at %s:%d", s.Name, earlier.file, earlier.line)
		} else {
			first[s.Name] = c.places[at]
		}
		require(s.Name != "", at, "a scorer needs a name")
		require(s.Name == "" || validName.MatchString(s.Name), at+".name", nameRule)
		kinds := slices.DeleteFunc([]bool{s.Rule != nil, s.Judge != nil, s.Webhook != nil}, func(set bool) bool { return !set })
		require(len(kinds) == 1, at, "a scorer needs exactly one of rule, judge and webhook")
		errs = append(errs, oneOf(at+".level", string(s.Level), string(trace.LevelTrace), string(trace.LevelSpan), string(trace.LevelSession)))
		require(s.Spans == "" || s.Level == trace.LevelSpan, at+".spans", "needs `level: span`")
		require(*s.Pass >= 0 && *s.Pass <= 1, at+".pass", "must be from 0 to 1")
		require(!c.has(at+".sample.per_hour") || s.Sample.PerHour > 0, at+".sample.per_hour", "must be above zero")
		if s.Judge != nil {
			_, known := c.Models[s.Judge.Model]
			require(known, at+".judge.model", "there is no model %q under models%s", s.Judge.Model,
				suggest.Hint(s.Judge.Model, slices.Collect(maps.Keys(c.Models))))
		}
	}
	return errors.Join(errs...)
}

func oneOf(path, value string, allowed ...string) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return Fieldf(path, "unknown value %q%s", value, suggest.Hint(value, allowed))
}
