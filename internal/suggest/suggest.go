// Package suggest words the end of a message about a name that is not known.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Hint returns `; did you mean "x"?` when one of known is close to name, and otherwise lists them.
// It returns "" when nothing is known.
func Hint(name string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	known = slices.Sorted(slices.Values(known))
	name = strings.ToLower(name)
	best, least := "", max(2, len(name)/3)+1
	for _, k := range known {
		if d := levenshtein.ComputeDistance(name, strings.ToLower(k)); d < least && d < len(k) {
			best, least = k, d
		}
	}
	if best == "" && len(name) > 2 {
		if i := slices.IndexFunc(known, func(k string) bool { return strings.HasPrefix(k, name) }); i >= 0 {
			best = known[i]
		}
	}
	if best == "" {
		return "; use one of " + strings.Join(known, ", ")
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
