package api

import (
	"github.com/tracegrade/tracegrade/datasets/catalog"
	"github.com/tracegrade/tracegrade/ingest"
	"github.com/tracegrade/tracegrade/ingest/deletion"
	"github.com/tracegrade/tracegrade/quality"
	"github.com/tracegrade/tracegrade/quality/compare"
	"github.com/tracegrade/tracegrade/quality/problems"
	"github.com/tracegrade/tracegrade/quality/review"
	"github.com/tracegrade/tracegrade/quality/search"
	"github.com/tracegrade/tracegrade/quality/trial"
	"github.com/tracegrade/tracegrade/sampler"
	"github.com/tracegrade/tracegrade/scorers"
	"github.com/tracegrade/tracegrade/server/access"
	"github.com/tracegrade/tracegrade/server/status"
)

// Backend is the stages whose queries and commands the API and the console call.
type Backend struct {
	Ingest   *ingest.Receiver
	Deleter  *deletion.Deleter
	Sampler  *sampler.Stage
	Traces   *search.Finder
	Quality  *quality.Reporter
	Trials   *trial.Service
	Problems *problems.Tracker
	Compare  *compare.Comparer
	Datasets *catalog.Catalog
	Status   *status.Reader
	Review   *review.Desk
	Users    *access.Guard
	Scorers  func() *scorers.Set // as the config now stands
}
