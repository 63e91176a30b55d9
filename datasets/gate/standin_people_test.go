package gate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/trace"
)

func TestPeopleGetStandInsThatAgreeAndDiffer(t *testing.T) {
	var crowd []string
	for i := range 200 {
		crowd = append(crowd, fmt.Sprintf("[NAME_%06x]", i))
	}
	c := datasets.Case{Input: "[NAME_000001] [NAME_000002]|[ADDRESS_000003]|[BIRTH_DATE_000004]", Source: datasets.Source{
		Output: strings.Join(crowd, " "), ToolCalls: []trace.ToolCall{{Arguments: "[NAME_000001]_[NAME_000002]_7272"}},
	}}
	filled, _ := unredact(c, map[string]string{"birth_date": `"dob": "(?P<value>[^"]+)"`})
	values := strings.Split(filled.Input, "|")
	if again, _ := unredact(c, nil); again.Input != filled.Input || filled.Source.ToolCalls[0].Arguments != strings.ReplaceAll(values[0], " ", "_")+"_7272" {
		t.Errorf("%s, then %s, with the id %s", filled.Input, again.Input, filled.Source.ToolCalls[0].Arguments)
	}
	r, _ := redact.New(config.Privacy{})
	if found := redact.Placeholders(r.Text("t", fmt.Sprintf("%s of %s, born on %s", values[0], values[1], values[2]))); len(found) != 4 {
		t.Errorf("redaction finds %v in %q", found, values)
	}
	seen := map[string]bool{}
	for name := range strings.FieldsSeq(filled.Source.Output) {
		if seen[name] || strings.Contains(name, "[") {
			t.Errorf("%s stands for two people, or for none", name)
		}
		seen[name] = true
	}
}
