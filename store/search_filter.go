package store

import (
	"cmp"
	"slices"

	"github.com/tracegrade/tracegrade/trace"
)

// TraceFilter matches the traces that meet all of its fields that are not zero.
type TraceFilter struct {
	Score  ScoreFilter
	Period trace.Period

	Service, Agent, Environment, Version, Model string
	Name, SessionID, UserID                     string
	// These match too: an id may be stored both redacted and, from before that, in clear.
	ClearSessionID, ClearUserID string

	Error, ToolErrors         bool
	MinCostUSD, MinDurationMS float64
	Feedback                  string   // the name of feedback that the trace has
	FeedbackBelow             *float64 // and a value that it is below
	Text                      string   // in the input or the output, in any letter case
}

// ScoreFilter matches a trace that has one score which meets all of its fields that are not zero.
// With only a Scorer or Version it asks for a verdict. A trace with no verdict is never below anything.
type ScoreFilter struct {
	Scorer, Version string
	Status          trace.Status
	Failed          bool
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
			(!f.Failed || s.Failed()) &&
			(f.Below == nil || s.Value != nil && *s.Value < *f.Below) &&
			(f.Above == nil || s.Value != nil && *s.Value > *f.Above)
	})
}

// searchPlan is a query for the refs that may match within a window.
type searchPlan struct {
	query     string
	params    params
	selective bool // so few traces match that windows would only add queries
	costly    bool // it reads text or joins two tables, so one call searches only costlyWindows
}

const inWindow = `arrived >= {floor:DateTime64(6)} AND arrived <= {before:DateTime64(6)}
	AND (arrived < {before:DateTime64(6)} OR trace_id < {before_id:String})`

func (f TraceFilter) plan() searchPlan {
	p := params{
		"scorer": f.Score.Scorer, "scorer_version": f.Score.Version, "status": string(f.Score.status()),
		"service": f.Service, "agent": f.Agent, "environment": f.Environment,
		"version": f.Version, "model": f.Model, "name": f.Name, "session": f.SessionID, "user": f.UserID,
		"clear_session": cmp.Or(f.ClearSessionID, f.SessionID), "clear_user": cmp.Or(f.ClearUserID, f.UserID),
		"cost": f.MinCostUSD, "duration": f.MinDurationMS, "feedback": f.Feedback, "text": f.Text,
	}
	for name, value := range map[string]*float64{"below": f.Score.Below, "above": f.Score.Above, "feedback_below": f.FeedbackBelow} {
		if value != nil {
			p[name] = *value
		}
	}
	ofBoth := ` AND ` + startsIn(f.Period, p) +
		andIf(f.Service != "", `service = {service:String}`) +
		andIf(f.Agent != "", `agent = {agent:String}`) +
		andIf(f.Environment != "", `environment = {environment:String}`) +
		andIf(f.Model != "", `model = {model:String}`)
	ofTraces := andIf(f.Name != "", `name = {name:String}`) +
		andIf(f.SessionID != "", `session_id IN ({session:String}, {clear_session:String})`) +
		andIf(f.UserID != "", `user_id IN ({user:String}, {clear_user:String})`) +
		andIf(f.Error, `error`) +
		andIf(f.ToolErrors, `tool_errors > 0`) +
		andIf(f.MinCostUSD > 0, `cost_usd >= {cost:Float64}`) +
		andIf(f.MinDurationMS > 0, `duration_ms >= {duration:Float64}`) +
		andIf(f.Feedback != "", `mapContains(feedback, {feedback:String})`) +
		andIf(f.FeedbackBelow != nil, `feedback[{feedback:String}] < {feedback_below:Float64}`) +
		andIf(f.Text != "", `(positionCaseInsensitiveUTF8(input, {text:String}) > 0 OR positionCaseInsensitiveUTF8(output, {text:String}) > 0)`)
	ofScores := ` AND target = '' AND status = {status:String}` + ofBoth +
		andIf(f.Version != "", `app_version = {version:String}`) +
		andIf(f.Score.Scorer != "", `scorer = {scorer:String}`) +
		andIf(f.Score.Version != "", `version = {scorer_version:String}`) +
		andIf(f.Score.Failed, `NOT passed`) +
		andIf(f.Score.Below != nil, `value < {below:Float64}`) +
		andIf(f.Score.Above != nil, `value > {above:Float64}`)

	traces := `SELECT trace_id, arrived FROM traces WHERE ` + inWindow + ` AND revision > 0` + ofBoth + ofTraces +
		andIf(f.Version != "", `version = {version:String}`)
	scores := `SELECT trace_id, arrived FROM scores WHERE ` + inWindow + ofScores
	if f.Score.Status == trace.Pending {
		// Until parts merge, nearly every pending row is one that a result has replaced.
		scores = `SELECT trace_id, arrived FROM scores FINAL WHERE ` + inWindow + ofScores +
			` AND (scorer, arrived) IN (SELECT scorer, arrived FROM scores WHERE ` + inWindow + ofScores + `)`
	}

	switch {
	case f.SessionID != "":
		return searchPlan{query: traces, params: p, selective: true}
	case f.Score == ScoreFilter{} || f.UserID != "":
		return searchPlan{query: traces, params: p, costly: f.Text != "" && f.UserID == ""}
	case ofTraces == "":
		return searchPlan{query: scores, params: p}
	}
	return searchPlan{query: traces + ` AND (trace_id, arrived) IN (` + scores + `)`, params: p, costly: true}
}

func andIf(wanted bool, condition string) string {
	if !wanted {
		return ""
	}
	return " AND " + condition
}
