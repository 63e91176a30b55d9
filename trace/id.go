package trace

import (
	"regexp"
	"strings"
)

var wholeID = regexp.MustCompile(`^[0-9a-f]{32}$`)

// IsID reports whether id is a whole trace id, as CanonicalID spells it.
func IsID(id string) bool { return wholeID.MatchString(id) }

// CanonicalID returns an id as it is stored. It also takes an id in capitals, or with the dashes of a UUID, as other tools show it.
func CanonicalID(id string) string {
	if id = strings.TrimSpace(id); len(id) == 36 {
		id = strings.ReplaceAll(id, "-", "")
	}
	return strings.ToLower(id)
}
