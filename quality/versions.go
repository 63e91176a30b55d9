package quality

import (
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/store"
)

// Version is one version of a scorer.
type Version struct {
	Scorer     string              `json:"scorer"`
	Version    string              `json:"version"`
	Current    bool                `json:"current"`
	FirstSeen  time.Time           `json:"first_seen"`
	Definition *scorers.Definition `json:"definition" doc:"Null for a version from before definitions were stored."`
}

// VersionsRequest asks for the versions of a scorer, which may have left the config.
type VersionsRequest struct {
	Scorer string `json:"scorer"`
	request.Paging
}

// SaveVersions stores the definitions of a config's scorers.
func (rep *Reporter) SaveVersions(ctx context.Context, set *scorers.Set) error {
	var versions []store.ScorerVersion
	for _, s := range set.All() {
		definition, err := json.Marshal(s.Definition(), json.Deterministic(true))
		if err != nil {
			return err
		}
		versions = append(versions, store.ScorerVersion{Scorer: s.Name, Version: s.Version, Definition: string(definition)})
	}
	return rep.Store.WriteScorerVersions(ctx, versions)
}

// Versions lists a scorer's versions, the newest first.
func (rep *Reporter) Versions(ctx context.Context, req VersionsRequest) (request.Page[Version], error) {
	versions, err := rep.versions(ctx, req.Scorer)
	if err != nil {
		return request.Page[Version]{}, err
	}
	return request.PageOf(versions, req.Paging)
}

func (rep *Reporter) versions(ctx context.Context, scorer string) ([]Version, error) {
	stored, err := rep.Store.ScorerVersions(ctx, scorer)
	if err != nil {
		return nil, err
	}
	live, unknown := rep.Scorers().Named(scorer)
	if len(stored) == 0 {
		return nil, unknown
	}
	versions := make([]Version, len(stored))
	for i, v := range stored {
		versions[i] = Version{Scorer: scorer, Version: v.Version, FirstSeen: v.FirstSeen, Current: live != nil && live.Version == v.Version}
		if v.Definition != "" {
			if err := json.Unmarshal([]byte(v.Definition), &versions[i].Definition); err != nil {
				return nil, err
			}
		}
	}
	return versions, nil
}

// FindVersion returns the one of versions that starts with given.
func FindVersion(versions []Version, given string) (Version, error) {
	var names []string
	var found []Version
	for _, v := range versions {
		if names = append(names, v.Version); strings.HasPrefix(v.Version, given) {
			found = append(found, v)
		}
	}
	if len(found) != 1 {
		return Version{}, request.NotFoundf("%.40q does not name one of the scorer's versions: %s", given, strings.Join(names, ", "))
	}
	return found[0], nil
}

// resolveVersion returns the version that a request means: the current one, unless it gives another or its start.
func (rep *Reporter) resolveVersion(ctx context.Context, scorer, given string) (string, error) {
	if given == "" {
		s, err := rep.Scorers().Named(scorer)
		if err != nil {
			return "", err
		}
		return s.Version, nil
	}
	versions, err := rep.versions(ctx, scorer)
	if err != nil {
		return "", err
	}
	v, err := FindVersion(versions, given)
	return v.Version, err
}
