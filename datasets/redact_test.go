package datasets

import (
	"strings"
	"testing"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/internal/redact"
)

func TestANewPatternReachesTheTitleOfACasesProblem(t *testing.T) {
	r, err := redact.New(config.Privacy{Patterns: map[string]string{"project": "Bluebird"}})
	if err != nil {
		t.Fatal(err)
	}
	stored := Case{Problem: Problem{ID: "p1", Title: "Reveals Bluebird"}}
	c, err := stored.Redacted(t.Context(), r)
	if err != nil || c.Problem.ID != "p1" || !strings.HasPrefix(c.Problem.Title, "Reveals [PROJECT_") {
		t.Errorf("the problem is %+v, %v", c.Problem, err)
	}
}
