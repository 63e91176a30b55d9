package cli_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store/storetest"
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
