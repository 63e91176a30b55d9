package judge

// FindChoice returns the choice that an answer names, as the rubric spells it, and the score that it gives.
// A judge with criteria has no choices of its own.
func (j *Judge) FindChoice(answer string) (label string, value float64, ok bool) {
	if j.rubric.hasCriteria() {
		return "", 0, false
	}
	c, ok := j.rubric.questions[0].find(answer)
	return c.label, c.value, ok
}
