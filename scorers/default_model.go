package scorers

import (
	"cmp"

	"github.com/tracegrade/tracegrade/internal/config"
	"github.com/tracegrade/tracegrade/judge/model"
)

// DefaultModel is the model for work that names none: the one called default, or else the first by name.
// It is nil if there is none, or if that one has no key.
func (s *Set) DefaultModel() *model.Model {
	all := s.Models()
	if len(all) == 0 {
		return nil
	}
	if m := cmp.Or(s.models[config.DefaultModel], all[0]); m.Off() == "" {
		return m
	}
	return nil
}
