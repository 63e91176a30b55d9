package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

const idsPerLookUp = 500

// withdraw takes out of their cases the traces whose failures have been revised away after a time.
// Doing it again changes nothing.
func (cat *Catalog) withdraw(ctx context.Context, d *datasets.Dataset, after time.Time) error {
	revised, err := cat.Store.RevisedCaseTraces(ctx, d.Name, d.Config.Labels, after)
	if err != nil || len(revised) == 0 {
		return err
	}
	_, err = cat.changeDataset(ctx, d.Name, func(set *datasets.Set) (string, error) {
		for traceIDs := range slices.Chunk(revised, idsPerLookUp) {
			refs, err := cat.Store.Refs(ctx, traceIDs)
			if err == nil {
				err = cat.Store.EachScored(ctx, refs, func(scored []trace.Scored) error { return cat.withdrawFrom(ctx, d, set, scored) })
			}
			if err != nil {
				return "", err
			}
		}
		return "failures revised away", nil
	})
	return err
}

func (cat *Catalog) withdrawFrom(ctx context.Context, d *datasets.Dataset, set *datasets.Set, scored []trace.Scored) error {
	caseOf, err := cat.Store.CaseIDs(ctx, d.Name, convert(scored, func(s trace.Scored) string { return s.Trace.TraceID }))
	if err != nil {
		return err
	}
	err = cat.addConversationScores(ctx, scored)
	if err == nil {
		err = cat.addLabels(ctx, d, scored)
	}
	if err != nil {
		return err
	}
	var gone []store.CaseOrigin
	for _, s := range scored {
		if t := s.Trace; set.RevisedAway(d, caseOf[t.TraceID], s) {
			link := store.CaseTrace{Dataset: d.Name, CaseID: caseOf[t.TraceID], TraceID: t.TraceID}
			gone = append(gone, store.CaseOrigin{CaseTrace: link, SessionID: t.SessionID, UserID: t.UserID, Withdrawn: true})
		}
	}
	if err := cat.Store.WriteCaseTraces(ctx, gone); err != nil {
		return err
	}
	counts, err := cat.Store.CaseCounts(ctx, d.Name, convert(gone, func(link store.CaseOrigin) string { return link.CaseID }))
	if err != nil {
		return err
	}
	for _, link := range gone {
		set.Withdraw(link.CaseID, link.TraceID, counts[link.CaseID])
	}
	return nil
}

// addConversationScores gives each trace the scores that its conversation has now, whichever turn holds them.
func (cat *Catalog) addConversationScores(ctx context.Context, scored []trace.Scored) error {
	sessionIDs := slices.DeleteFunc(convert(scored, func(s trace.Scored) string { return s.Trace.SessionID }), func(id string) bool { return id == "" })
	shared, err := cat.Store.ConversationScores(ctx, sessionIDs)
	for i, s := range scored {
		own := slices.DeleteFunc(s.Scores, func(score trace.Score) bool { return score.Level == trace.LevelSession })
		scored[i].Scores = slices.Concat(own, shared[s.Trace.SessionID])
	}
	return err
}
