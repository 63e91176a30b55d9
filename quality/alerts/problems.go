package alerts

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const (
	problemsPerNotice = 10
	// maxTold bounds the problems that an alert remembers. Past it, all that have come so far count as told.
	maxTold = 500
)

// Told is the part of an alert's state that says which problems it has told of. A notice of problems
// quotes traces, so it is never stored: it is made anew at each check until the webhook takes it.
type Told struct {
	// From is the arrival before which nothing is news.
	From time.Time `json:"from,omitzero"`
	// Problems has when each was told of, by its id and, for a regression, when it was resolved.
	Problems map[string]time.Time `json:"told,omitempty"`
}

// problemsNotice is the body of a JSON webhook for new or regressed problems, and for a digest.
type problemsNotice struct {
	ID       string          `json:"id"`
	Status   string          `json:"status"`
	Alert    string          `json:"alert"`
	Metric   string          `json:"metric"`
	Scope    trace.Scope     `json:"scope,omitzero"`
	Time     time.Time       `json:"time"`
	Text     string          `json:"text"`
	Problems []listedProblem `json:"problems"`
	More     int64           `json:"more,omitzero"`
	Scorers  []listedScorer  `json:"scorers,omitempty"`
}

type listedProblem struct {
	problems.Heading
	Failures int64    `json:"failures"`
	Share    *float64 `json:"share,omitempty"`
	Trend    string   `json:"trend,omitempty"`
}

// checkProblems tells, in one notice, of the problems that are new or have regressed since the last.
func checkProblems(ctx context.Context, m *meter, a config.Alert, s *state) (changed bool, err error) {
	if windowStart := m.now.Add(-time.Duration(a.Window)); s.DeliveryError == "" && s.From.Before(windowStart) {
		s.From = windowStart
	}
	query := store.ProblemQuery{FailureFilter: store.FailureFilter{Scope: a.Scope(), Scorers: m.scorersOf(a)}, PerScorer: maxTold + problemsPerNotice}
	status := "new"
	if query.Statuses, query.NewSince = []string{store.ProblemOpen}, s.From; a.Metric == config.MetricRegressedProblem {
		status, query.Statuses, query.NewSince, query.SeenSince = "regressed", []string{store.ProblemRegressed}, time.Time{}, s.From
	}
	rows, err := m.store.Problems(ctx, query)
	if err != nil {
		return false, err
	}
	n := problemsNotice{Status: status}
	var keys []string
	current, unread := map[string]bool{}, map[string]int64{}
	for _, row := range rows {
		key := row.ID
		if a.Metric == config.MetricRegressedProblem {
			key += fmt.Sprint("@", row.ResolvedAt.UnixMicro())
		}
		current[key], unread[row.Scorer] = true, max(0, row.OfScorer-int64(query.PerScorer))
		if _, told := s.Problems[key]; told || row.Ungrouped || row.Failures < int64(a.MinTraces) {
			continue
		}
		if keys = append(keys, key); len(n.Problems) < problemsPerNotice {
			n.Problems = append(n.Problems, listedProblem{Heading: problems.HeadingOf(row), Failures: row.Failures})
		}
	}
	if len(keys) == 0 {
		changed, s.DeliveryError = s.DeliveryError != "", ""
		return changed, nil
	}
	n.More = int64(len(keys) - len(n.Problems))
	for _, count := range unread {
		n.More += count
	}
	headline := format.Plural(int64(len(n.Problems))+n.More, status+" problem") + inScope(a)
	lines := []string{headline + ":"}
	for _, p := range n.Problems {
		lines = append(lines, fmt.Sprintf("- %s (%s, %s, id %s)", p.Title, p.Scorer, format.Plural(p.Failures, "failure"), p.ID))
	}
	if n.More > 0 {
		lines = append(lines, "And "+format.Count(n.More)+" more.")
	}
	n.ID = fmt.Sprintf("%s-%.6x-%s", a.Name, sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(keys)), " "))), status)
	if err := s.tell(ctx, m, a, n, lines, headline+"."); err != nil {
		return true, err
	}

	// A problem is remembered for as long as it could be found again.
	maps.DeleteFunc(s.Problems, func(key string, told time.Time) bool { return !current[key] && told.Before(s.From) })
	if s.Problems == nil {
		s.Problems = map[string]time.Time{}
	}
	for _, key := range keys {
		s.Problems[key] = m.now
	}
	if len(s.Problems) > maxTold && a.Metric == config.MetricNewProblem {
		s.Told = Told{From: m.now}
	}
	return true, nil
}

// tell sends a notice, and keeps a line on it that quotes no trace.
func (s *state) tell(ctx context.Context, m *meter, a config.Alert, n problemsNotice, lines []string, record string) error {
	n.Alert, n.Metric, n.Scope, n.Time = a.Name, a.Metric, a.Scope(), m.now
	n.Problems = append([]listedProblem{}, n.Problems...)
	// Titles are redacted when they are made. This covers those from before the privacy settings changed, and people's own.
	mask, err := m.set.Config.Redactor.Learn(ctx, nil, lines...)
	if err == nil {
		for i, p := range n.Problems {
			n.Problems[i].Title = mask.Text(p.Title)
			for j := range lines {
				lines[j] = strings.Replace(lines[j], "- "+p.Title, "- "+n.Problems[i].Title, 1)
			}
		}
		n.Text = fmt.Sprintf("[%s] %s: %s", strings.ToUpper(n.Status), a.Name, strings.Join(lines, "\n"))
		err = send(ctx, a, n.ID, n.Text, n)
	}
	if err != nil {
		s.DeliveryError = err.Error()
		return err
	}
	s.DeliveryError = ""
	told := Event{Time: m.now, Status: n.Status, Text: record}
	for _, p := range n.Problems {
		told.Problems = append(told.Problems, p.ID)
	}
	s.remember(told)
	return nil
}

// checkUnstored runs a check whose notices have no outbox.
func checkUnstored(ctx context.Context, m *meter, a config.Alert, s *state) error {
	check := checkProblems
	if a.Metric == config.MetricDigest {
		check = checkDigest
	}
	s.Firing, s.Reading, s.Outbox = false, nil, nil // left from when the name was another kind of alert's
	changed, err := check(ctx, m, a, s)
	if changed {
		err = errors.Join(err, m.store.SetState(context.WithoutCancel(ctx), statePrefix+a.Name, s))
	}
	return err
}

func (m *meter) scorersOf(a config.Alert) []string {
	if a.Scorer != "" {
		return []string{a.Scorer}
	}
	return m.set.Config.ScorerNames()
}

// inScope follows a sentence's subject, as in "2 new problems with environment production".
func inScope(a config.Alert) string {
	if a.Scope() == (trace.Scope{}) {
		return ""
	}
	return " with " + a.Scope().Describe()
}
