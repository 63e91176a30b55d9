package datasets

import "slices"

// Collisions returns the fields in which a change would undo what has happened to a case since it was
// seen. Changes to different fields do not collide, but nothing except removing goes with a removal.
func (s *Set) Collisions(seen Entry, change func(*Set) error) []string {
	now, trial := s.entries[seen.ID], NewSet([]Entry{seen})
	if now == nil || change(trial) != nil {
		return nil // the change itself says what is wrong
	}
	mine := seen.changes(*trial.entries[seen.ID])
	var fields []string
	for _, theirs := range seen.changes(*now) {
		i := slices.IndexFunc(mine, func(c FieldChange) bool { return c.Field == theirs.Field })
		removed := theirs.Field == "status" && now.Status == Removed
		if i >= 0 && mine[i].To != theirs.To || i < 0 && removed {
			fields = append(fields, theirs.Field)
		}
	}
	return fields
}

// Reopen takes back an approval or a removal: the case waits for review again, with its edits.
func (s *Set) Reopen(id string) error {
	e, err := s.find(id)
	if err == nil {
		s.pin(e, Pending)
	}
	return err
}
