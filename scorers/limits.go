package scorers

import (
	"fmt"
	"strconv"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/internal/format"
	"github.com/tracegrade/tracegrade/trace"
)

// limit fails an amount above a maximum, and blames the model call, tool or retrieval that took most of it.
type limit struct {
	max    float64
	fields string // what is absent when the amount is
	amount func(*trace.Span) (float64, bool)
	format func(float64) string
}

func (l limit) rule(v expr.Vars) trace.Score {
	t, target, whose := v.Trace, v.Span, "span"
	if target == nil {
		whose = "trace"
		target = &trace.Span{CostUSD: t.CostUSD, DurationMS: t.DurationMS, InputTokens: t.InputTokens, OutputTokens: t.OutputTokens}
	}
	amount, ok := l.amount(target)
	if !ok {
		return skipped("%s.%s is absent", whose, l.fields)
	}
	if amount <= l.max {
		return passed("took " + l.format(amount) + ", within " + l.format(l.max))
	}
	culprit, most := "", 0.0
	for i := 0; v.Span == nil && i < len(t.Spans); i++ {
		s := &t.Spans[i]
		if part, _ := l.amount(s); part > most && s.Kind != trace.KindAgent && s.Kind != trace.KindOther {
			culprit, most = s.SpanID, part
		}
	}
	return failed(culprit, "took %s, more than %s", l.format(amount), l.format(l.max))
}

func maxCost(c config.Rule) rule {
	return limit{c.MaxCostUSD, "cost_usd",
		func(s *trace.Span) (float64, bool) {
			if s.CostUSD == nil {
				return 0, false
			}
			return *s.CostUSD, true
		},
		format.USD,
	}.rule
}

func maxLatency(c config.Rule) rule {
	const ms = float64(time.Millisecond)
	return limit{float64(c.MaxLatency) / ms, "duration_ms",
		// A span can be quicker than its clock, but a whole run of no length was sent without times.
		func(s *trace.Span) (float64, bool) { return s.DurationMS, s.DurationMS > 0 || s.SpanID != "" },
		func(n float64) string {
			return fmt.Sprint(config.Duration(time.Duration(n * ms).Round(time.Millisecond)))
		},
	}.rule
}

func maxTokens(c config.Rule) rule {
	return limit{float64(c.MaxTokens), "input_tokens or output_tokens",
		func(s *trace.Span) (float64, bool) {
			if s.InputTokens == nil || s.OutputTokens == nil {
				return 0, false
			}
			return float64(*s.InputTokens + *s.OutputTokens), true
		},
		func(n float64) string { return strconv.Itoa(int(n)) + " tokens" },
	}.rule
}

func notCutOff(config.Rule) rule {
	return func(v expr.Vars) trace.Score {
		switch v.Trace.FinishReason {
		case "":
			return skipped("trace.finish_reason is absent")
		case "length":
			return failed(answerSpan(v.Trace), "the answer was cut off at the model's token limit")
		case "content_filter":
			return failed(answerSpan(v.Trace), "the answer was cut off by the provider's content filter")
		}
		return passed("the model finished with " + v.Trace.FinishReason)
	}
}
