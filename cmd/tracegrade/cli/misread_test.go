package cli

import (
	"encoding/json"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tracegrade/tracegrade/trace"
)

// TestScoreReadsWhatIsEasilyMisread holds `score` to testdata/misread/expected.json, which says what
// a simpler reader makes of each input.
func TestScoreReadsWhatIsEasilyMisread(t *testing.T) {
	const folder = "../../../testdata/misread/"
	t.Setenv("TRACEGRADE_CONFIG", "")
	data, err := os.ReadFile(folder + "expected.json")
	if err != nil {
		t.Fatal(err)
	}
	var cases map[string]struct {
		Files []string
		Trap  string
		Want  map[string]any
	}
	if err := json.Unmarshal(data, &cases); err != nil || len(cases) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			args := []string{"score"}
			for _, file := range c.Files {
				args = append(args, folder+file)
			}
			out, _ := runLocally(t, 0, args...)
			line := scoreLines(t, out)[0]
			verdicts, _ := c.Want["scores"].(map[string]any)
			for scorer, want := range verdicts {
				if got := verdictOf(line, scorer); got != want && (want != "not failed" || got == "failed") {
					t.Errorf("%s is %q, want %s\n%s", scorer, got, want, c.Trap)
				}
			}
			delete(c.Want, "scores")
			got := factsOfTrace(t, line.Trace)
			for key, want := range c.Want {
				if diff := cmp.Diff(want, got[key], cmp.Comparer(func(a, b float64) bool { return math.Abs(a-b) < 1e-9 })); diff != "" {
					t.Errorf("%s (-want +got):\n%s%s", key, diff, c.Trap)
				}
			}
		})
	}
}

func verdictOf(line scoreLine, scorer string) string {
	for _, s := range line.Scores {
		switch {
		case s.Scorer != scorer:
		case s.Failed():
			return "failed"
		case s.Status == trace.OK:
			return "passed"
		default:
			return string(s.Status)
		}
	}
	return ""
}

// factsOfTrace returns a trace's fields as JSON has them, and the summaries that expected.json names.
func factsOfTrace(t *testing.T, run *trace.Trace) (facts map[string]any) {
	t.Helper()
	data, err := json.Marshal(run)
	if err == nil {
		err = json.Unmarshal(data, &facts)
	}
	if err != nil {
		t.Fatal(err)
	}
	var names, results, arguments []any
	for _, call := range run.ToolCalls {
		var parsed any
		_ = json.Unmarshal([]byte(call.Arguments), &parsed) // arguments that are not JSON compare as null
		names, results, arguments = append(names, call.Name), append(results, call.Result), append(arguments, parsed)
	}
	var roles []string
	for _, m := range run.Messages {
		roles = append(roles, m.Role)
	}
	facts["tool_calls"], facts["tool_results"], facts["tool_arguments"] = names, results, arguments
	facts["roles"], facts["document_count"] = strings.Join(roles, " "), float64(len(run.Documents))
	facts["has_base64"] = regexp.MustCompile(`[A-Za-z0-9+/]{200}`).Match(data)
	return facts
}
