package datasets

import (
	"cmp"
	"errors"
	"slices"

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
	// Scorers are the failed scorers that it is promoted for: those that blame the case's turn.
	Scorers []string
	// Causes are their problems, where the caller knows them.
	Causes []Cause
	// Later is the failure of the other scorers, which blame later turns, where the caller has made it.
	Later *Failure

	// standaloneID is the CaseID that the failing request would have at the start of a conversation.
	standaloneID string
	group        Group
	scored       trace.Scored
	turn         int      // the index of the user's message after which the run first went wrong
	turnIDs      []string // the ids that a case of that turn can have
	blamed       string
	redactor     *redact.Redactor
}

// NewFailure prepares a trace for promotion on account of the named scorers. Its case is the first turn
// that one of them blames. A scorer that blames no span, or has no verdict, stands for the last turn.
func NewFailure(s trace.Scored, scorers []string, r *redact.Redactor) (*Failure, error) {
	t := s.Trace
	turns := requestTurns(t)
	if len(turns) == 0 {
		return nil, ErrNoRequest
	}
	last := lastRequest(t.Messages)
	f := &Failure{TraceID: t.TraceID, SessionID: t.SessionID, UserID: t.UserID, turn: last, scored: s, redactor: r}
	failed := map[string]Score{}
	for _, score := range verdicts(s.Scores) {
		if !score.Passed && slices.Contains(scorers, score.Scorer) {
			failed[score.Scorer], f.turn = score, min(f.turn, turnOf(t, score.SpanID))
		}
	}
	traits := []string{t.Agent}
	for _, name := range union(scorers, nil) {
		if score := failed[name]; turnOf(t, score.SpanID) == f.turn {
			f.Scorers, f.blamed = append(f.Scorers, name), cmp.Or(f.blamed, score.SpanID)
			traits = append(traits, name, score.Label)
		}
	}
	if span := findSpan(t, f.blamed); span != nil {
		traits = append(traits, span.Tool)
	}
	if f.turn != last { // what was said later is no part of the case
		turns = requests(t.Messages[:f.turn+1])
	}
	for i, turn := range turns {
		turns[i] = canonical(r.ByForm(t.TraceID, turn))
	}
	f.CaseID = digest(append([]string{t.Agent}, turns...)...)
	if request := turns[len(turns)-1]; len(turns) > 1 && len(request) >= minStandalone {
		f.standaloneID = digest(t.Agent, request)
	}
	f.turnIDs = []string{f.CaseID, f.standaloneID}
	f.group = Group{Kind: digest(traits...), Topic: digest(opening(turns[0]))}
	return f, nil
}

// belongsIn reports whether e is a case of the failure's turn, or has been moved there for its scorers.
func (f *Failure) belongsIn(e *Entry) bool {
	if e == nil || e.Status == Displaced {
		return false
	}
	return slices.Contains(f.turnIDs, e.ID) || slices.ContainsFunc(f.Scorers, func(name string) bool { return slices.Contains(e.Scorers, name) })
}

// OpeningsFirst orders failures so that a request which failed on its own has its case before the
// same request from within a conversation looks for one.
func OpeningsFirst(failures []*Failure) {
	rank := func(f *Failure) int { return min(len(f.standaloneID), 1) }
	slices.SortStableFunc(failures, func(a, b *Failure) int { return rank(a) - rank(b) })
}

// Case returns the redacted content of the case: everything but what an Entry holds.
func (f *Failure) Case() Case {
	mask := f.redactor.LearnLocally(f.scored.Trace)
	t := mask.Trace(f.scored.Trace)
	c := Case{ID: f.CaseID, Tools: t.Tools, Documents: t.Documents, Source: Source{
		TraceID: t.TraceID, Start: t.Start.UTC(), Service: t.Service, Agent: t.Agent,
		Environment: t.Environment, Version: t.Version, Model: t.Model,
		Scores: verdicts(f.scored.Scores), Feedback: t.Feedback, ToolCalls: t.ToolCalls,
	}}
	for i := range c.Source.Scores {
		c.Source.Scores[i].Reason = mask.Text(c.Source.Scores[i].Reason)
	}
	if span := findSpan(t, f.blamed); span != nil {
		span.Attributes = nil
		c.Source.BlamedSpan = span
	}
	c.cutAt(t, f.turn)
	if t.System != "" && c.Messages[0].Role != trace.RoleSystem {
		c.Messages = slices.Insert(c.Messages, 0, trace.Message{Role: trace.RoleSystem, Content: t.System})
	}
	return c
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
