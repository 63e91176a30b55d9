package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/trace"
)

// modelWritten has the fields of a diff that a model may have written about the trace.
var modelWritten = map[string]func(Case) string{
	datasets.SentenceCheck: func(c Case) string { return c.Expect.Sentence },
	"problem":              func(c Case) string { return c.Problem.Line() },
}

// redactChanges makes those fields read as each version's case shows them today. A forgotten case shows none.
func (cat *Catalog) redactChanges(ctx context.Context, diffs []datasets.Difference, before, after []datasets.Entry) error {
	wanted := map[string]bool{}
	for _, d := range diffs {
		wanted[d.CaseID] = slices.ContainsFunc(d.Fields, func(c datasets.FieldChange) bool { return modelWritten[c.Field] != nil })
	}
	read := func(entries []datasets.Entry) (map[string]Case, error) {
		cases, err := cat.readCases(ctx, slices.DeleteFunc(slices.Clone(entries), func(e datasets.Entry) bool { return !wanted[e.ID] }))
		byID := map[string]Case{}
		for _, c := range cases {
			byID[c.ID] = c
		}
		return byID, err
	}
	from, err := read(before)
	if err != nil {
		return err
	}
	to, err := read(after)
	for _, d := range diffs {
		for i, c := range d.Fields {
			if text := modelWritten[c.Field]; text != nil {
				d.Fields[i].From, d.Fields[i].To = text(from[d.CaseID]), text(to[d.CaseID])
			}
		}
	}
	return err
}

// spellOutContents replaces each change of a content's digest, which tells a reader nothing, by the changes in the content.
func (cat *Catalog) spellOutContents(ctx context.Context, diffs []datasets.Difference) error {
	for i, d := range diffs {
		at := slices.IndexFunc(d.Fields, func(c datasets.FieldChange) bool { return c.Field == "content" })
		if at < 0 {
			continue
		}
		both, err := cat.readCases(ctx, []datasets.Entry{{Content: d.Fields[at].From}, {Content: d.Fields[at].To}})
		if err != nil {
			return err
		}
		var changes []datasets.FieldChange
		if len(both) == 2 {
			changes = contentChanges(both[0].Case, both[1].Case)
		}
		if len(changes) == 0 {
			changes = []datasets.FieldChange{{Field: "content", To: "a later revision of the recorded run"}}
		}
		diffs[i].Fields = slices.Replace(d.Fields, at, at+1, changes...)
	}
	return nil
}

func contentChanges(from, to datasets.Case) []datasets.FieldChange {
	verdicts := func(c datasets.Case) string {
		return strings.Join(convert(c.Source.Scores, func(s datasets.Score) string {
			return strings.TrimSpace(fmt.Sprintf("%s %.3g %s", s.Scorer, s.Value, s.Reason))
		}), "\n")
	}
	feedback := func(c datasets.Case) string {
		return strings.Join(convert(c.Source.Feedback, func(f trace.Feedback) string {
			if f.Value != nil {
				f.Name += fmt.Sprintf(" %.3g", *f.Value)
			}
			return strings.TrimSpace(f.Name + " " + f.Comment)
		}), "\n")
	}
	return slices.DeleteFunc([]datasets.FieldChange{
		{Field: "input", From: from.Input, To: to.Input},
		{Field: "output", From: from.Source.Output, To: to.Source.Output},
		{Field: "scores", From: verdicts(from), To: verdicts(to)},
		{Field: "feedback", From: feedback(from), To: feedback(to)},
	}, func(c datasets.FieldChange) bool { return c.From == c.To })
}
