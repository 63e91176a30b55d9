package gate

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/datasets"
)

// Change is how a case differs from the baseline.
type Change string

// Only Regressed fails the gate.
const (
	Regressed    Change = "regressed"
	Fixed        Change = "fixed"
	StillFailing Change = "still_failing"
	NewFailure   Change = "new_failure" // the baseline lacks the case, or the scorers that it fails
)

// Baseline is how each case did when it was last recorded.
type Baseline struct {
	Cases map[string]Recorded `json:"cases"`
}

// Recorded is one case in a Baseline.
type Recorded struct {
	Status Status `json:"status"`
	// Scorers are those that a passed case was held to. Promotion may add others later.
	Scorers []string `json:"scorers,omitempty"`
}

// ReadBaseline refuses whatever is not a baseline, since an empty one would let every failure through.
func ReadBaseline(path string) (*Baseline, error) {
	var found *Baseline
	errOther := errors.New(`this is not a baseline, which is one JSON object with the key "cases"`)
	err := datasets.ReadRecords(path, func(_ []byte, b Baseline) error {
		if found != nil || b.Cases == nil {
			return errOther
		}
		found = &Baseline{Cases: map[string]Recorded{}}
		for id, c := range b.Cases {
			if c.Status != Passed && c.Status != Failed {
				return fmt.Errorf("case %s has the status %q, not %q or %q", id, c.Status, Passed, Failed)
			}
			found.Cases[strings.TrimSpace(id)] = c
		}
		return nil
	})
	if err == nil && found == nil {
		err = fmt.Errorf("%s: %w", path, errOther)
	}
	return found, err
}

// Update records the passes and failures of a run. A regression is recorded only if it is accepted.
func (b *Baseline) Update(r *Report, acceptRegressions bool) {
	if b.Cases == nil {
		b.Cases = map[string]Recorded{}
	}
	for _, c := range r.Cases {
		switch {
		case c.Status == Passed:
			passed := c.Attempts[slices.IndexFunc(c.Attempts, func(a Attempt) bool { return a.Status == Passed })]
			recorded := Recorded{Status: Passed}
			for _, s := range passed.Scores {
				recorded.Scorers = append(recorded.Scorers, s.Scorer)
			}
			b.Cases[c.ID] = recorded
		case c.Status == Failed && (b.Cases[c.ID].Status != Passed || acceptRegressions):
			b.Cases[c.ID] = Recorded{Status: Failed}
		}
	}
}

// Write stores the baseline with a case to a line, in order of id.
func (b *Baseline) Write(path string) error {
	var lines []string
	for _, id := range slices.Sorted(maps.Keys(b.Cases)) {
		lines = append(lines, fmt.Sprintf("  %s: %s", datasets.Encode(id), datasets.Encode(b.Cases[id])))
	}
	return os.WriteFile(path, []byte("{\"cases\": {\n"+strings.Join(lines, ",\n")+"\n}}\n"), 0o666)
}

// compare sets Change and Blocking.
func (r *Result) compare(b *Baseline, allowNotRun bool) {
	mustFix := r.Status != Passed
	if b != nil {
		before := b.Cases[r.ID]
		mustFix = mustFix && before.Status == Passed && (r.Problem != "" || r.lacksAPassOf(before.Scorers))
		switch {
		case r.Status == Passed && before.Status == Failed:
			r.Change = Fixed
		case r.Status != Failed: // only a verdict is a change
		case mustFix:
			r.Change = Regressed
		case before.Status == Failed:
			r.Change = StillFailing
		default:
			r.Change = NewFailure
		}
	}
	r.Blocking = r.Status == Errored || mustFix && (r.Status == Failed || !allowNotRun)
}

// lacksAPassOf reports whether some attempt did not pass one of the scorers that the case used to pass.
func (r *Result) lacksAPassOf(passed []string) bool {
	return len(passed) == 0 || slices.ContainsFunc(r.Attempts, func(a Attempt) bool {
		return slices.ContainsFunc(passed, func(name string) bool {
			return !slices.ContainsFunc(a.Scores, func(s Score) bool { return s.Scorer == name && s.Status == Passed })
		})
	})
}
