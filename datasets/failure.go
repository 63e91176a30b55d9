package datasets

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/trace"
)

// ErrNoRequest is returned for a trace that was recorded without the user's text.
var ErrNoRequest = errors.New("the trace holds no request that could be asked again")

// minStandalone is the length in bytes, about five English words, below which a canonical request
// such as "yes" or "cancel it" is taken to mean nothing without its conversation.
const minStandalone = 20

// Failure is a trace on its way to becoming a case. Most failures fold into a case that exists,
// so the costly part, redacting the whole trace, waits until Case is called.
type Failure struct {
	// CaseID is the same for all rewordings of one request to one agent.
	CaseID  string
	TraceID string
	// SessionID and UserID let a deletion find the case after its trace has expired.
	SessionID, UserID string
	// Scorers are the failed scorers that it is promoted for.
	Scorers []string

	// standaloneID is the CaseID that the failing request would have at the start of a conversation.
	standaloneID string
	group        Group
	scored       trace.Scored
	blamed       string
	redactor     *redact.Redactor
}

// NewFailure prepares a trace for promotion on account of the named scorers.
func NewFailure(s trace.Scored, scorers []string, r *redact.Redactor) (*Failure, error) {
	t := s.Trace
	turns := requestTurns(t)
	if len(turns) == 0 {
		return nil, ErrNoRequest
	}
	f := &Failure{TraceID: t.TraceID, SessionID: t.SessionID, UserID: t.UserID, Scorers: slices.Sorted(slices.Values(scorers)), scored: s, redactor: r}
	traits := []string{t.Agent}
	for _, score := range verdicts(s.Scores) {
		if slices.Contains(scorers, score.Scorer) {
			f.blamed = cmp.Or(f.blamed, score.SpanID)
			traits = append(traits, score.Scorer, score.Label)
		}
	}
	if span := findSpan(t, f.blamed); span != nil {
		traits = append(traits, span.Tool)
	}
	if turn, last := blamedTurn(t, f.blamed); turn != last { // what was said later is no part of the case
		turns = requests(t.Messages[:turn+1])
	}
	for i, turn := range turns {
		turns[i] = canonical(r.Text(t.TraceID, turn))
	}
	f.CaseID = digest(append([]string{t.Agent}, turns...)...)
	if request := turns[len(turns)-1]; len(turns) > 1 && len(request) >= minStandalone {
		f.standaloneID = digest(t.Agent, request)
	}
	f.group = Group{Kind: digest(traits...), Topic: digest(opening(turns[0]))}
	return f, nil
}

// OpeningsFirst orders failures so that a request which failed on its own has its case before the
// same request from within a conversation looks for one.
func OpeningsFirst(failures []*Failure) {
	rank := func(f *Failure) int { return min(len(f.standaloneID), 1) }
	slices.SortStableFunc(failures, func(a, b *Failure) int { return rank(a) - rank(b) })
}

// requestTurns returns all that the user said. Where the application wraps the last request in a
// prompt of its own, the user's text stands in for that prompt.
func requestTurns(t *trace.Trace) []string {
	turns := requests(t.Messages)
	if strings.TrimSpace(t.Input) == "" || slices.Contains(turns, t.Input) {
		return turns
	}
	return append(turns[:max(len(turns)-1, 0)], t.Input)
}

func requests(messages []trace.Message) []string {
	var turns []string
	for _, m := range messages {
		if isRequest(m) {
			turns = append(turns, m.Content)
		}
	}
	return turns
}

func isRequest(m trace.Message) bool {
	return m.Role == trace.RoleUser && strings.TrimSpace(m.Content) != ""
}

// Case returns the redacted content of the case: everything but what an Entry holds.
func (f *Failure) Case() Case {
	t := f.redactor.Trace(f.scored.Trace)
	c := Case{ID: f.CaseID, Tools: t.Tools, Documents: t.Documents, Source: Source{
		TraceID: t.TraceID, Start: t.Start.UTC(), Service: t.Service, Agent: t.Agent,
		Environment: t.Environment, Version: t.Version, Model: t.Model,
		Scores: verdicts(f.scored.Scores), Feedback: t.Feedback, ToolCalls: t.ToolCalls,
	}}
	for i := range c.Source.Scores {
		c.Source.Scores[i].Reason = f.redactor.Text(t.TraceID, c.Source.Scores[i].Reason)
	}
	if span := findSpan(t, f.blamed); span != nil {
		span.Attributes = nil
		c.Source.BlamedSpan = span
	}
	c.Messages, c.Input, c.Source.Output = failingTurn(t, f.blamed)
	if t.System != "" && c.Messages[0].Role != trace.RoleSystem {
		c.Messages = slices.Insert(c.Messages, 0, trace.Message{Role: trace.RoleSystem, Content: t.System})
	}
	return c
}

// blamedTurn returns the index of the user's message that led to the blamed span, or else of their
// last, and the index of their last. Both are -1 if there is none.
func blamedTurn(t *trace.Trace, blamed string) (turn, last int) {
	last = lastRequest(t.Messages)
	if turn = lastRequest(t.Messages[:producedBy(t, blamed)]); turn < 0 {
		turn = last
	}
	return turn, last
}

// failingTurn cuts the conversation after the blamed turn, and returns that turn's request and answer with it.
func failingTurn(t *trace.Trace, blamed string) (messages []trace.Message, input, output string) {
	turn, last := blamedTurn(t, blamed)
	if last < 0 {
		return []trace.Message{{Role: trace.RoleUser, Content: t.Input}}, t.Input, t.Output
	}
	messages, input, output = slices.Clone(t.Messages[:turn+1]), t.Messages[turn].Content, t.Output
	if turn == last {
		turns := requestTurns(t)
		return messages, turns[len(turns)-1], output
	}
	output = ""
	for _, m := range t.Messages[turn+1:] {
		if isRequest(m) {
			break
		}
		if m.Role == trace.RoleAssistant {
			output = cmp.Or(m.Content, output)
		}
	}
	return messages, input, output
}

func lastRequest(messages []trace.Message) int {
	for i, m := range slices.Backward(messages) {
		if isRequest(m) {
			return i
		}
	}
	return -1
}

// producedBy returns the index of the first message that came from the span, or else the number of messages.
func producedBy(t *trace.Trace, spanID string) int {
	if spanID == "" {
		return len(t.Messages)
	}
	var callID string
	if i := slices.IndexFunc(t.ToolCalls, func(c trace.ToolCall) bool { return c.SpanID == spanID }); i >= 0 {
		callID = t.ToolCalls[i].ID
	}
	for i, m := range t.Messages {
		if m.SpanID == spanID || callID != "" && m.ToolCallID == callID {
			return i
		}
	}
	return len(t.Messages)
}

// findSpan returns a copy of the span, or nil.
func findSpan(t *trace.Trace, id string) *trace.Span {
	if i := slices.IndexFunc(t.Spans, func(s trace.Span) bool { return s.SpanID == id }); i >= 0 {
		return new(t.Spans[i])
	}
	return nil
}

// verdicts returns each scorer's last verdict on the whole trace, by scorer.
func verdicts(scores []trace.Score) []Score {
	out := []Score{}
	for _, s := range slices.Backward(scores) {
		if s.Status == trace.OK && s.Target == "" && s.Value != nil {
			out = append(out, Score{s.Scorer, s.Version, *s.Value, !s.Failed(), s.Label, s.Reason, s.SpanID})
		}
	}
	slices.SortStableFunc(out, func(a, b Score) int { return cmp.Compare(a.Scorer, b.Scorer) })
	return slices.CompactFunc(out, func(a, b Score) bool { return a.Scorer == b.Scorer })
}

// FailedScorers returns the names of the scorers that the trace failed.
func FailedScorers(scores []trace.Score) []string {
	var names []string
	for _, s := range verdicts(scores) {
		if !s.Passed {
			names = append(names, s.Scorer)
		}
	}
	return names
}
