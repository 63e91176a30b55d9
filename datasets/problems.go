package datasets

import (
	"cmp"
	"slices"
)

// Problem is the way of failing that a case stands for. See docs/problems.md.
type Problem struct {
	ID    string `json:"id"`
	Title string `json:"title"`
}

// Cause is a problem that a failure is in.
type Cause struct {
	Problem
	Scorer string
	// Ungrouped is set for a judge's fault that its model has yet to put with others. A judge's such
	// faults share the cases of one problem, since they may turn out to be one.
	Ungrouped bool
}

// ProblemIDs returns the problems that the set's cases stand for.
func (s *Set) ProblemIDs() []string {
	var ids []string
	for _, e := range s.entries {
		if e.Status.takesRoom() && e.Problem.ID != "" {
			ids = append(ids, e.Problem.ID)
		}
	}
	return union(ids, nil)
}

// FollowProblems takes in the problems that have been grouped, merged or renamed, by their earlier ids.
// An empty title leaves a case's own.
func (s *Set) FollowProblems(grouped map[string]Problem) {
	s.grouped = grouped
	for _, e := range s.entries {
		if now, ok := grouped[e.Problem.ID]; ok && e.Status.takesRoom() {
			s.groups.setProblem(e, Problem{ID: now.ID, Title: cmp.Or(now.Title, e.Problem.Title)})
			s.grouped[now.ID] = now
		}
	}
}

// casesFor counts the cases that a cause has.
func (s *Set) casesFor(c Cause) int {
	n := s.groups.perProblem[c.ID]
	if !c.Ungrouped {
		return n
	}
	for _, k := range s.groups.kinds {
		for _, e := range k.members {
			if e.Problem.ID != c.ID && e.Problem.ID != "" && s.grouped[e.Problem.ID].ID == "" && slices.Contains(e.Scorers, c.Scorer) {
				n++
			}
		}
	}
	return n
}

// leastCovered returns the cause of a failure that has the fewest cases, and how many that is. Both are
// zero for a failure with no cause, such as bad feedback.
func (s *Set) leastCovered(f *Failure) (least Cause, fewest int) {
	for i, c := range f.Causes {
		if n := s.casesFor(c); i == 0 || n < fewest {
			least, fewest = c, n
		}
	}
	return least, fewest
}

func (s *Set) hasEnough(f *Failure, perProblem int) bool {
	_, cases := s.leastCovered(f)
	return perProblem > 0 && cases >= perProblem
}

// VariedFirst orders failures so that a problem's few cases differ: the first of each kind and topic
// that it has no case of come first, then the second of each.
func (s *Set) VariedFirst(failures []*Failure) {
	type variety struct {
		problem string
		Group
	}
	seen, rank := map[variety]int{}, map[*Failure]int{}
	for _, e := range s.entries {
		if e.Status.takesRoom() {
			seen[variety{e.Problem.ID, e.Group}]++
		}
	}
	for _, f := range failures {
		if len(f.Causes) > 0 {
			v := variety{f.Causes[0].ID, f.group}
			rank[f], seen[v] = seen[v], seen[v]+1
		}
	}
	slices.SortStableFunc(failures, func(a, b *Failure) int { return rank[a] - rank[b] })
}
