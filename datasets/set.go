package datasets

import (
	"maps"
	"slices"
)

// Set is one version of a dataset, and the changes that will make the next.
type Set struct {
	// Author is the person who makes the changes. It is empty for the service itself.
	Author string

	before   map[string]Entry
	entries  map[string]*Entry
	contents map[string]Content // by case
	groups   groups
	grouped  map[string]Problem // see FollowProblems
}

// NewSet starts from the entries of the latest version.
func NewSet(entries []Entry) *Set {
	s := &Set{before: map[string]Entry{}, entries: map[string]*Entry{}, contents: map[string]Content{}, groups: newGroups()}
	for _, e := range entries {
		s.before[e.ID], s.entries[e.ID] = e, &e
		if e.Status.takesRoom() {
			s.groups.add(&e)
		}
	}
	return s
}

// Policy is how a dataset takes new cases.
type Policy struct {
	MaxCases   int
	PerProblem int // zero for no limit
	Review     bool
	Draft      bool // a model will draft their sentences
}

func (p Policy) newStatus() Status {
	if p.Review {
		return Pending
	}
	return Active
}

func (p Policy) draftTries() int {
	if p.Draft {
		return draftTries
	}
	return 0
}

// Promote folds the failure into its case, or makes one. It reports false when the dataset is full
// of cases that are at least as varied, or has enough of the failure's problem. Promoting a failure again changes nothing.
//
// If the same request has already failed in the same way at the start of a conversation, the earlier
// turns are not the cause, and the failure folds into that case. If the dataset has enough of its
// problem, f becomes its Later failure, so that a common mistake does not hide a rare one after it.
func (s *Set) Promote(f *Failure, p Policy) bool {
	e := s.entries[f.CaseID]
	if alone := s.entries[f.standaloneID]; e == nil && alone != nil && alone.Visible() && alone.Group.Kind == f.group.Kind {
		e, f.CaseID = alone, alone.ID
	}
	if f.Later != nil && s.hasEnough(f, p.PerProblem) && !f.belongsIn(e) {
		if !slices.Contains(f.turnIDs, f.CaseID) { // it is the case that the trace already has
			f.Later.CaseID = f.CaseID
		}
		*f = *f.Later
		return s.Promote(f, p)
	}
	switch {
	case e != nil && e.Status == Removed: // it stays removed
	case e != nil && e.Status.takesRoom():
		s.fold(e, f, p)
	case s.hasEnough(f, p.PerProblem), !s.makeRoom(f.group, p.MaxCases):
		return false
	default:
		s.create(f, p.newStatus()).DraftTries = p.draftTries()
	}
	return true
}

// Add is promotion by a person. It needs no room and no review, and brings back a removed case with its edits.
func (s *Set) Add(f *Failure) {
	e := s.entries[f.CaseID]
	if e != nil && e.Status == Removed && e.Visible() {
		s.pin(e, Active)
	}
	if e != nil && e.Status.takesRoom() {
		s.fold(e, f, Policy{})
	} else {
		e = s.create(f, Active)
	}
	s.pin(e, Active)
}

func (s *Set) create(f *Failure, status Status) *Entry {
	cause, _ := s.leastCovered(f)
	e := &Entry{Problem: cause.Problem, ID: f.CaseID, Status: status, Count: 1, Scorers: f.Scorers, TraceID: f.TraceID, Group: f.group}
	s.entries[e.ID] = e
	s.groups.add(e)
	s.record(e, f)
	return e
}

func (s *Set) fold(e *Entry, f *Failure, p Policy) {
	if f.TraceID == e.TraceID && !slices.Contains(f.turnIDs, e.ID) {
		s.moveTurn(e, f, p)
		return
	}
	if !e.ScorersEdited {
		e.Scorers = union(e.Scorers, f.Scorers)
	}
	switch {
	case f.TraceID == e.TraceID: // a new revision, or a slower scorer's verdict
		s.record(e, f)
	case len(e.Folded) < maxFolded:
		e.Folded = union(e.Folded, []string{f.TraceID})
	}
}

// moveTurn follows a later verdict that blames another turn of a case's own trace. What was drafted for
// the old turn goes, and a case that a person has worked on stays as it is.
func (s *Set) moveTurn(e *Entry, f *Failure, p Policy) {
	if e.Pinned {
		return
	}
	s.record(e, f)
	if !slices.Equal(e.Scorers, f.Scorers) {
		if e.HeldBack != "" {
			s.setStatus(e, p.newStatus())
		}
		e.Scorers, e.Expect, e.HeldBack, e.DraftTries = f.Scorers, Expect{}, "", p.draftTries()
	}
}

func (s *Set) record(e *Entry, f *Failure) {
	if len(f.Causes) > 0 && !slices.ContainsFunc(f.Causes, func(c Cause) bool { return c.ID == e.Problem.ID }) {
		s.groups.setProblem(e, f.Causes[0].Problem)
	}
	c := f.Case()
	data := Encode(c)
	e.Content = digest(string(data))
	s.contents[e.ID] = Content{Digest: e.Content, TraceID: f.TraceID, Input: c.Input, JSON: data}
}

func (s *Set) makeRoom(g Group, maxCases int) bool {
	if s.groups.size < maxCases {
		return true
	}
	e := s.groups.caseToReplace(g)
	if e != nil {
		s.setStatus(e, Displaced)
	}
	return e != nil
}

// Trim displaces the most crowded cases until the set is within a cap, as after the cap was lowered.
func (s *Set) Trim(maxCases int) {
	for s.groups.size > maxCases {
		e := s.groups.mostCrowded()
		if e == nil {
			return
		}
		s.setStatus(e, Displaced)
	}
}

func (s *Set) setStatus(e *Entry, status Status) {
	if e.Status.takesRoom() {
		s.groups.remove(e)
	}
	if e.Status = status; status.takesRoom() {
		s.groups.add(e)
	}
}

func (s *Set) pin(e *Entry, status Status) {
	if e.Pinned = true; status == Active {
		e.HeldBack = ""
	}
	s.setStatus(e, status)
}

// SetCounts records how many distinct traces each of the given cases stands for.
func (s *Set) SetCounts(counts map[string]int64) {
	for id, n := range counts {
		if e := s.entries[id]; e != nil && e.Status.takesRoom() {
			e.Count = int(n)
		}
	}
}

// Changes returns the entries that differ from the version that the set started from, by id,
// and the content that they newly name.
func (s *Set) Changes() (entries []Entry, contents []Content) {
	for _, id := range slices.Sorted(maps.Keys(s.entries)) {
		e := s.entries[id]
		old, existed := s.before[id]
		if existed && e.Equal(old) || !existed && e.Status == Displaced {
			continue
		}
		entries = append(entries, *e)
		if c, ok := s.contents[id]; ok && e.Content != old.Content {
			contents = append(contents, c)
		}
	}
	return entries, contents
}

// ContentBytes is the size of the content that waits to be stored.
func (s *Set) ContentBytes() (size int) {
	for _, c := range s.contents {
		size += len(c.JSON)
	}
	return size
}

// Entries returns the set as it is now, by id.
func (s *Set) Entries() []Entry {
	var entries []Entry
	for _, id := range slices.Sorted(maps.Keys(s.entries)) {
		entries = append(entries, *s.entries[id])
	}
	return entries
}

// Scorers returns the names that active cases use.
func (s *Set) Scorers() []string {
	var all []string
	for _, e := range s.entries {
		if e.Status == Active {
			all = append(all, e.Scorers...)
		}
	}
	return union(all, nil)
}

// Count returns how many of the entries are active and how many wait for review.
func Count(entries []Entry) (active, pending int) {
	for _, e := range entries {
		switch e.Status {
		case Active:
			active++
		case Pending:
			pending++
		}
	}
	return active, pending
}

// union returns a new sorted list without repeats.
func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
