package compare

import (
	"fmt"
	"math"
	"strings"

	"github.com/tracegrade/tracegrade/internal/format"
)

// Headline is the comparison in a sentence.
func (c Comparison) Headline() string {
	by, compared := map[string][]string{}, false
	for _, s := range c.Scorers {
		by[s.Verdict], compared = append(by[s.Verdict], s.Name), compared || s.Diff != nil
	}
	worse, better := strings.Join(by[Worse], ", "), strings.Join(by[Better], ", ")
	switch {
	case worse != "" && better != "":
		return fmt.Sprintf("%s is worse than %s by %s, and better by %s.", c.B, c.A, worse, better)
	case worse != "":
		return fmt.Sprintf("%s is worse than %s by %s.", c.B, c.A, worse)
	case better != "":
		return fmt.Sprintf("%s is better than %s by %s.", c.B, c.A, better)
	case !compared:
		return fmt.Sprintf("%s and %s cannot be compared: no scorer has verdicts on the same agent for both.", c.B, c.A)
	}
	return fmt.Sprintf("No scorer shows a clear difference between %s and %s.", c.B, c.A)
}

// Advice says what it would take to settle a difference that is unclear.
func (d Difference) Advice() string {
	switch unscored := d.A.Unscored + d.B.Unscored; {
	case d.Verdict != Unclear:
		return ""
	case d.MoreVerdicts > 0:
		unit := math.Pow10(max(0, int(math.Log10(float64(d.MoreVerdicts)))-1)) // two digits are all that is known
		return "needs about " + format.Count(math.Ceil(float64(d.MoreVerdicts)/unit)*unit) + " more verdicts"
	case d.Diff != nil && max(-d.DiffLow, d.DiffHigh) <= 2*smallestDifference:
		return "any difference is small"
	case unscored > 0:
		return "needs verdicts on " + format.Plural(unscored, "unscored pick")
	}
	return ""
}
