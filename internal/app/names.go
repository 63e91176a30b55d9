package app

import (
	"context"
	"regexp"
	"strings"

	"github.com/tracegrade/tracegrade/internal/suggest"
	"github.com/tracegrade/tracegrade/scorers"
)

const minIDPrefix = 6

var fullTraceID = regexp.MustCompile(`^[0-9a-f]{32}$`)

// canonicalID also takes an id in capitals, or with the dashes of a UUID, as other tools show it.
func canonicalID(id string) string {
	if id = strings.TrimSpace(id); len(id) == 36 {
		id = strings.ReplaceAll(id, "-", "")
	}
	return strings.ToLower(id)
}

// traceID returns the id that a request means by a whole id, or by the start of a stored trace's.
// Only a whole id can name a trace that has expired or is yet to come.
func (a *App) traceID(ctx context.Context, given string) (string, error) {
	id := canonicalID(given)
	if fullTraceID.MatchString(id) {
		return id, nil
	}
	if len(id) >= minIDPrefix {
		switch ids, err := a.Store.IDsStarting(ctx, id); {
		case err != nil:
			return "", err
		case len(ids) > 1:
			return "", Invalidf("several traces start with %s: give more of the id", id)
		case len(ids) == 1:
			return ids[0], nil
		}
	}
	return "", NotFoundf("no trace %.80q: give the 32 hexadecimal digits of its id, or the first %d or more", given, minIDPrefix)
}

// configuredScorer finds a scorer that a request names.
func configuredScorer(set *scorers.Set, name string) (*scorers.Scorer, error) {
	if s := set.Get(name); s != nil {
		return s, nil
	}
	return nil, NotFoundf("the config has no scorer %.80q%s", name, suggest.Hint(name, set.Config.ScorerNames()))
}

// checkScorer refuses a mistyped name in a filter, which would read as "nothing failed". A scorer
// that was taken out of the config is known for as long as it has scores.
func (a *App) checkScorer(ctx context.Context, name string) error {
	_, unknown := configuredScorer(a.Scorers(), name)
	if name == "" || unknown == nil {
		return nil
	}
	if stored, err := a.Store.HasScores(ctx, name); stored || err != nil {
		return err
	}
	return unknown
}
