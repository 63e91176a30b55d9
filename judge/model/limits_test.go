package model

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/daytest"
	"github.com/tracegrade/tracegrade/judge/judgetest"
)

// inWaves answers only when n calls are in flight.
func inWaves(n int) func(judgetest.Request) judgetest.Reply {
	var mu sync.Mutex
	full := make(chan struct{})
	waiting := 0
	return func(req judgetest.Request) judgetest.Reply {
		mu.Lock()
		wave := full
		if waiting++; waiting == n {
			close(full)
			full, waiting = make(chan struct{}), 0
		}
		mu.Unlock()
		select {
		case <-wave:
		case <-req.HTTP.Context().Done():
		}
		return compliant
	}
}

func TestConcurrencyIsReachedAndHeldOnReusedConnections(t *testing.T) {
	const limit = 256
	r := newRig(t, inWaves(limit), func(m *config.Model) { m.Concurrency = limit })
	r.askMany(t, 0, limit)
	for _, s := range r.askMany(t, limit, 2*limit) {
		wantAnswer(t, s)
	}
	// A request can come a moment before the connection that it could have had is free again.
	if r.Peak() != limit || r.Connections() > limit*3/2 {
		t.Errorf("%d calls at once on %d connections", r.Peak(), r.Connections())
	}
}

func TestLimitsFollowTheShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		share := 0.25
		g := newLimiter(config.Model{Concurrency: 10, RequestsPerMinute: 240}, func() float64 { return share })
		admitted := func() int {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			for n := 0; ; n++ {
				leave, err := g.takeSlot(ctx)
				if err != nil {
					return n
				}
				defer leave()
			}
		}
		perMinute := func() int {
			for n, end := 0, time.Now().Add(time.Minute); ; n++ {
				if err := g.waitTurn(t.Context()); err != nil || !time.Now().Before(end) {
					return n
				}
			}
		}
		if slots, calls := admitted(), perMinute(); slots != 2 || calls != 60 {
			t.Errorf("a quarter gives %d slots and %d calls a minute", slots, calls)
		}
		share = 1
		if slots, calls := admitted(), perMinute(); slots != 10 || calls != 240 {
			t.Errorf("the whole gives %d slots and %d calls a minute", slots, calls)
		}
		share = 0.001
		if slots := admitted(); slots != 1 {
			t.Errorf("a sliver gives %d slots", slots)
		}
	})
}

func TestABurstOf429sDropsNoWork(t *testing.T) {
	r := newRig(t, func(req judgetest.Request) judgetest.Reply {
		switch {
		case req.N <= 100:
			return throttle("Retry-After-Ms", "5")
		case req.N <= 104:
			return throttle("X-Other", "1")
		}
		return compliant
	}, oneAttempt)
	for _, s := range r.askMany(t, 0, 30) {
		wantAnswer(t, s)
	}
	wantCalls(t, r, 134)
}

func TestRetryAfterHoldsTheWholeModel(t *testing.T) {
	var refused atomic.Pointer[time.Time]
	r := newRig(t, func(req judgetest.Request) judgetest.Reply {
		if req.N == 1 {
			refused.Store(new(time.Now()))
			return throttle("Retry-After", "0.3")
		}
		if since := time.Since(*refused.Load()); since < 300*time.Millisecond {
			t.Errorf("call %d came after %v", req.N, since)
		}
		return compliant
	})
	var wg sync.WaitGroup
	wg.Go(func() { r.ask(t, 1) })
	for r.model.limiter.held() <= 0 && r.Calls() < 2 {
		time.Sleep(time.Millisecond)
	}
	wantAnswer(t, r.ask(t, 2))
	wg.Wait()
}

func TestSpendNeverPassesTheCap(t *testing.T) {
	daytest.KeepToOneDay(t)
	reply := judgetest.Reply{Content: compliant.Content, InputTokens: 1000, OutputTokens: 1000} // $0.00075
	for name, edit := range map[string]func(*config.Model){
		"$0.03 a day":        func(m *config.Model) { m.USDPerDay = 0.03 },
		"80000 tokens a day": func(m *config.Model) { m.TokensPerDay = 80_000 },
	} {
		r := newRig(t, judgetest.Always(reply), edit, func(m *config.Model) { m.Concurrency = 64 })
		judged := 0
		for _, s := range r.askMany(t, 0, 100) {
			if s.err == nil {
				judged++
			} else {
				wantOverBudget(t, s, "past its cap of "+name)
			}
		}
		// The cap is 40 calls, less the room for one worst case. Calls that only had to wait were made.
		if judged < 37 || judged > 40 || judged != r.Calls() {
			t.Errorf("%s: %d judged in %d calls", name, judged, r.Calls())
		}
	}
}

func TestAServerThatIgnoresTheOutputLimitRaisesTheReservation(t *testing.T) {
	daytest.KeepToOneDay(t)
	reply := judgetest.Reply{Content: compliant.Content, InputTokens: 1000, OutputTokens: 29_000}
	r := newRig(t, judgetest.Always(reply), func(m *config.Model) { m.TokensPerDay = 100_000 })
	r.ask(t, 0)
	r.askMany(t, 1, 20)
	wantCalls(t, r, 3)
}

func TestOnlyCallsThatMayBeBilledUseTheBudget(t *testing.T) {
	daytest.KeepToOneDay(t)
	r := newRig(t, judgetest.InTurn(judgetest.Failure(500, "", "down"), judgetest.Reply{Body: "garbled"}, compliant),
		oneAttempt, func(m *config.Model) { m.TokensPerDay = 7000 })
	wantFailure(t, r.ask(t, 1), "down")
	wantFailure(t, r.ask(t, 2), "not a chat completion")
	wantOverBudget(t, r.ask(t, 3), "over the daily budget")
}

func TestTheBudgetStartsAgainEachDay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b memoryBudget
		all := Spend{USD: 1}
		settle, err := b.Reserve(t.Context(), "m", all, all)
		if err != nil {
			t.Fatal(err)
		}
		settle(all)
		time.Sleep(23 * time.Hour) // the bubble's clock starts at midnight UTC
		if _, err := b.Reserve(t.Context(), "m", all, all); !errors.Is(err, ErrOverBudget) {
			t.Errorf("on the same day: %v", err)
		}
		time.Sleep(time.Hour)
		if _, err := b.Reserve(t.Context(), "m", all, all); err != nil {
			t.Errorf("on the next: %v", err)
		}
	})
}

type brokenBudget struct{}

func (brokenBudget) Reserve(context.Context, string, Spend, Spend) (func(Spend), error) {
	return nil, errors.New("no responders")
}

func TestNothingIsSpentWhileTheBudgetCannotBeRead(t *testing.T) {
	r := newRig(t, judgetest.Always(compliant), func(m *config.Model) { m.USDPerDay = 1 })
	r.model.budget = brokenBudget{}
	if p := r.postponement(t, 1); !strings.Contains(p.Reason, "no responders") {
		t.Errorf("postponed because %s", p.Reason)
	}
	wantCalls(t, r, 0)
}
