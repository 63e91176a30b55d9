package problems

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// formReader finds the forms of a batch of failures. It is not safe for concurrent use.
type formReader struct {
	set *scorers.Set
	// redacted remembers errors that differ only in their values, since redacting one searches its trace.
	redacted map[string]string
}

func newFormReader(set *scorers.Set) *formReader {
	return &formReader{set: set, redacted: map[string]string{}}
}

// read returns the form of a failed score. Its id leaves out the scorer's version and the text of its
// expression, so that it outlasts edits. The error is that of the redactor.
func (r *formReader) read(ctx context.Context, t *trace.Trace, score trace.Score) (store.Form, error) {
	blamed := blamedStep(t, score.SpanID)
	scorer := r.set.Get(score.Scorer)
	switch {
	case score.Fault != "":
		form := newForm(score.Scorer, "", maskValues(score.Fault))
		form.Tool, form.FromJudge = blamed.tool, true
		return form, nil
	case scorer != nil && scorer.Judge != nil: // its reasoning is never the same twice
		return newForm(score.Scorer, blamed.tool, "judged "+cmp.Or(score.Label, "a failure")+" by "+score.Scorer), nil
	case scorer == nil || scorer.Config.Rule == nil:
		// The reason may have been stored under settings that left more in it.
		message, err := r.maskLine(ctx, t, score.Label+": "+gist(maskArguments(score.Reason, blamed.arguments)))
		return newForm(score.Scorer, blamed.tool, cmp.Or(strings.Trim(message, ": "), "fails "+score.Scorer)), err
	}

	rule := scorer.Config.Rule
	if rule.Expr == "" && !rule.NoToolErrors {
		return newForm(score.Scorer, blamed.tool, maskValues(gist(score.Reason))), nil
	}
	// These two say only that a step failed. Its error says how.
	if score.SpanID == "" && (rule.NoToolErrors || strings.Contains(rule.Expr, "error")) {
		blamed = firstFailedCall(t, score.Reason)
	}
	if blamed.failure == "" {
		form := newForm(score.Scorer, blamed.tool, "")
		form.Message = oneLine(strings.TrimSpace(blamed.tool + " fails the check “" + cmp.Or(scorer.Config.Description, rule.Expr, score.Scorer) + "”"))
		return form, nil
	}
	message, err := r.maskLine(ctx, t, maskArguments(gist(blamed.failure), blamed.arguments))
	return newForm(score.Scorer, blamed.tool, message), err
}

// maskLine leaves out a line's values, and all that its trace shows to be personal.
func (r *formReader) maskLine(ctx context.Context, t *trace.Trace, line string) (string, error) {
	key := maskValues(line)
	if _, known := r.redacted[key]; !known {
		redacted, err := r.set.Config.Redactor.Line(ctx, t, line)
		if err != nil {
			return "", err
		}
		r.redacted[key] = key
		if redacted != line {
			r.redacted[key] = maskValues(redacted)
		}
	}
	return r.redacted[key], nil
}

func newForm(scorer, tool, message string) store.Form {
	message = oneLine(message)
	form := store.Form{ID: fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", scorer, tool, wording(message)))), Message: message, Tool: tool}
	if !strings.Contains(message, tool) {
		form.Message = oneLine(tool + ": " + message)
	}
	return form
}

// step is a tool call or another span.
type step struct{ tool, arguments, failure string }

func blamedStep(t *trace.Trace, spanID string) step {
	if spanID == "" {
		return step{}
	}
	if i := slices.IndexFunc(t.ToolCalls, func(c trace.ToolCall) bool { return c.SpanID == spanID }); i >= 0 {
		return callStep(t.ToolCalls[i])
	}
	if i := slices.IndexFunc(t.Spans, func(s trace.Span) bool { return s.SpanID == spanID }); i >= 0 {
		return step{tool: t.Spans[i].Tool, failure: t.Spans[i].ErrorMessage}
	}
	return step{}
}

// firstFailedCall is for a score that blames no span. It prefers a call that the reason names.
func firstFailedCall(t *trace.Trace, reason string) step {
	for _, named := range []bool{true, false} {
		if i := slices.IndexFunc(t.ToolCalls, func(c trace.ToolCall) bool { return c.Error && strings.Contains(reason, c.Name) == named }); i >= 0 {
			return callStep(t.ToolCalls[i])
		}
	}
	return step{failure: t.ErrorMessage}
}

func callStep(c trace.ToolCall) step {
	s := step{tool: c.Name, arguments: c.Arguments}
	if c.Error {
		s.failure = cmp.Or(c.ErrorMessage, c.Result, "failed with no message")
	}
	return s
}
