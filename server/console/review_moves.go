package console

import (
	"context"

	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/quality"
)

// reviewMove is something done in a queue other than answering.
type reviewMove struct {
	reviewQueue
	Item string `json:"item"`
	// BaseVersion is the dataset's version on the page.
	BaseVersion int `json:"base_version"`
}

func (c *console) skip(ctx context.Context, move reviewMove) (string, error) {
	if move.Item == "" {
		return "", request.Invalidf("name the item to skip")
	}
	return address("/review", move.reviewQueue), c.backend.Review.Skip(ctx, move.name(), move.Caller, move.Item)
}

func (c *console) forgetSkips(ctx context.Context, move reviewMove) (string, error) {
	return address("/review", move.reviewQueue), c.backend.Review.ForgetSkips(ctx, move.name(), move.Caller)
}

// undo takes an answer back, and leads to its item. That is held first, so that nobody else is given it.
func (c *console) undo(ctx context.Context, move reviewMove) (string, error) {
	if move.Item == "" {
		return "", request.Invalidf("name the item whose answer to undo")
	}
	err := c.backend.Review.Hold(ctx, move.name(), move.Caller, move.Item)
	switch {
	case err != nil:
	case move.Scorer != "":
		_, err = c.backend.Quality.RemoveLabel(ctx, quality.RemoveLabelRequest{
			TraceID: move.Item, Scorer: move.Scorer, OnlyRandom: move.traces().Random(), Caller: move.Caller,
		})
	default:
		_, err = c.backend.Datasets.ReopenCase(ctx, catalog.CaseChangeRequest{Name: move.Dataset, CaseID: move.Item, BaseVersion: move.BaseVersion, Caller: move.Caller})
	}
	return address("/review", reviewRequest{reviewQueue: move.reviewQueue, Item: move.Item}), err
}
