package store

import (
	"cmp"
	"context"
	"math"

	"github.com/tracegrade/tracegrade/trace"
)

// LabelFilter matches the labels that meet all of its fields that are not zero.
type LabelFilter struct {
	TraceID        string
	Scorer, Author string
	Disputed       bool
	Scope          trace.Scope // a trace that has expired is in none
	// WholeGroups lists everyone's labels wherever Author has one, and ends a page only between groups.
	WholeGroups bool
}

// LabelPlace is a position in the list of labels. Those of one scorer and trace are a group, which
// stands at the time of its latest.
type LabelPlace struct {
	Micros          int64
	TraceID, Scorer string
	Skip            int // of the group's labels
}

// The two ends of the list of labels.
var (
	LabelsStart = LabelPlace{Micros: math.MaxInt64}
	LabelsEnd   = LabelPlace{Micros: math.MinInt64}
)

func (p LabelPlace) compare(other LabelPlace) int {
	return cmp.Or(cmp.Compare(other.Micros, p.Micros), cmp.Compare(p.TraceID, other.TraceID), cmp.Compare(p.Scorer, other.Scorer), cmp.Compare(p.Skip, other.Skip))
}

type placedLabel struct {
	Label
	place LabelPlace
}

// Labels returns up to limit people's labels from a place on, and the place of the next. The trace that was
// labelled last comes first, and a group's labels stay together, oldest first.
//
// Grouping every label for each page would be slow. So it finds the next writes, and groups only their traces' labels.
func (s *Store) Labels(ctx context.Context, f LabelFilter, from LabelPlace, limit int) (labels []Label, next LabelPlace, err error) {
	const fewestWrites = 200 // since many may be the earlier writes of groups that have been listed
	for from != LabelsEnd {
		traceIDs, until, err := s.nextLabelled(ctx, f, from, max(limit+1, fewestWrites))
		if err != nil {
			return nil, from, err
		}
		placed, err := s.placedLabels(ctx, f, append(traceIDs, from.TraceID))
		if err != nil {
			return nil, from, err
		}
		for _, l := range placed {
			if l.place.compare(from) < 0 || l.place.compare(until) >= 0 {
				continue
			}
			if len(labels) >= limit && (l.place.Skip == 0 || !f.WholeGroups) {
				return labels, l.place, nil
			}
			labels = append(labels, l.Label)
		}
		from = until
	}
	return labels, LabelsEnd, nil
}

// inRows is the part of the filter that a row of labels meets by itself.
func (f LabelFilter) inRows(p params) string {
	p["id"], p["scorer"], p["author"] = f.TraceID, f.Scorer, f.Author
	return `true` + andIf(f.TraceID != "", `trace_id = {id:String}`) + andIf(f.Scorer != "", `scorer = {scorer:String}`)
}

// nextLabelled returns the traces of the writes that follow from's group, and the place where those writes end.
func (s *Store) nextLabelled(ctx context.Context, f LabelFilter, from LabelPlace, writes int) (traceIDs []string, until LabelPlace, err error) {
	p := params{"micros": from.Micros, "from_id": from.TraceID, "from_scorer": from.Scorer, "limit": writes}
	where := f.inRows(p)
	where += andIf(f.Author != "", `trace_id IN (SELECT trace_id FROM labels WHERE `+where+` AND lowerUTF8(`+labelAuthor+`) = lowerUTF8({author:String}))`) +
		andIf(f.Disputed, `trace_id IN (SELECT trace_id FROM (`+traceLabels(where)+`) WHERE disputed)`) +
		andIf(f.Scope != trace.Scope{}, `trace_id IN (SELECT trace_id FROM traces WHERE revision > 0
			AND trace_id IN (SELECT trace_id FROM labels WHERE `+where+`)`+scopeInTraces(f.Scope, p)+`)`)
	places, err := collect(ctx, s, `
		SELECT toUnixTimestamp64Micro(written) AS micros, trace_id, scorer FROM labels
		WHERE `+where+` AND (micros < {micros:Int64} OR micros = {micros:Int64} AND (trace_id, scorer) > ({from_id:String}, {from_scorer:String}))
		ORDER BY micros DESC, trace_id, scorer LIMIT {limit:UInt32}`, p,
		func(at *LabelPlace) []any { return []any{&at.Micros, &at.TraceID, &at.Scorer} })
	for _, at := range places {
		traceIDs = append(traceIDs, at.TraceID)
	}
	if until = LabelsEnd; len(places) == writes {
		until = places[writes-1]
		until.Skip = math.MaxInt
	}
	return traceIDs, until, err
}

// placedLabels returns in order the labels of some traces, which are taken to be in the filter's scope.
func (s *Store) placedLabels(ctx context.Context, f LabelFilter, traceIDs []string) ([]placedLabel, error) {
	p := params{"ids": traceIDs}
	where := f.inRows(p) + ` AND trace_id IN {ids:Array(String)}`
	byAuthor := `lowerUTF8(person) = lowerUTF8({author:String})`
	if f.WholeGroups {
		byAuthor = `(scorer, trace_id) IN (SELECT scorer, trace_id FROM (` + ownLabels(where) + `) WHERE ` + byAuthor + `)`
	}
	labels, err := collect(ctx, s, `
		SELECT trace_id, scorer, person, own_passed, own_choice, own_random, settles, disputed, own_comment, own_time, toUnixTimestamp64Micro(labelled)
		FROM (`+ownLabels(where)+`) AS own
		INNER JOIN (SELECT trace_id, scorer, disputed, labelled FROM (`+traceLabels(where)+`)) AS whole USING (scorer, trace_id)
		WHERE true`+andIf(f.Author != "", byAuthor)+andIf(f.Disputed, `disputed`)+`
		ORDER BY labelled DESC, trace_id, scorer, own_time, person, settles`, p,
		func(l *placedLabel) []any {
			return []any{&l.TraceID, &l.Scorer, &l.Author, &l.Passed, &l.Choice, &l.Random, &l.Settles, &l.Disputed, &l.Comment, &l.Time, &l.place.Micros}
		})
	for i := range labels {
		l := &labels[i]
		l.place.TraceID, l.place.Scorer = l.TraceID, l.Scorer
		if i > 0 && labels[i-1].TraceID == l.TraceID && labels[i-1].Scorer == l.Scorer {
			l.place.Skip = labels[i-1].place.Skip + 1
		}
	}
	return labels, err
}
