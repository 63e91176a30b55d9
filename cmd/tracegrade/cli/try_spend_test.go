package cli_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tracegrade/tracegrade/internal/daytest"
	"github.com/tracegrade/tracegrade/judge/judgetest"
	"github.com/tracegrade/tracegrade/quality/trial"
	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store/storetest"
	"github.com/tracegrade/tracegrade/trace/price"
)

func TestATrialsCallsAreInTheServicesSpend(t *testing.T) {
	t.Parallel()
	o := newOnTrial(t)
	o.label(even)
	o.expect("try good --yes --config "+o.draft("Be exact."), "", 0, "it is better")
	want := []string{fmt.Sprintf("%d 0 %d", o.provider.Calls(), trialRuns)}
	servertest.Eventually(t, "a charge for each call", func() bool {
		return slices.Equal(want, storetest.SQL(t, o.Store, `SELECT count(), countIf(estimated), countIf(purpose = 'trial') FROM model_charges`))
	})
}

// capped gives the live model a cap, which no draft has.
func capped(t *testing.T, setting string) func(*server.Settings) {
	return func(s *server.Settings) { replaceIn(t, s.Config, "model: gpt", setting+", model: gpt") }
}

func TestATrialKeepsUnderTheServicesCap(t *testing.T) {
	t.Parallel()
	daytest.KeepToOneDay(t)
	o := newOnTrial(t, capped(t, "tokens_per_day: 30000"))
	// A call's worst case is between 4,000 and 6,000 tokens, so the cap has room for 9 calls and never for 10.
	reply := judgetest.Verdict("yes", "Fine.")
	reply.InputTokens, reply.OutputTokens = 1000, 2000
	o.provider = judgetest.New(t, judgetest.Always(reply))
	o.expect("try good --yes --config "+o.draft("Be exact."), "", 0, "no verdict for 51 traces, such as: .*past the service's cap")
	o.expect("try good --yes --config "+o.draft("Be different."), "", 2, "past the service's cap")
	o.wantCalls(9)
}

func TestATrialMakesNoCallThatIsNotCounted(t *testing.T) {
	const readToken = "a-token-that-may-only-read-0123456789"
	o := newOnTrial(t, capped(t, "usd_per_day: 5"), func(s *server.Settings) { s.Token, s.ReadToken = "the-admins-own-token-0123456789-abcdef", readToken })
	t.Setenv("TRACEGRADE_TOKEN", "the-admins-own-token-0123456789-abcdef")
	o.expect("try good --yes --config "+replaceIn(t, o.draft("Be exact."), "gpt-4o-mini", "unheard-of"), "", 2, "the draft's has no price")
	t.Setenv("TRACEGRADE_TOKEN", readToken)
	o.expect("try good --yes --config "+o.draft("Be exact."), "", 2, "take an admin's token")
	o.wantCalls(0)
}

func TestATrialsChargeMayBeSettledThroughAnotherProcess(t *testing.T) {
	t.Parallel()
	daytest.KeepToOneDay(t)
	o := newOnTrial(t, capped(t, "tokens_per_day: 1000"))
	open := func(id, tokens uint32, called time.Time) error {
		_, err := o.Backend.Trials.Charge(t.Context(), trial.ChargeRequest{ID: id, Called: called, Model: "default", Worst: trial.Used{InputTokens: tokens}})
		return err
	}
	called := time.Now()
	if err := open(1, 900, called); err != nil {
		t.Fatal(err)
	}
	other := o.Store.NewChargeLog(func(price.Charge) {})
	other.Settle(price.Charge{ID: 1, Called: called, Model: "default", Settled: true, Usage: price.Usage{Input: 100}})
	if err := other.Close(); err != nil {
		t.Fatal(err)
	}
	if err := open(2, 900, time.Now()); err != nil { // it waits for the first one's room
		t.Errorf("with 100 of 1,000 spent, a call of 900: %v", err)
	}
	if open(3, 901, time.Now()) == nil {
		t.Error("with 100 of 1,000 spent, a call of 901 was let through")
	}
}
