package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tracegrade/tracegrade/datasets"
	"github.com/tracegrade/tracegrade/datasets/export"
	"github.com/tracegrade/tracegrade/internal/request"
)

// ExportRequest names a version and a format.
type ExportRequest struct {
	Name    string `json:"name"`
	Format  string `json:"format,omitzero" doc:"jsonl (the default), promptfoo, deepeval, inspect, ragas, langfuse, langsmith, braintrust or csv."`
	Version int    `json:"version,omitzero" doc:"The default is the latest."`
}

// ExportDataset returns a version's active cases. Under the same privacy settings a version gives the same bytes,
// except for cases whose traces have been deleted since.
func (cat *Catalog) ExportDataset(ctx context.Context, req ExportRequest) (request.File, error) {
	v, entries, err := cat.datasetAt(ctx, req.Name, req.Version)
	if err != nil {
		return request.File{}, err
	}
	var checks export.Checks
	if v.Number > 0 {
		if err := json.Unmarshal(v.Checks, &checks); err != nil {
			return request.File{}, err
		}
	}
	w, err := export.NewWriter(cmp.Or(req.Format, export.Native), req.Name, checks)
	if err != nil {
		return request.File{}, request.Invalidf("%w", err)
	}
	var weak []string
	err = cat.eachCase(ctx, slices.DeleteFunc(entries, func(e datasets.Entry) bool { return e.Status != datasets.Active }), func(c Case) {
		if w.Add(&c.Case); c.Weak != "" {
			weak = append(weak, c.ID)
		}
	})
	if err != nil {
		return request.File{}, err
	}
	file := w.File()
	if w.Cases() == 0 {
		file.Notes = append(file.Notes, "the dataset has no cases")
	}
	if slices.Sort(weak); len(weak) > 0 {
		file.Notes = append(file.Notes, fmt.Sprintf("%d of %d cases are weak, among them %s; gate --verify says why",
			len(weak), w.Cases(), strings.Join(weak[:min(len(weak), 10)], ", ")))
	}
	if v.Pending > 0 {
		file.Notes = append(file.Notes, "left out, waiting for review: "+strconv.Itoa(v.Pending))
	}
	return request.File(file), nil
}
