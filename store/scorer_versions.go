package store

import (
	"context"
	"time"
)

// ScorerVersion is a version of a scorer with its definition as JSON.
type ScorerVersion struct {
	Scorer, Version, Definition string
	FirstSeen                   time.Time
}

// WriteScorerVersions stores definitions. Writing one again changes nothing.
func (s *Store) WriteScorerVersions(ctx context.Context, versions []ScorerVersion) error {
	return insert(ctx, s, "scorer_versions (scorer, version, definition)", versions, func(v ScorerVersion) []any {
		return []any{v.Scorer, v.Version, v.Definition}
	})
}

// ScorerVersions returns a scorer's versions, the newest first.
func (s *Store) ScorerVersions(ctx context.Context, scorer string) ([]ScorerVersion, error) {
	return collect(ctx, s, `
		SELECT scorer, version, max(definition), min(first_seen) AS first FROM scorer_versions
		WHERE scorer = {scorer:String} GROUP BY scorer, version ORDER BY first DESC, version`, params{"scorer": scorer},
		func(v *ScorerVersion) []any { return []any{&v.Scorer, &v.Version, &v.Definition, &v.FirstSeen} })
}
