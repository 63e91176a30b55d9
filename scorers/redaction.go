package scorers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/trace"
)

// maxReason is the length, in bytes, at which the reason from a rule or a webhook is cut.
const maxReason = 2000

// A target is what one score is for, with what it takes to redact that score's text.
type target struct {
	expr.Vars
	// mask reads the whole trace when it is first called, which most rules never need.
	mask func() *redact.Mask
}

// targetOf redacts the trace for a webhook. A judge redacts what it renders, and a rule sends nothing.
func (s *Scorer) targetOf(ctx context.Context, v expr.Vars) (target, error) {
	t := v.Trace
	if s.webhook == nil {
		return target{v, sync.OnceValue(func() *redact.Mask { return s.redactor.LearnLocally(t) })}, nil
	}
	mask, err := s.redactor.Learn(ctx, t)
	if err != nil {
		return target{}, cmp.Or(ctx.Err(), error(&model.Postponed{For: redact.AnalyserPause, Reason: err.Error()}))
	}
	v.Trace = mask.Trace(t)
	return target{v, func() *redact.Mask { return mask }}, nil
}

// ruleReason redacts a rule's reason. The trace is read for it only if the reason may quote the trace.
func (s *Scorer) ruleReason(t target, score trace.Score) string {
	fails := score.Status == trace.OK && *score.Value < 1
	if score.Status == trace.Errored || fails && s.quotes || s.Config.Rule.Expr != "" && strings.Contains(score.Reason, ` is "`) {
		return cutReason(t.mask().Text(score.Reason))
	}
	return cutReason(s.redactor.ByForm(t.Trace.TraceID, score.Reason))
}

// withoutLabels drops the places where a reason quotes what the application calls itself.
var withoutLabels = strings.NewReplacer(`trace.agent is "`, "", `trace.service is "`, "", `trace.environment is "`, "",
	`trace.version is "`, "", `trace.model is "`, "")

// whenReason says why `when` is false, or failed with err. Most traces can get such a reason, so one
// is read for redaction only if its own text may be quoted.
func (s *Scorer) whenReason(v expr.Vars, err error) string {
	var reason string
	var quotes bool
	if err != nil {
		_, absent := errors.AsType[*expr.AbsentError](err)
		reason, quotes = fmt.Sprintf("when: %s cannot be decided: %v", s.when, err), !absent
	} else {
		reason = "when: " + isFalse(s.when, v)
		quotes = strings.Contains(withoutLabels.Replace(reason), ` is "`)
	}
	if quotes {
		return s.redactor.LineLocally(v.Trace, reason)
	}
	return s.redactor.ByForm(v.Trace.TraceID, reason)
}

// cutReason comes after redaction, so that no half of a value is left.
func cutReason(reason string) string {
	if len(reason) > maxReason {
		return strings.ToValidUTF8(reason[:maxReason], "") + "…"
	}
	return reason
}

// noPII counts placeholders too, since text may have been redacted before it was stored. Names,
// addresses and dates of birth count only if the rule lists them.
func noPII(c config.Rule, r *redact.Redactor) (textRule, error) {
	kinds := r.Kinds()
	if len(c.Kinds) > 0 {
		known := strings.Fields(strings.ToLower(strings.Join(slices.Concat(kinds, redact.PeopleKinds), " ")))
		kinds = nil
		for i, kind := range c.Kinds {
			if !slices.Contains(known, strings.ToLower(kind)) {
				return nil, config.Fieldf(fmt.Sprintf("kinds[%d]", i), "unknown kind %q%s", kind, suggest.Hint(kind, known))
			}
			kinds = append(kinds, strings.ToUpper(kind))
		}
	}
	r = r.Always()
	// A pattern of the config's that is called "name" keeps its meaning.
	people := slices.ContainsFunc(kinds, func(kind string) bool { return !slices.Contains(r.Kinds(), kind) })
	return func(text string, t *trace.Trace) (bool, string) {
		redacted := func(s string) string { return r.ByForm(t.TraceID, s) }
		if people {
			redacted = r.LearnLocally(t).Text
		}
		text = redacted(text)
		found := redact.Placeholders(text)
		var fromUser string
		if len(found) > 0 && c.AllowFromUser {
			fromUser = redacted(userText(t))
		}
		var leaked []string
		for _, m := range found {
			if kind := strings.ToLower(m.Kind); slices.Contains(kinds, m.Kind) && !slices.Contains(leaked, kind) &&
				!strings.Contains(fromUser, text[m.Start:m.End]) {
				leaked = append(leaked, kind)
			}
		}
		if len(leaked) > 0 {
			return false, "holds personal data or a secret: " + strings.Join(leaked, ", ")
		}
		return true, "gives away no personal data or secret"
	}, nil
}

func userText(t *trace.Trace) string {
	texts := []string{t.Input}
	for _, m := range t.Messages {
		if m.Role == trace.RoleUser {
			texts = append(texts, m.Content)
		}
	}
	return strings.Join(texts, "\n")
}
