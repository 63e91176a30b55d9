// Package judge asks a language model whether a run meets a rubric. A Judge turns a trace into a
// prompt, and the reply into a score. The calls themselves are made by package model.
package judge

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/singleflight"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/judge/model"
	"github.com/tracegrade/tracegrade/trace"
	"github.com/tracegrade/tracegrade/trace/price"
)

// Deps is what a service shares among its processes. With the zero value it is all kept in memory.
type Deps struct {
	Cache Cache
	Model model.Deps
}

// Judge is a rubric bound to a model. It is safe for concurrent use.
type Judge struct {
	model        *model.Model
	cache        Cache
	redactor     *redact.Redactor
	scope        expr.Scope
	rubric       rubric
	inputs       []input
	examples     []config.Example
	system       string
	systemTokens func() int
	schema       []byte
	fingerprint  string
	flights      singleflight.Group
}

// New compiles a judge. A nil cache is kept in memory.
// Its errors are config.FieldErrors with paths that start inside cfg.
func New(cfg config.Judge, m *model.Model, cache Cache, scope expr.Scope, redactor *redact.Redactor) (*Judge, error) {
	cfg, err := withLibrary(cfg)
	if err != nil {
		return nil, err
	}
	rubric, rubricErr := compileRubric(cfg)
	inputs, inputsErr := compileInputs(cfg.Inputs, scope)
	if err := errors.Join(rubricErr, inputsErr); err != nil {
		return nil, err
	}
	j := &Judge{
		model: m, cache: cmp.Or[Cache](cache, &memoryCache{}),
		redactor: redactor, scope: scope, rubric: rubric, inputs: inputs, examples: cfg.Examples,
		system: rubric.systemPrompt(), schema: rubric.schema(),
	}
	if err := j.checkRoom(); err != nil {
		return nil, err
	}
	for i, e := range cfg.Examples {
		if bad := j.CheckExample(e); bad != nil {
			err = errors.Join(err, config.Fieldf(fmt.Sprintf("examples[%d]", i), "%w", bad))
		}
	}
	if err != nil {
		return nil, err
	}

	h := sha256.New()
	fmt.Fprintf(h, "%d %q %q %v", recordForm, m.Fingerprint(), j.system, rubric.questions)
	for _, name := range slices.Sorted(maps.Keys(cfg.Inputs)) {
		fmt.Fprintf(h, " %q %q", name, cfg.Inputs[name])
	}
	j.fingerprint = fmt.Sprintf("%x", h.Sum(nil))
	return j, nil
}

// Fingerprint changes when anything that decides a verdict does: the prompt, the inputs, the values
// of the choices, the model and how it samples. Addresses, keys, limits and examples are left out.
func (j *Judge) Fingerprint() string { return j.fingerprint }

// Programs returns the expressions of the judge's inputs. The transcript has none.
func (j *Judge) Programs() []*expr.Program {
	var programs []*expr.Program
	for _, in := range j.inputs {
		if in.program != nil {
			programs = append(programs, in.program)
		}
	}
	return programs
}

// Rubric returns what the judge is asked in plain words, with the value of each choice, for other tools.
func (j *Judge) Rubric() string { return j.rubric.describe() }

// Choices lists the labels that a score can have. A judge with criteria has none.
func (j *Judge) Choices() []string {
	if j.rubric.hasCriteria() {
		return nil
	}
	return j.rubric.questions[0].labels()
}

// Score sets a score's Status, Value, Label, Reason, SpanID and Judge. It waits for its turn under the
// model's limits. The error is ctx's or a *model.Postponed; every other failure is a score without a value.
func (j *Judge) Score(ctx context.Context, v expr.Vars) (trace.Score, error) {
	return j.score(ctx, v, nil)
}

func (j *Judge) score(ctx context.Context, v expr.Vars, given map[string]string) (trace.Score, error) {
	if off := j.model.Off(); off != "" {
		return trace.Score{Status: trace.Skipped, Reason: off}, nil
	}
	ev, err := j.gather(v, given)
	if err != nil {
		return unscored(err), nil
	}
	key := j.cacheKey(ev)

	for {
		asked := false // by this caller, and not by another with the same evidence
		flight := j.flights.DoChan(key, func() (out any, err error) {
			defer func() { // this is a goroutine of its own, out of reach of the caller's recover
				if cause := recover(); cause != nil {
					out, err = outcome{status: trace.Errored, verdict: verdict{Reason: fmt.Sprintf("the judge crashed: %v", cause)}}, nil
				}
			}()
			asked = true
			return j.decide(ctx, ev, key, v.Trace)
		})
		select {
		case <-ctx.Done():
			return trace.Score{}, ctx.Err()
		case result := <-flight:
			if result.Err == nil {
				return j.scoreOf(result.Val.(outcome), ev.spans, v.Trace, asked), nil
			}
			if asked {
				return trace.Score{}, result.Err
			}
			// The caller that asked may have been cancelled, so this one tries for itself.
		}
	}
}

func unscored(err error) trace.Score {
	if _, ok := errors.AsType[missingError](err); ok {
		return trace.Score{Status: trace.Skipped, NotApplicable: true, Reason: err.Error()}
	}
	return trace.Score{Status: trace.Errored, Reason: err.Error()}
}

// outcome is what came of judging some evidence. Without status OK, only the verdict's Reason is set.
type outcome struct {
	verdict
	model.Receipt
	status trace.Status
	cached bool
}

// decide finds the verdict in the cache or asks the model. The text of its outcome is redacted.
func (j *Judge) decide(ctx context.Context, ev evidence, key string, t *trace.Trace) (out outcome, err error) {
	if data, ok := j.cache.Get(ctx, key); ok && json.Unmarshal(data, &out.verdict) == nil {
		return outcome{status: trace.OK, verdict: out.verdict, cached: true}, nil
	}
	if err := j.model.Postponed(); err != nil {
		return outcome{}, err
	}
	mask, err := j.mask(ctx, t, ev)
	if err != nil {
		return outcome{}, err
	}
	r := j.record(ev, key, mask)
	out.Receipt, err = j.model.Ask(ctx, model.Prompt{Name: "verdict", System: j.system, User: r.text, Schema: j.schema}, func(objects []string) (err error) {
		out.verdict, err = j.rubric.read(objects)
		return err
	})
	switch _, failed := errors.AsType[*model.Failure](err); {
	case err == nil:
		out.status = trace.OK
	case failed:
		out.status, out.verdict = trace.Errored, verdict{Reason: err.Error()}
	case errors.Is(err, model.ErrOverBudget):
		out.status, out.verdict = trace.Skipped, verdict{Reason: err.Error()}
	default:
		return outcome{}, err
	}
	out.Truncated = r.truncated
	out.Reason = mask.Text(r.restore.Replace(out.Reason))
	out.Fault = shorten(mask.Text(r.restore.Replace(out.Fault)), maxFault)
	out.Unusable = shorten(mask.Text(out.Unusable), maxRawReply)
	if out.status == trace.OK {
		data, _ := json.Marshal(out.verdict, jsontext.AllowInvalidUTF8(true)) // a verdict always encodes
		j.cache.Put(key, t.TraceID, data)
	}
	return out, nil
}

// maxRawReply is how many bytes of an unreadable reply are kept with its score.
const maxRawReply = 16 << 10

// maxFault bounds, in bytes, what should be one sentence.
const maxFault = 1000

// scoreOf gives an outcome to one trace. Only the trace whose call it was is charged for it.
func (j *Judge) scoreOf(out outcome, spans spanNumbers, t *trace.Trace, asked bool) trace.Score {
	v := out.verdict
	if !asked {
		out.Usage, out.cached = price.Usage{}, true
	}
	call := &trace.JudgeCall{
		InputTokens: out.Usage.Input, OutputTokens: out.Usage.Output, CostUSD: j.model.Cost(out.Usage),
		Model: j.model.Name(), Cached: out.cached, Truncated: v.Truncated,
		Criteria: maps.Clone(v.Criteria), RawReply: out.Unusable,
	}

	score := trace.Score{Status: out.status, Label: v.Label, Reason: spans.withIDs(v.Reason), Fault: v.Fault, SpanID: spans.spanID(v.SpanID, t), Judge: call}
	if out.status == trace.OK {
		score.Value = &v.Value
	}
	return score
}
