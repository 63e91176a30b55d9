package store

import (
	"context"

	"github.com/tracegrade/tracegrade/trace"
)

// MatchingContents reports which of the cases' contents come from a trace in a scope, and which of those hold
// a text in the request, a message or the recorded answer. The others are not in the map.
func (s *Store) MatchingContents(ctx context.Context, digests []string, scope trace.Scope, text string) (hasText map[string]bool, err error) {
	p := params{"pattern": TextPattern(text)}
	inSource := inScope(scope, p, func(field string) string { return `JSONExtractString(body, 'source', '` + field + `')` })
	return lookUp[bool](ctx, s, `SELECT digest, toBool(match(input, {pattern:String}) OR match(JSONExtractString(body, 'source', 'output'), {pattern:String})
			OR arrayExists(m -> match(m.1, {pattern:String}), JSONExtract(body, 'messages', 'Array(Tuple(content String))')))
		FROM dataset_contents WHERE digest IN {ids:Array(String)}`+inSource, p, digests)
}

// CaseHistory returns the latest versions that a person made by changing a case, newest first. Their notes end with its id.
func (s *Store) CaseHistory(ctx context.Context, dataset, caseID string, upTo int) ([]DatasetVersion, error) {
	return s.datasetVersions(ctx, `''`, `WHERE dataset = {dataset:String} AND version <= {version:UInt32} AND author != ''
		AND endsWith(note, {id:String}) ORDER BY version DESC LIMIT 20`, params{"dataset": dataset, "version": upTo, "id": " " + caseID})
}
