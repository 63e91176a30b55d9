package api

import (
	"github.com/tracegrade/tracegrade/server/access"
)

func datasetRoutes(b *Backend) []route {
	return []route{
		endpoint("GET /datasets", access.Read, "List datasets", b.Datasets.Datasets),
		endpoint("GET /datasets/{name}", access.Read, "Get a dataset", b.Datasets.Dataset),
		endpoint("POST /datasets/{name}/promote", access.Admin, "Run promotion now", b.Datasets.Promote),
		endpoint("GET /datasets/{name}/export", access.Read, "Download a version", b.Datasets.ExportDataset),
		endpoint("GET /datasets/{name}/versions", access.Read, "List versions", b.Datasets.DatasetVersions),
		endpoint("GET /datasets/{name}/diff", access.Read, "Compare two versions", b.Datasets.DiffDataset),
		endpoint("GET /datasets/{name}/cases", access.Read, "List cases", b.Datasets.Cases),
		endpoint("POST /datasets/{name}/cases", access.Review, "Promote a trace by hand", b.Datasets.AddCase),
		endpoint("GET /datasets/{name}/cases/{case_id}", access.Read, "Get a case", b.Datasets.Case),
		endpoint("PATCH /datasets/{name}/cases/{case_id}", access.Review, "Edit or approve a case", b.Datasets.EditCase),
		endpoint("DELETE /datasets/{name}/cases/{case_id}", access.Review, "Remove a case", b.Datasets.RemoveCase),
		endpoint("POST /datasets/{name}/cases/{case_id}/reopen", access.Review, "Make a case wait for review again", b.Datasets.ReopenCase),
		endpoint("GET /datasets/{name}/cases/{case_id}/traces", access.Read, "List the traces that a case stands for", b.Datasets.CaseTraces),
		endpoint("GET /traces/{trace_id}/cases", access.Read, "List the cases that stand for a trace", b.Datasets.TraceCases),
	}
}
