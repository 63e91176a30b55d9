package datasets

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Kinds of a Difference.
const (
	CaseAdded   = "added"
	CaseRemoved = "removed"
	CaseChanged = "changed"
)

// Difference is one case that two versions would export differently.
type Difference struct {
	CaseID string        `json:"case_id"`
	Kind   string        `json:"kind"`
	Fields []FieldChange `json:"fields,omitempty"`
	// Input is filled in by whoever has the content at hand.
	Input string `json:"input"`
	// Content is the digest of the case in the later version that has it.
	Content string `json:"-"`
}

// FieldChange is a field's value in both versions, as text.
type FieldChange struct {
	Field string `json:"field"`
	From  string `json:"from"`
	To    string `json:"to"`
}

// Diff compares the active cases of two versions, by id.
func Diff(from, to []Entry) []Difference {
	old := map[string]Entry{}
	for _, e := range from {
		if e.Status == Active {
			old[e.ID] = e
		}
	}
	diffs := []Difference{}
	for _, e := range to {
		if e.Status != Active {
			continue
		}
		was, ok := old[e.ID]
		delete(old, e.ID)
		if !ok {
			diffs = append(diffs, Difference{CaseID: e.ID, Kind: CaseAdded, Content: e.Content})
		} else if fields := was.changes(e); len(fields) > 0 {
			diffs = append(diffs, Difference{CaseID: e.ID, Kind: CaseChanged, Fields: fields, Content: e.Content})
		}
	}
	for _, e := range old {
		diffs = append(diffs, Difference{CaseID: e.ID, Kind: CaseRemoved, Content: e.Content})
	}
	slices.SortFunc(diffs, func(a, b Difference) int { return cmp.Compare(a.CaseID, b.CaseID) })
	return diffs
}

func (e Entry) changes(to Entry) []FieldChange {
	list := func(names []string) string { return strings.Join(names, ", ") }
	return slices.DeleteFunc([]FieldChange{
		{"status", string(e.Status), string(to.Status)},
		{"expected", e.Expected, to.Expected},
		{CallsCheck, JoinCalls(e.Expect.Calls, ", "), JoinCalls(to.Expect.Calls, ", ")},
		{NoCallsCheck, JoinCalls(e.Expect.NoCalls, ", "), JoinCalls(to.Expect.NoCalls, ", ")},
		{SentenceCheck, e.Expect.Sentence, to.Expect.Sentence},
		{"scorers", list(e.Scorers), list(to.Scorers)},
		{"tags", list(e.Tags), list(to.Tags)},
		{"problem", e.Problem.Line(), to.Problem.Line()},
		{"count", strconv.Itoa(e.Count), strconv.Itoa(to.Count)},
		{"folded", list(e.Folded), list(to.Folded)},
		{"content", e.Content, to.Content},
	}, func(c FieldChange) bool { return c.From == c.To })
}

// Line is the problem as a diff shows it.
func (p Problem) Line() string { return strings.TrimSpace(p.ID + " " + p.Title) }
