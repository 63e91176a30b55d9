package trace

// LatestScores picks one score for each scorer: its latest verdict on the whole trace or, if it has
// none, its latest decision. scores must be sorted by scorer and then by time, as the store gives them.
func LatestScores(scores []Score) []Score {
	var latest []Score
	for _, score := range scores {
		switch last := len(latest) - 1; {
		case score.Target != "": // of one span
		case last < 0 || latest[last].Scorer != score.Scorer:
			latest = append(latest, score)
		case score.Status == OK || latest[last].Status != OK:
			latest[last] = score
		}
	}
	return latest
}
