package trace

// Verdict returns what one version of a scorer said of the trace as a whole, or nil if it gave no verdict.
func (s Scored) Verdict(scorer, version string) *Score {
	for i := range s.Scores {
		if score := &s.Scores[i]; score.Scorer == scorer && score.Version == version && score.Target == "" && score.Status == OK {
			return score
		}
	}
	return nil
}
