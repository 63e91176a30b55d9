package dialect

import (
	"cmp"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// documents returns what a span retrieved. fromEvents are those that its events gave.
func (s *span) documents(fromEvents []trace.Document) []trace.Document {
	documents := listedDocuments(s.lists[fDocuments])
	given := readDocuments(s.fields[fDocuments], 0)
	if len(given) == 0 && s.kind == trace.KindRetrieval {
		given = readDocuments(s.fields[fOutput], 0)
	}
	switch {
	case len(documents) == len(given): // LangChain's ids are only in the output
		for i := range documents {
			documents[i].ID = cmp.Or(documents[i].ID, given[i].ID)
		}
	case len(documents) == 0, s.DroppedAttrs > 0 && len(given) > len(documents):
		documents = given
	}
	if len(documents) == 0 {
		return fromEvents
	}
	return documents
}

func listedDocuments(members []member) (documents []trace.Document) {
	for item := range items(members) {
		var d trace.Document
		for _, a := range item {
			setDocument(&d, a.leaf(), a.value, 0)
		}
		documents = append(documents, d)
	}
	return documents
}

// queryResult reads OpenLLMetry's event for one match in a vector store.
func queryResult(e trace.Record) (d trace.Document) {
	for _, a := range e.Attrs {
		setDocument(&d, member{key: a.Key}.leaf(), value(a.Value), 0)
	}
	return d
}

// readDocuments reads a retriever's output, whose shape is up to the application.
func readDocuments(v value, depth int) (documents []trace.Document) {
	switch {
	case v.empty() || depth > maxNesting:
		return nil
	case v.isArray() && v.get("0") != "":
		for _, element := range v.all() {
			// A library that hides the passages, or prints only their objects, has nothing to show a judge.
			if d := readDocument(element); !isPlaceholder(d.Content) {
				documents = append(documents, d)
			}
		}
		return documents
	}
	for _, key := range []string{"documents", "docs", "results", "matches", "chunks", "nodes", "hits", "data", "output"} {
		if inner := v.get(key); inner.isArray() || inner.isObject() {
			return readDocuments(inner, depth+1)
		}
	}
	return []trace.Document{readDocument(v)}
}

func isPlaceholder(content string) bool {
	return content == `{"id":null,"score":null}` || strings.HasPrefix(content, "<NodeWithScore(") || isAddress(value(content))
}

func readDocument(v value) (d trace.Document) {
	if v.isArray() && v.get("0").isObject() { // a pair of a document and its score
		d.Score, v = v.get("1").number(), v.get("0")
	}
	setDocument(&d, "document", v, 0)
	if d.Content == "" && (d.ID == "" || len(v) > len(d.ID)+len(`{"id": "", "score": 0.12345678901234567890}`)) {
		d.Content = v.text()
	}
	return d
}

func setDocument(d *trace.Document, key string, v value, depth int) {
	switch key {
	case "id", "id_", "doc_id", "document_id":
		d.ID = cmp.Or(d.ID, v.text())
	case "score", "relevance_score", "similarity":
		d.Score = cmp.Or(d.Score, v.number())
	case "content", "page_content", "pageContent", "text", "chunk", "snippet", "passage":
		if isTextParts(v) {
			v = value(contentText(v))
		}
		d.Content = cmp.Or(d.Content, v.text())
	case "document", "node", "kwargs", "entity", "payload":
		if !v.isObject() {
			d.Content = cmp.Or(d.Content, v.text())
		}
		for key, member := range v.all() {
			if depth < maxNesting {
				setDocument(d, key, member, depth+1)
			}
		}
	case "metadata":
		d.Score = cmp.Or(d.Score, v.get("score").number())
		d.Content = cmp.Or(d.Content, v.get("text").text())
	}
}
