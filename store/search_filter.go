package store

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// TraceFilter matches the traces that meet all of its fields that are not zero.
type TraceFilter struct {
	Score  ScoreFilter
	Period trace.Period

	trace.Scope
	Name, SessionID, UserID string
	// These match too: an id may be stored both redacted and, from before that, in clear.
	ClearSessionID, ClearUserID string

	Error, ToolErrors         bool
	FailedRun                 bool // as the run metrics count them: an error, a timeout or bad feedback
	MinCostUSD, MinDurationMS float64
	Feedback                  string   // the name of feedback that the trace has
	FeedbackBelow             *float64 // and a value that it is below
	Text                      string   // see textCondition
	TextAsID                  string   // Text in the form in which a user or session id is stored
}

// ScoreFilter matches a trace that has one score which meets all of its fields that are not zero.
// With only a Scorer or Version it asks for a verdict. A trace with no verdict is never below anything.
type ScoreFilter struct {
	Scorer, Version string
	Status          trace.Status
	Failed          bool
	Choice          string // the score's label, in any letter case
	Below, Above    *float64
}

func (f ScoreFilter) status() trace.Status {
	if f.Status == "" {
		return trace.OK
	}
	return f.Status
}

func (f ScoreFilter) matches(scores []trace.Score) bool {
	if f == (ScoreFilter{}) {
		return true
	}
	if f.Version == "" && f.status() == trace.OK {
		scores = trace.LatestScores(scores)
	}
	return slices.ContainsFunc(scores, func(s trace.Score) bool {
		return s.Target == "" && s.Status == f.status() &&
			(f.Scorer == "" || s.Scorer == f.Scorer) && (f.Version == "" || s.Version == f.Version) &&
			(!f.Failed || s.Failed()) && (f.Choice == "" || strings.EqualFold(s.Label, f.Choice)) &&
			(f.Below == nil || s.Value != nil && *s.Value < *f.Below) &&
			(f.Above == nil || s.Value != nil && *s.Value > *f.Above)
	})
}

// conditions are a filter in SQL. Each is empty or starts with AND.
type conditions struct {
	traces, scores string // scores is empty if the filter asks nothing of them
	params         params
	// needsTraces means that the filter asks for a fact of which `scores` holds no copy.
	needsTraces bool
}

func (f TraceFilter) conditions() conditions {
	p := params{
		"scorer": f.Score.Scorer, "scorer_version": f.Score.Version, "status": string(f.Score.status()), "choice": f.Score.Choice,
		"name": f.Name, "session": f.SessionID, "user": f.UserID, "cost": f.MinCostUSD, "duration": f.MinDurationMS, "feedback": f.Feedback,
		"clear_session": cmp.Or(f.ClearSessionID, f.SessionID), "clear_user": cmp.Or(f.ClearUserID, f.UserID),
	}
	for name, value := range map[string]*float64{"below": f.Score.Below, "above": f.Score.Above, "feedback_below": f.FeedbackBelow} {
		if value != nil {
			p[name] = *value
		}
	}
	facts := andIf(f.Name != "", `name = {name:String}`) +
		andIf(f.SessionID != "", `session_id IN ({session:String}, {clear_session:String})`) +
		andIf(f.UserID != "", `user_id IN ({user:String}, {clear_user:String})`) +
		andIf(f.Error, `error`) +
		andIf(f.FailedRun, runFailed) +
		andIf(f.ToolErrors, `tool_errors > 0`) +
		andIf(f.MinCostUSD > 0, `cost_usd >= {cost:Float64}`) +
		andIf(f.MinDurationMS > 0, `duration_ms >= {duration:Float64}`) +
		andIf(f.Feedback != "", `mapContains(feedback, {feedback:String})`) +
		andIf(f.FeedbackBelow != nil, `feedback[{feedback:String}] < {feedback_below:Float64}`) +
		f.textCondition(p)
	c := conditions{traces: ` AND revision > 0 AND ` + startsIn(f.Period, p) + scopeInTraces(f.Scope, p) + facts, params: p, needsTraces: facts != ""}
	if f.Score != (ScoreFilter{}) {
		c.scores = ` AND target = '' AND status = {status:String} AND ` + startsIn(f.Period, p) + scopeInScores(f.Scope, p) +
			andIf(f.Score.Scorer != "", `scorer = {scorer:String}`) +
			andIf(f.Score.Version != "", `version = {scorer_version:String}`) +
			andIf(f.Score.Failed, `NOT passed`) +
			andIf(f.Score.Choice != "", `lowerUTF8(label) = lowerUTF8({choice:String})`) +
			andIf(f.Score.Below != nil, `value < {below:Float64}`) +
			andIf(f.Score.Above != nil, `value > {above:Float64}`)
	}
	return c
}

// scoreCandidates selects the refs, among the rows that meet within, that may have a matching score.
func (f TraceFilter) scoreCandidates(c conditions, within string) string {
	rows := ` FROM scores WHERE ` + within + c.scores
	if f.Score.Status != trace.Pending {
		return `SELECT trace_id, arrived` + rows
	}
	// Until parts merge, nearly every pending row is one that a result has replaced.
	return `SELECT trace_id, arrived FROM scores FINAL WHERE ` + within + c.scores + ` AND (scorer, arrived) IN (SELECT scorer, arrived` + rows + `)`
}

// selective reports whether so few traces match that reading them a window at a time would only add queries.
func (f TraceFilter) selective() bool { return f.SessionID != "" }

// costly reports whether a search reads text or joins two tables, so that one call covers only a stretch.
func (f TraceFilter) costly() bool {
	c := f.conditions()
	return f.UserID == "" && (f.Text != "" || c.scores != "" && c.needsTraces)
}

func andIf(wanted bool, condition string) string {
	if !wanted {
		return ""
	}
	return " AND " + condition
}
