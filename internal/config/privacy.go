package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// Loosens names a setting under which p may let out or store what before did not, or returns "".
// A changed pattern or analyser counts, since nobody can tell that it finds as much.
func (p Privacy) Loosens(before Privacy) string {
	strictness := []string{StoreFull, StoreRedacted, StoreNone}
	switch {
	case slices.Index(strictness, p.Store) < slices.Index(strictness, before.Store):
		return fmt.Sprintf("privacy.store would go from %s to %s", before.Store, p.Store)
	case *before.Redact && !*p.Redact:
		return "privacy.redact would be turned off"
	case before.Analyser != nil && (p.Analyser == nil || !reflect.DeepEqual(p.Analyser.reach(), before.Analyser.reach())):
		return "privacy.analyser would be changed or removed"
	}
	for _, name := range slices.Sorted(maps.Keys(before.Patterns)) {
		if !slices.Contains(slices.Collect(maps.Values(p.Patterns)), before.Patterns[name]) {
			return fmt.Sprintf("privacy.patterns.%s would be changed or removed", name)
		}
	}
	return ""
}

// reach returns the settings that decide what is found.
func (a Analyser) reach() Analyser {
	a.TokenEnv, a.Timeout = "", 0
	return a
}
