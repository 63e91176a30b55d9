package datasets

// Status says whether a case is part of its dataset.
type Status string

// Only Active cases are exported. Active and Pending ones count against the size cap.
const (
	Active    Status = "active"
	Pending   Status = "pending"   // waits for review
	Removed   Status = "removed"   // by a person: promotion never brings it back
	Displaced Status = "displaced" // made room for a rarer kind of failure, or its failures were revised away; it may come back
	Forgotten Status = "forgotten" // its trace was deleted, and its text with it
)

func (s Status) takesRoom() bool { return s == Active || s == Pending }

// maxFolded bounds Entry.Folded. The store has the whole list.
const maxFolded = 10

// Entry is the small part of a case that changes from version to version.
type Entry struct {
	ID       string
	Status   Status
	Count    int
	Scorers  []string
	Tags     []string
	Expected string
	Expect   Expect
	TraceID  string
	Folded   []string
	// Content is the digest under which the rest of the case is stored.
	Content string
	Group   Group
	Problem Problem // zero for a case that no failed score is behind
	// Pinned cases were added, edited or approved by a person, and are never displaced.
	Pinned bool
	// ScorersEdited stops promotion from adding to Scorers.
	ScorersEdited bool
	// DraftTries is how many more times a model may be asked for Expect.Sentence.
	DraftTries int
	// HeldBack is a model's reason why the agent did nothing wrong, while the case waits for review.
	HeldBack string
}

// Apply joins the entry with the content that it names.
func (e Entry) Apply(c Case) Case {
	c.ID, c.Expected, c.Tags, c.Count, c.Source.Folded = e.ID, e.Expected, e.Tags, e.Count, e.Folded
	c.Scorers, c.Expect = append([]string{}, e.Scorers...), e.Expect
	c.Problem = e.Problem
	return c
}

// Equal reports whether two entries say the same.
func (e Entry) Equal(o Entry) bool {
	return len(e.changes(o)) == 0 && e.Group == o.Group && e.Pinned == o.Pinned && e.ScorersEdited == o.ScorersEdited &&
		e.DraftTries == o.DraftTries && e.HeldBack == o.HeldBack
}

// Content is the part of a case that comes from its trace, as it is stored.
type Content struct {
	Digest, TraceID, Input string
	JSON                   []byte
}
