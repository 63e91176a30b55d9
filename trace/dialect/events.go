package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/trace"
)

// events is what a span's events and log records hold. Either carrier can hold any of it.
type events struct {
	prompt, reply            []Message
	finish                   string
	documents                []trace.Document
	exception, exceptionType string
}

// events reads a span's events and records. Those that stand in for attributes are added to s.
func (r *Reader) events(s *span, records []trace.Record) (ev events) {
	if len(s.Events)+len(records) == 0 {
		return ev
	}
	var prompt, reply transcript
	for _, e := range slices.Concat(s.Events, distinct(records)) {
		switch e.Name {
		case "gen_ai.system.message", "gen_ai.user.message", "gen_ai.assistant.message", "gen_ai.tool.message":
			prompt.event(e, roleOfEvent(e.Name))
		case "gen_ai.choice":
			if len(reply.messages) == 0 { // further choices are alternatives
				reply.event(e, trace.RoleAssistant)
			}
		case "exception":
			ev.exception, ev.exceptionType = e.Attrs.Get("exception.message"), e.Attrs.Get("exception.type")
		case "db.query.result", "db.search.result":
			ev.documents = append(ev.documents, queryResult(e))
		case "ai.stream.firstChunk", "First Token Stream Event", "new_token", "mlflow.chunk.item.0",
			"llm.content.completion.chunk", "gen_ai.content.completion.chunk":
			if s.firstChunk.IsZero() || e.Time.Before(s.firstChunk) {
				s.firstChunk = e.Time
			}
		case "", "gen_ai.client.inference.operation.details", "gen_ai.content.prompt", "gen_ai.content.completion":
			// Some of the Collector's tables keep no event name.
			r.table.collect(s, slices.DeleteFunc(slices.Clone(e.Attrs), func(a trace.Attr) bool {
				return !strings.HasPrefix(a.Key, "gen_ai.")
			}))
		}
	}
	// Instructions come first, however the records were shuffled.
	rank := map[string]int{trace.RoleSystem: -1}
	slices.SortStableFunc(prompt.messages, func(a, b Message) int { return cmp.Compare(rank[a.Role], rank[b.Role]) })
	ev.prompt, ev.reply, ev.finish = joined(prompt.messages), reply.messages, reply.finish
	return ev
}

func roleOfEvent(name string) string {
	if name == "gen_ai.choice" {
		return trace.RoleAssistant
	}
	return roleOf(strings.TrimSuffix(strings.TrimPrefix(name, "gen_ai."), ".message"))
}

// event adds the message that an event has in its body or, from a span event, in its attributes.
func (t *transcript) event(e trace.Record, role string) {
	body := value(WithoutMedia(cmp.Or(e.Body, e.Attrs.Get("gen_ai.event.content"))))
	var o object
	switch {
	case body.isObject():
		o = readObject(body)
	case body != "":
		o.content = body
	default:
		for _, a := range e.Attrs {
			o.set(a.Key, value(WithoutMedia(a.Value)))
		}
		if !o.inner.isObject() && o.inner != "" {
			o.content, o.inner = o.inner, ""
		}
	}
	if o.content.text() == "<elided>" { // Google's libraries, with content capture off
		o.content = ""
	}
	t.message(&o, role, 0)
}

// distinct returns log records in order of time, without those that were sent again. Records of
// the same instant stay in the order they came in, which is all that orders a prompt's messages.
func distinct(records []trace.Record) []trace.Record {
	if len(records) < 2 {
		return records
	}
	type identity struct {
		time              int64
		name, body, after string
		attrs             string
	}
	seen := make(map[identity]bool, len(records))
	kept := make([]trace.Record, 0, len(records))
	for i, e := range records {
		id := identity{time: e.Time.UnixNano(), name: e.Name, body: e.Body}
		if e.Body == "" {
			id.attrs = fingerprint(e.Attrs)
		}
		// A user may say "yes" twice in one prompt, but in answer to different questions.
		if e.Name == "gen_ai.user.message" && i > 0 && records[i-1].Name == "gen_ai.assistant.message" {
			id.after = records[i-1].Body
		}
		if !seen[id] {
			seen[id] = true
			kept = append(kept, e)
		}
	}
	slices.SortStableFunc(kept, func(a, b trace.Record) int { return a.Time.Compare(b.Time) })
	return kept
}

func fingerprint(attrs trace.Attrs) string {
	var b strings.Builder
	for _, a := range attrs {
		b.WriteString(a.Key + "\x00")
		b.WriteString(a.Value)
	}
	return b.String()
}

// Feedback reads an evaluation event, and returns with it the id of the model response it is about,
// if it names one. It reports false for any other record, for an evaluation that failed, and for
// one that tracegrade itself exported.
func Feedback(e trace.Record) (f trace.Feedback, responseID string, ok bool) {
	if e.Name != trace.EventEvaluation && e.Name != "" {
		return f, "", false
	}
	f = trace.Feedback{
		Name:    e.Attrs.Get("gen_ai.evaluation.name"),
		Value:   value(e.Attrs.Get("gen_ai.evaluation.score.value")).number(),
		Label:   e.Attrs.Get("gen_ai.evaluation.score.label"),
		Comment: e.Attrs.Get("gen_ai.evaluation.explanation"),
		Source:  "evaluator",
		SpanID:  e.SpanID,
		Time:    e.Time.UTC(),
	}
	if e.Attrs.Get(trace.AttrFeedbackSource) == "user" {
		f.Source = "user"
	}
	return f, e.Attrs.Get("gen_ai.response.id"), f.Name != "" && e.Attrs.Get(trace.AttrScorerVersion, "error.type") == ""
}
