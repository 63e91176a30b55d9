package console

import (
	"maps"
	"slices"
)

// Patterns lists every route.
func Patterns() []string { return slices.Sorted(maps.Keys(new(console).routes())) }
