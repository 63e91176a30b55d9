package store

import (
	"context"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/internal/request"
)

// Label is a person's answer to a scorer's question about a trace.
type Label struct {
	TraceID  string    `json:"trace_id"`
	Scorer   string    `json:"scorer"`
	Author   string    `json:"author"`
	Passed   bool      `json:"passed"`
	Choice   string    `json:"choice,omitzero" doc:"One of the judge's choices."`
	Random   bool      `json:"random" doc:"The trace was chosen at random from those that the scorer scored."`
	Settles  bool      `json:"settles,omitzero" doc:"It decides the trace's label, whatever the others say."`
	Disputed bool      `json:"disputed,omitzero" doc:"People disagree on this trace, and nobody has settled it."`
	Comment  string    `json:"comment"`
	Time     time.Time `json:"time"`
}

// WriteLabels stores labels, each in place of its author's earlier one for the scorer and trace. It sets their time.
func (s *Store) WriteLabels(ctx context.Context, labels []Label) error {
	return insert(ctx, s, "labels (scorer, trace_id, random, author, settles, passed, choice, comment)", labels, func(l Label) []any {
		return []any{l.Scorer, l.TraceID, l.Random, l.Author, l.Settles, l.Passed, l.Choice, l.Comment}
	})
}

// labelAuthor reads the author of a row of labels.
const labelAuthor = `if(author = '', '` + request.AdminAuthor + `', author)`

// ownLabels selects each person's latest label, and their latest settlement, among the rows that match a condition.
func ownLabels(where string) string {
	return `SELECT trace_id, scorer, ` + labelAuthor + ` AS person, settles, argMax(passed, written) AS own_passed,
		argMax(choice, written) AS own_choice, max(random) AS own_random, argMax(comment, written) AS own_comment, max(written) AS own_time
		FROM labels WHERE ` + where + ` GROUP BY scorer, trace_id, person, settles`
}

// traceLabels selects one label for each scorer and trace: the latest settlement, or else what everyone
// said. Where people disagree, `disputed` is set and the label is the first that the random sample got.
func traceLabels(where string) string {
	return `SELECT trace_id, scorer,
		if(max(settles), argMax(own_passed, (settles, own_time)), argMin(own_passed, (NOT own_random, own_time))) AS label_passed,
		toBool(NOT max(settles) AND min(own_passed) != max(own_passed)) AS disputed,
		max(own_random) AS label_random, max(own_time) AS labelled,
		arrayReverseSort(l -> (l.1, l.2), groupArray((settles, own_time, own_passed, own_comment, own_choice))) AS latest_first,
		arrayFirst(l -> l.3 = label_passed AND l.4 != '', latest_first).4 AS label_comment,
		arrayFirst(l -> l.3 = label_passed AND l.5 != '', latest_first).5 AS label_choice
		FROM (` + ownLabels(where) + `) GROUP BY scorer, trace_id`
}

// currentLabels selects the labels that count among those that match a condition: one for each scorer
// and trace, and none where people disagree and nobody has settled it.
func currentLabels(where string) string {
	return `SELECT trace_id, scorer, label_passed, label_random, label_comment, labelled, label_choice FROM (` + traceLabels(where) + `) WHERE NOT disputed`
}

// SettledLabels returns the label that counts for each trace that has one for a scorer. They have no Author.
func (s *Store) SettledLabels(ctx context.Context, scorer string) ([]Label, error) {
	return collect(ctx, s, currentLabels(`scorer = {scorer:String}`)+` ORDER BY trace_id`, params{"scorer": scorer},
		func(l *Label) []any {
			return []any{&l.TraceID, &l.Scorer, &l.Passed, &l.Random, &l.Comment, &l.Time, &l.Choice}
		})
}

// LabelComments returns those of the traces' labels that have a comment, with only that and what names them.
func (s *Store) LabelComments(ctx context.Context, traceIDs []string) ([]Label, error) {
	var all []Label
	for ids := range slices.Chunk(traceIDs, labelIDsPerQuery) {
		labels, err := collect(ctx, s, `SELECT trace_id, scorer, person, settles, own_comment
			FROM (`+ownLabels(`trace_id IN {ids:Array(String)}`)+`) WHERE own_comment != ''`, params{"ids": ids},
			func(l *Label) []any { return []any{&l.TraceID, &l.Scorer, &l.Author, &l.Settles, &l.Comment} })
		if err != nil {
			return nil, err
		}
		all = append(all, labels...)
	}
	return all, nil
}

// RemoveLabel deletes the label with l's trace, scorer, author and Settles, comment and all. With
// onlyRandom it deletes just what was given for the random sample, so that an earlier label stands again.
func (s *Store) RemoveLabel(ctx context.Context, l Label, onlyRandom bool) error {
	return s.exec(ctx, `ALTER TABLE labels DELETE WHERE scorer = {scorer:String} AND trace_id = {id:String}
		AND `+labelAuthor+` = {author:String} AND settles = {settles:Bool}`+andIf(onlyRandom, `random`)+` SETTINGS mutations_sync = 2`,
		params{"scorer": l.Scorer, "id": l.TraceID, "author": l.Author, "settles": l.Settles})
}

// LabelCounts returns how many traces have a label, by scorer.
func (s *Store) LabelCounts(ctx context.Context) (map[string]int64, error) {
	var counts map[string]int64
	err := s.row(ctx, `SELECT CAST(sumMap(map(toString(scorer), 1)), 'Map(String, Int64)') FROM (SELECT DISTINCT scorer, trace_id FROM labels)`, nil, &counts)
	return counts, err
}

// UnknownTraces counts the ids under which no trace is stored.
func (s *Store) UnknownTraces(ctx context.Context, traceIDs []string) (int, error) {
	unknown := len(traceIDs)
	for ids := range slices.Chunk(traceIDs, labelIDsPerQuery) {
		var known uint64
		err := s.row(ctx, `SELECT uniqExact(trace_id) FROM revisions `+ofTraceIDs+` AND revision > 0`, traceIDParams(ids), &known)
		if err != nil {
			return 0, err
		}
		unknown -= int(known)
	}
	return unknown, nil
}

const labelIDsPerQuery = 2000
