package api

import (
	"github.com/tracegrade/tracegrade/internal/access"
	"github.com/tracegrade/tracegrade/internal/app"
)

func datasetRoutes() []route {
	return []route{
		endpoint("GET /datasets", access.Read, "List datasets", (*app.App).Datasets),
		endpoint("GET /datasets/{name}", access.Read, "Get a dataset", (*app.App).Dataset),
		endpoint("POST /datasets/{name}/promote", access.Admin, "Run promotion now", (*app.App).Promote),
		endpoint("GET /datasets/{name}/export", access.Read, "Download a version", (*app.App).ExportDataset),
		endpoint("GET /datasets/{name}/versions", access.Read, "List versions", (*app.App).DatasetVersions),
		endpoint("GET /datasets/{name}/diff", access.Read, "Compare two versions", (*app.App).DiffDataset),
		endpoint("GET /datasets/{name}/cases", access.Read, "List cases", (*app.App).Cases),
		endpoint("POST /datasets/{name}/cases", access.Admin, "Promote a trace by hand", (*app.App).AddCase),
		endpoint("GET /datasets/{name}/cases/{case_id}", access.Read, "Get a case", (*app.App).Case),
		endpoint("PATCH /datasets/{name}/cases/{case_id}", access.Admin, "Edit or approve a case", (*app.App).EditCase),
		endpoint("DELETE /datasets/{name}/cases/{case_id}", access.Admin, "Remove a case", (*app.App).RemoveCase),
		endpoint("GET /datasets/{name}/cases/{case_id}/traces", access.Read, "List the traces that a case stands for", (*app.App).CaseTraces),
		endpoint("GET /traces/{trace_id}/cases", access.Read, "List the cases that stand for a trace", (*app.App).TraceCases),
	}
}
