package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/server/setup"
	"github.com/tracegrade/tracegrade/trace"
)

// checkReport is the result of `check`.
type checkReport struct {
	OK      bool            `json:"ok"`
	Faults  []config.Fault  `json:"faults"`
	Scorers []checkedScorer `json:"scorers"`
}

type checkedScorer struct {
	Name     string           `json:"name"`
	Kind     string           `json:"kind"`
	Version  string           `json:"version"`
	Sees     string           `json:"sees"`
	Off      string           `json:"off,omitempty"`
	Examples []checkedExample `json:"examples"`
}

type checkedExample struct {
	Name   string       `json:"name"`
	Expect string       `json:"expect"`
	Met    bool         `json:"met"`
	Score  *trace.Score `json:"score"` // nil where it was not run
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Validate a config and run its examples",
		Long: "Validate a config and run its scorers' examples. The examples of a judge with no key are not run.\n" +
			"Exit status: 0 fine, 1 the config is wrong or an example got another verdict, 2 it could not be checked.",
		Args: cobra.MaximumNArgs(1),
	}
	flag, asJSON := configFlag(cmd), jsonFlag(cmd)
	offline := cmd.Flags().Bool("offline", false, "call no judge and no webhook")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path := findConfig(append(args, *flag)[0])
		if path == "" {
			return fmt.Errorf("there is no %s here; name a file, or write one with `tracegrade init`", defaultConfigFile)
		}
		report := checkReport{Faults: []config.Fault{}, Scorers: []checkedScorer{}}
		set, err := setup.Load(path, setup.Options{})
		if faults, ok := errors.AsType[config.Faults](err); ok {
			report.Faults = faults
			fmt.Fprintln(cmd.ErrOrStderr(), printable(faults.Error()))
			err = nil
		} else if err != nil {
			return err
		} else {
			err = report.runExamples(cmd.Context(), set, *offline)
		}

		if *asJSON {
			err = errors.Join(err, printJSON(cmd.OutOrStdout(), report))
		} else if set != nil {
			report.print(cmd.OutOrStdout(), path)
		}
		if err == nil && !report.OK {
			return errFailed
		}
		return err
	}
	return cmd
}

// runExamples returns an error when a judge or a webhook gave no verdict, which says nothing about the config.
func (r *checkReport) runExamples(ctx context.Context, set *scorers.Set, offline bool) error {
	var calls errgroup.Group
	for _, s := range set.All() {
		examples := s.Examples()
		checked := checkedScorer{s.Name, s.Kind(), s.Version, sees(s.Config), s.Off(), make([]checkedExample, len(examples))}
		r.Scorers = append(r.Scorers, checked)
		for i, e := range examples {
			result := &checked.Examples[i]
			*result = checkedExample{Name: cmp.Or(e.Name, fmt.Sprint("example ", i+1)), Expect: e.Expect}
			remote := s.Config.Rule == nil
			if checked.Off != "" || offline && remote {
				continue
			}
			calls.Go(func() error {
				score, met, err := s.RunExample(ctx, e)
				if err == nil && remote && score.Status == trace.Errored {
					err = errors.New(score.Reason)
				}
				if err != nil {
					return fmt.Errorf("%s, %s: %w", s.Name, result.Name, err)
				}
				result.Score, result.Met = &score, met
				return nil
			})
		}
	}
	err := calls.Wait()
	r.OK = err == nil
	for _, s := range r.Scorers {
		for _, e := range s.Examples {
			r.OK = r.OK && (e.Met || e.Score == nil)
		}
	}
	return err
}

// sees puts a scorer's budget in words.
func sees(c config.Scorer) string {
	unit := "trace"
	if c.Level == trace.LevelSession {
		unit = "session"
	}
	if c.When != "" {
		unit = "matching " + unit
	}
	switch {
	case c.Sample == nil:
		return "every " + unit
	case c.Sample.Rate != nil:
		return fmt.Sprintf("%.4g%% of %ss", 100**c.Sample.Rate, unit)
	case c.Sample.PerHour > 0:
		return fmt.Sprintf("%g %ss an hour", c.Sample.PerHour, unit)
	}
	return "what the daily cap pays for"
}

func (r *checkReport) print(w io.Writer, path string) {
	table := newTable(w, "scorer", "kind", "version", "sees", "examples")
	var notes []string
	for _, s := range r.Scorers {
		if s.Off != "" {
			notes = append(notes, fmt.Sprintf("%s is off: %s", s.Name, s.Off))
		}
		run, met := 0, 0
		for _, e := range s.Examples {
			if e.Score == nil {
				continue
			}
			if run++; e.Met {
				met++
			} else {
				notes = append(notes, fmt.Sprintf("FAIL %s, %s: expected %s, got %s: %s", s.Name, e.Name, e.Expect, exampleVerdict(e.Score), e.Score.Reason))
			}
		}
		examples := "-"
		if run > 0 {
			examples = fmt.Sprintf("%d of %d met", met, len(s.Examples))
		} else if len(s.Examples) > 0 {
			examples = fmt.Sprintf("%d not run", len(s.Examples))
		}
		table.AppendRow([]any{s.Name, s.Kind, s.Version, s.Sees, examples})
	}
	if len(r.Scorers) == 0 {
		notes = append(notes, "There are no scorers: traces will be stored and not scored.")
	} else {
		table.Render()
		fmt.Fprintln(w)
	}
	for _, note := range notes {
		fmt.Fprintln(w, printable(note))
	}
	if r.OK {
		fmt.Fprintln(w, path, "is valid.")
	}
}

func exampleVerdict(s *trace.Score) string {
	verdict := "pass"
	if s.Status != trace.OK {
		return string(s.Status)
	} else if s.Failed() {
		verdict = "fail"
	}
	if s.Label != "" {
		verdict += " (" + s.Label + ")"
	}
	return verdict
}
