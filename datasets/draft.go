package datasets

// draftTries is in how many runs of promotion a model may fail to draft a case's sentence.
const draftTries = 3

// Draft is what a model made of a new case.
type Draft struct {
	Sentence string
	Model    string
	// Blameless says why the agent did nothing wrong, and is empty if it did.
	Blameless string
}

// AwaitsDraft reports whether a model should still be asked about the case.
func (e Entry) AwaitsDraft() bool {
	return e.DraftTries > 0 && e.Status.takesRoom() && e.Expect.Sentence == ""
}

// ApplyDraft gives a case the draft that was made of the entry asked, unless the case has changed since.
// A nil draft counts as a failed try. A blameless case waits for review, unless a person has vouched for it.
func (s *Set) ApplyDraft(asked Entry, d *Draft) (applied, heldBack bool) {
	e := s.entries[asked.ID]
	switch {
	case e == nil || !e.AwaitsDraft() || e.Content != asked.Content:
		return false, false
	case d == nil:
		e.DraftTries--
		return false, false
	}
	e.Expect.Sentence, e.Expect.DraftedBy, e.DraftTries = d.Sentence, d.Model, 0
	if d.Blameless != "" && !e.Pinned {
		e.HeldBack = d.Blameless
		s.setStatus(e, Pending)
	}
	return true, e.HeldBack != ""
}
