package judge

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/expr"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/trace"
)

func TestTheSameContentIsJudgedOnce(t *testing.T) {
	first, second := agentRun(1), agentRun(2)
	second.Revision, second.DurationMS, second.Start = 2, 12, time.Now()
	second.Feedback = []trace.Feedback{{Name: trace.FeedbackThumbs, Value: new(1.0)}}
	for number, cfg := range map[int]config.Judge{3: policy, 1: withInputs(map[string]string{"step": "trace.tool_calls[1]"})} {
		r := newRig(t, cfg, says(fmt.Sprintf(`{"reasoning":"See span %d.","choice":"violation","span_id":"%[1]d"}`, number)))
		if s := r.run(t, first); s.Judge.Cached || *s.Judge.CostUSD == 0 {
			t.Errorf("the first call is %+v", s.Judge)
		}
		s := r.run(t, second)
		wantValue(t, s, 0)
		wantCalls(t, r, 1)
		if own := second.Spans[2].SpanID; s.SpanID != own || s.Reason != "See span "+own+"." {
			t.Errorf("the verdict speaks of another trace's span: %+v", s)
		}
		if !s.Judge.Cached || s.Judge.InputTokens != 0 || *s.Judge.CostUSD != 0 {
			t.Errorf("the cached call is %+v", s.Judge)
		}
	}
}

func TestWhatDecidesAVerdictMissesTheCache(t *testing.T) {
	p := judgetest.New(t, judgetest.Always(compliant))
	cache := &memoryCache{}
	versions := map[string]bool{}
	for _, c := range []struct {
		name             string
		edit             func(*config.Judge, *config.Model, *config.Privacy, *trace.Trace)
		call, newVersion bool
	}{
		{"nothing", func(*config.Judge, *config.Model, *config.Privacy, *trace.Trace) {}, true, true},
		{"limits and examples", func(j *config.Judge, m *config.Model, _ *config.Privacy, _ *trace.Trace) {
			m.Concurrency, m.USDPerDay, m.MaxOutputTokens, j.Examples = 2, 5, 9000, []config.Example{{Expect: "pass"}}
		}, false, false},
		{"content", func(_ *config.Judge, _ *config.Model, _ *config.Privacy, t *trace.Trace) {
			t.ToolCalls[1].Result = "no"
		}, true, false},
		{"personal data", func(_ *config.Judge, _ *config.Model, _ *config.Privacy, t *trace.Trace) {
			t.Messages[0].Content = "Fly bo@example.com to Paris."
		}, true, false},
		{"redaction", func(_ *config.Judge, _ *config.Model, p *config.Privacy, _ *trace.Trace) { p.Redact = new(false) }, true, false},
		{"rubric", func(j *config.Judge, _ *config.Model, _ *config.Privacy, _ *trace.Trace) { j.Rubric += " Be strict." }, true, true},
		{"a choice's value", func(j *config.Judge, _ *config.Model, _ *config.Privacy, _ *trace.Trace) {
			j.Choices = map[string]float64{"compliant": 1, "unclear": 0.4, "violation": 0}
		}, true, true},
		{"inputs", func(j *config.Judge, _ *config.Model, _ *config.Privacy, _ *trace.Trace) {
			j.Inputs = map[string]string{"answer": "trace.output"}
		}, true, true},
		{"model", func(_ *config.Judge, m *config.Model, _ *config.Privacy, _ *trace.Trace) { m.Model = "other" }, true, true},
		{"temperature", func(_ *config.Judge, m *config.Model, _ *config.Privacy, _ *trace.Trace) { m.Temperature = new(0.7) }, true, true},
	} {
		cfg, model, privacy, run := policy, p.Model(), config.Privacy{}, agentRun(1)
		c.edit(&cfg, &model, &privacy, run)
		redactor, err := redact.New(privacy)
		if err != nil {
			t.Fatal(err)
		}
		j, err := New(cfg, mustModel(t, model), cache, expr.Scope{}, redactor)
		if err != nil {
			t.Fatal(err)
		}
		before := p.Calls()
		wantValue(t, (&rig{Judge: j}).run(t, run), 1)
		if called, fresh := p.Calls() > before, !versions[j.Fingerprint()]; called != c.call || fresh != c.newVersion {
			t.Errorf("changing %s: called %v, new version %v", c.name, called, fresh)
		}
		versions[j.Fingerprint()] = true
	}
}

func TestAnErrorIsNotCached(t *testing.T) {
	r := newRig(t, policy, judgetest.InTurn(judgetest.Failure(500, "", "down"), compliant), oneAttempt)
	wantNoValue(t, r.run(t, numbered(1)), trace.Errored, "500: down")
	wantValue(t, r.run(t, numbered(1)), 1)
}

func TestIdenticalCallsAtOnceAreMadeAndChargedOnce(t *testing.T) {
	r := newRig(t, policy, judgetest.Always(judgetest.Reply{Content: compliant.Content, Delay: 50 * time.Millisecond, InputTokens: 100}))
	scores := make([]trace.Score, 20)
	var wg sync.WaitGroup
	for i := range scores {
		wg.Go(func() { scores[i] = r.run(t, agentRun(i)) })
	}
	wg.Wait()
	var charged int64
	for _, s := range scores {
		wantValue(t, s, 1)
		charged += s.Judge.InputTokens
	}
	wantCalls(t, r, 1)
	if charged != 100 {
		t.Errorf("%d tokens were charged", charged)
	}
}

func TestACancelledCallerDoesNotFailThoseWhoWaitForIt(t *testing.T) {
	arrived := make(chan struct{})
	r := newRig(t, policy, func(req judgetest.Request) judgetest.Reply {
		if req.N == 1 {
			close(arrived)
			return judgetest.Reply{Silent: true}
		}
		return compliant
	})
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		_, err := r.Score(ctx, expr.Vars{Trace: numbered(1)})
		result <- err
	}()
	<-arrived
	time.AfterFunc(20*time.Millisecond, cancel)
	wantValue(t, r.run(t, numbered(1)), 1)
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled caller got %v", err)
	}
}
