package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrNoCase is returned for an id that the dataset does not hold.
var ErrNoCase = errors.New("no such case")

// Edit is a person's change to a case. What is left out stays as it is.
type Edit struct {
	// Expected is kept exactly as written. The empty string clears it.
	Expected *string `json:"expected,omitzero"`
	// Calls and NoCalls each replace their list.
	Calls    *[]CallPattern `json:"calls,omitzero" doc:"Tool calls that must be made."`
	NoCalls  *[]CallPattern `json:"no_calls,omitzero" doc:"Tool calls that must not be made."`
	Sentence *string        `json:"sentence,omitzero" doc:"What the agent should do, for a judge. The empty string clears it."`
	// Tags replaces all tags, before AddTags and RemoveTags apply.
	Tags       *[]string `json:"tags,omitzero"`
	AddTags    []string  `json:"add_tags,omitzero"`
	RemoveTags []string  `json:"remove_tags,omitzero"`
	Scorers    *[]string `json:"scorers,omitzero"`
	// Approve makes the case active, whether it was pending or removed.
	Approve bool `json:"approve,omitzero"`
}

// Check refuses tool calls that could never match.
func (edit Edit) Check() error {
	none := new([]CallPattern)
	return checkCalls(slices.Concat(*cmp.Or(edit.Calls, none), *cmp.Or(edit.NoCalls, none)))
}

// Edit applies a person's change, which later promotion leaves alone.
func (s *Set) Edit(id string, edit Edit) error {
	e, err := s.find(id)
	if err != nil {
		return err
	}
	if e.Status == Removed && !edit.Approve {
		return fmt.Errorf("case %s was removed: approve it to bring it back", id)
	}
	if edit.Expected != nil {
		e.Expected = *edit.Expected
	}
	if edit.Calls != nil {
		e.Expect.Calls = *edit.Calls
	}
	if edit.NoCalls != nil {
		e.Expect.NoCalls = *edit.NoCalls
	}
	if edit.Sentence != nil && strings.TrimSpace(*edit.Sentence) != e.Expect.Sentence {
		e.Expect.Sentence, e.Expect.DraftedBy, e.DraftTries = strings.TrimSpace(*edit.Sentence), "", 0
	}
	if edit.Tags != nil {
		e.Tags = *edit.Tags
	}
	e.Tags = slices.DeleteFunc(names(e.Tags, edit.AddTags), func(tag string) bool { return slices.Contains(edit.RemoveTags, tag) })
	if edit.Scorers != nil {
		e.Scorers, e.ScorersEdited = names(*edit.Scorers, nil), true
	}
	if edit.Approve {
		s.pin(e, Active)
	} else {
		s.pin(e, e.Status)
	}
	return nil
}

// Remove takes a case out for good: failures that fold into it do not bring it back.
func (s *Set) Remove(id string) error {
	e, err := s.find(id)
	if err == nil {
		s.setStatus(e, Removed)
	}
	return err
}

func (s *Set) find(id string) (*Entry, error) {
	e := s.entries[id]
	if e == nil || !e.Visible() {
		return nil, fmt.Errorf("%w: %s", ErrNoCase, id)
	}
	return e, nil
}

// Visible reports whether people can see the case: it is in the dataset, or they took it out.
func (e Entry) Visible() bool {
	return e.Content != "" && (e.Status.takesRoom() || e.Status == Removed)
}

// names joins two lists as people type them: spaces around a name and empty names mean nothing.
func names(a, b []string) []string {
	var trimmed []string
	for _, name := range slices.Concat(a, b) {
		if name = strings.TrimSpace(name); name != "" {
			trimmed = append(trimmed, name)
		}
	}
	return union(trimmed, nil)
}
