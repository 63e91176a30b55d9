package gate

import (
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/datasets"
)

func TestTheReportGoesByProblem(t *testing.T) {
	mended, left := datasets.Problem{ID: "a", Title: "Mended"}, datasets.Problem{ID: "b", Title: "Left | @team"}
	report := newReport([]Result{
		{StandsFor: mended, Status: Passed}, {StandsFor: mended, Status: Passed}, {Status: Failed},
		{StandsFor: left, Status: Passed}, {StandsFor: left, Status: Failed},
	}, false)
	if got, want := string(report.Markdown("d")), "| `Left ¦ @team` | 1 of 2 passed |\n| `Mended` | 2 of 2 passed |\n\n"; !strings.Contains(got, want) {
		t.Errorf("no %q in\n%s", want, got)
	}
}
