package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

type scorerVersion struct{ name, version string }

// fill works out the differences.
func (c *Comparison) fill(current []scorerVersion, largest []problems.Heading, conversations []store.Conversations) {
	byVersion := map[scorerVersion][]store.Conversations{}
	for _, conversation := range conversations {
		key := scorerVersion{conversation.Scorer, conversation.Version}
		byVersion[key] = append(byVersion[key], conversation)
	}
	samples, agents, compared, details := map[string]sample{}, map[string][]string{}, 0, len(largest)
	for _, scorer := range current {
		d := ScorerDifference{Name: scorer.name, Version: sharedVersion(scorer, byVersion)}
		s := failuresIn(byVersion[scorerVersion{d.Name, d.Version}])
		totals := s.totals()
		mix, overlap := commonMix(totals)
		if overlap > 0 {
			compared++
		}
		if len(mix) > 1 {
			names := slices.SortedFunc(maps.Keys(mix), func(a, b string) int { return cmp.Or(cmp.Compare(mix[b], mix[a]), cmp.Compare(a, b)) })
			agents[d.Name] = names[:min(len(names), maxAgents)]
			details += len(agents[d.Name])
		}
		d.Notes = c.notes(totals, d.Version != scorer.version, otherVersions(d, byVersion))
		samples[d.Name], c.Scorers = s, append(c.Scorers, d)
	}

	for i := range c.Scorers {
		d := &c.Scorers[i]
		s := samples[d.Name]
		d.Difference = s.difference(scorersChance / float64(max(1, compared)))
		for _, agent := range agents[d.Name] {
			s.only = &agent
			d.Agents = append(d.Agents, AgentDifference{cmp.Or(agent, trace.NoValue), s.difference(detailsChance / float64(details))})
		}
		slices.SortStableFunc(d.Agents, func(a, b AgentDifference) int { return worstFirst(a.Difference, b.Difference) })
	}
	for _, p := range largest {
		s := samples[p.Scorer]
		s.fails = func(outcome string) bool { return outcome == p.ID }
		if d := s.difference(detailsChance / float64(details)); d.A.Failures+d.B.Failures > 0 {
			c.Problems = append(c.Problems, ProblemDifference{Heading: p, Name: p.Title, Difference: d})
		}
	}
	slices.SortStableFunc(c.Scorers, func(a, b ScorerDifference) int { return worstFirst(a.Difference, b.Difference) })
	slices.SortStableFunc(c.Problems, func(a, b ProblemDifference) int { return worstFirst(a.Difference, b.Difference) })
}

func failuresIn(conversations []store.Conversations) sample {
	return sample{conversations: conversations, fails: func(outcome string) bool { return outcome != store.PickPassed }}
}

// sharedVersion returns the version of a scorer that has seen most of both sides. The current one is
// preferred unless another has seen twice as much.
func sharedVersion(current scorerVersion, byVersion map[scorerVersion][]store.Conversations) string {
	best, most := current.version, 0.0
	for key, conversations := range byVersion {
		if key.name != current.name {
			continue
		}
		_, overlap := commonMix(failuresIn(conversations).totals())
		if key == current {
			overlap *= 2
		}
		if overlap > most || overlap == most && most > 0 && key.version < best {
			best, most = key.version, overlap
		}
	}
	return best
}

func otherVersions(d ScorerDifference, byVersion map[scorerVersion][]store.Conversations) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(byVersion)), func(key scorerVersion) bool { return key.name == d.Name && key.version != d.Version })
}

// notes says what a scorer's difference leaves out.
func (c *Comparison) notes(totals map[cell]total, earlier, otherVersions bool) []string {
	var notes []string
	var alone [2][]string
	var seen [2]bool
	for at := range totals {
		seen[at.side] = true
		if _, both := totals[cell{at.agent, 1 - at.side}]; !both {
			alone[at.side] = append(alone[at.side], cmp.Or(at.agent, trace.NoValue))
		}
	}
	switch {
	case (!seen[0] || !seen[1]) && otherVersions:
		return []string{"No one version of it has scored both sides. A backfill gives them the current one."}
	case !seen[0] || !seen[1]:
		return []string{"It has not scored both sides."}
	case earlier:
		notes = append(notes, "An earlier version of it is compared, since that has scored more of both sides.")
	case otherVersions:
		notes = append(notes, "The verdicts of its earlier versions are left out.")
	}
	for side, value := range []string{c.A, c.B} {
		if names := slices.Sorted(slices.Values(alone[side])); len(names) > 0 {
			notes = append(notes, fmt.Sprintf("Left out, since only %s ran them: %s.", value, strings.Join(names[:min(len(names), 10)], ", ")))
		}
	}
	return notes
}

// worstFirst orders by verdict, and then by the difference however few traces it rests on.
func worstFirst(a, b Difference) int {
	rank := func(d Difference) int { return slices.Index([]string{Worse, Unclear, Better}, d.Verdict) }
	diff := func(d Difference) float64 { return *cmp.Or(d.Diff, new(-2.0)) }
	return cmp.Or(rank(a)-rank(b), cmp.Compare(diff(b), diff(a)))
}
