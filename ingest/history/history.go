// Package history reads what other tools export, a record at a time, and gives the spans and feedback
// that those tools' SDKs would have sent over OTLP. The dialect readers then make sense of them as usual.
package history

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/trace"
)

// Formats says what Reader reads.
const Formats = "Jaeger's downloads, the Python SDK's span dumps, and the exports of Langfuse, Phoenix, LangSmith and MLflow as JSON, JSON Lines or CSV"

var (
	// ErrUnknown is the error for a record that is in none of the Formats.
	ErrUnknown = errors.New("not a record of a known tool")
	// ErrNoTrace is the error for a sound score that is about something else, such as a whole session.
	ErrNoTrace = errors.New("the score is not about a trace")
)

// maxWrappers is how many lists deep records are looked for, as in {"data": [{"observations": […]}]}.
const maxWrappers = 4

// Reader is for all the files of one command, since a score in one may be about a span in another.
// Its zero value is ready to use.
type Reader struct {
	traceOf  map[string]string // by span id
	unplaced []spanScore
	scored   map[[2]string]bool // the span ids and names of LangSmith's feedback

	raws []trace.Raw
	errs []error
}

// spanScore is a score whose record names a span and no trace.
type spanScore struct {
	trace.Feedback
	traceIfRoot string // the trace's id if the span is a root, for a tool that gives both the same id
	isSummary   bool   // it sums up scores, and is left out if those were read too
}

// Read reads one JSON object. It returns what was sound in it, and an error for each part that was not.
func (r *Reader) Read(record string) ([]trace.Raw, []error) {
	r.raws, r.errs = nil, nil
	if !r.read(objectOf(gjson.Parse(record)), maxWrappers) {
		return nil, []error{ErrUnknown}
	}
	return r.raws, r.errs
}

// read tells formats apart by their keys, and reports whether it knew this one.
func (r *Reader) read(o object, wrappers int) bool {
	switch {
	case o.has("info", "data"):
		r.mlflowTrace(o)
	case o.has("processes", "spans"):
		r.jaegerTrace(o)
	case o.has("run_type"):
		r.langsmithRun(o, "", "", 0)
	case o.has("key", "run_id"):
		r.langsmithFeedback(o)
	case o.has("annotator_kind"):
		r.phoenixAnnotation(o)
	case o.get("context.trace_id", "context.span_id").IsObject(), o.object("trace").object("0").has("info"):
		return wrappers > 0 && r.readColumns(o, wrappers-1)
	case o.has("context", "name"), o.has("context.trace_id"), o.has("span_id", "start_time_unix_nano"):
		r.otelSpan(o)
	case o.has("severity_number", "trace_id"), o.has("observed_timestamp"):
		r.otelLog(o)
	case o.has("type", "start_time", "id"):
		r.langfuseObservation(o, "")
	case o.has("name", "data_type"), o.has("name", "value") && o.get("trace_id", "session_id", "subject", "source").Exists():
		r.langfuseScore(o)
	case o.has("id", "timestamp") && o.get("input", "output", "observations", "project_id").Exists():
		r.langfuseTrace(o, object{})
	case o.object("trace").has("info"): // a row of MLflow's table
		r.mlflowTrace(o.object("trace"))
	case o.object("trace").has("id", "timestamp"): // Langfuse's download
		r.langfuseTrace(o.object("trace"), o)
	default:
		return wrappers > 0 && r.readLists(o, wrappers-1)
	}
	return true
}

// readLists reads an API's answer, or any other object that wraps lists of records.
func (r *Reader) readLists(o object, wrappers int) (known bool) {
	for _, key := range []string{"data", "traces", "runs", "spans", "observations", "scores", "feedback"} {
		unknown := 0
		items := o.list(key)
		for _, item := range items {
			if !r.read(item, wrappers) {
				unknown++
			}
		}
		if known = known || unknown < len(items); unknown > 0 {
			r.errs = append(r.errs, fmt.Errorf("%d of the %d items under %q are no span, trace or score", unknown, len(items), key))
		}
	}
	return known
}

// readColumns reads a dataframe as to_json() writes it by default: an object of columns, each with its cells by row.
func (r *Reader) readColumns(o object, wrappers int) (known bool) {
	var labels []string
	rows := map[string][]string{}
	for column, cells := range o.source.All() {
		for label, cell := range cells.All() {
			if rows[label.Str] == nil {
				labels = append(labels, label.Str)
			}
			rows[label.Str] = append(rows[label.Str], column.Raw+":"+cell.Raw)
		}
	}
	for _, label := range labels {
		known = r.read(objectOf(gjson.Parse("{"+strings.Join(rows[label], ",")+"}")), wrappers) || known
	}
	return known
}

// Finish returns the scores that name only a span, now that every span has been read.
func (r *Reader) Finish() (raws []trace.Raw, err error) {
	r.raws = nil
	lost := 0
	for _, score := range r.unplaced {
		if score.isSummary && r.scored[[2]string{score.SpanID, score.Name}] {
			continue
		}
		if id, ok := r.traceOf[score.SpanID]; ok {
			r.addFeedback(id, score.Feedback)
		} else if score.traceIfRoot != "" {
			r.addFeedback(score.traceIfRoot, score.Feedback)
		} else {
			lost++
		}
	}
	if r.unplaced = nil; lost > 0 {
		err = fmt.Errorf("%d annotations are about spans that are in none of the files: give the spans' file in the same command", lost)
	}
	return r.raws, err
}

// raw returns the place for a trace's spans and records.
func (r *Reader) raw(traceID string) *trace.Raw {
	if n := len(r.raws); n == 0 || r.raws[n-1].TraceID != traceID {
		r.raws = append(r.raws, trace.Raw{TraceID: traceID})
	}
	return &r.raws[len(r.raws)-1]
}

// addSpan takes the span's start as it was written, to name it if it cannot be read.
func (r *Reader) addSpan(traceID string, span trace.RawSpan, start gjson.Result) {
	switch span.Start = timeOf(start); {
	case traceID == "" || span.SpanID == "":
		r.errs = append(r.errs, fmt.Errorf("span %.60q lacks its id or its trace's", span.Name))
	case span.Start.IsZero():
		r.errs = append(r.errs, fmt.Errorf("span %.60q: its start %.40q is not a time such as 2026-01-31T12:00:00Z", span.Name, start.String()))
	default:
		if span.End.Before(span.Start) { // it had not ended
			span.End = span.Start
		}
		raw := r.raw(traceID)
		raw.Spans = append(raw.Spans, span)
	}
}

// remember notes a span's trace for Finish. The copies let the record's text go.
func (r *Reader) remember(traceID, spanID string) {
	if r.traceOf == nil {
		r.traceOf = map[string]string{}
	}
	r.traceOf[strings.Clone(spanID)] = strings.Clone(traceID)
}

func (r *Reader) addFeedback(traceID string, f trace.Feedback, more ...trace.Attr) {
	switch {
	case f.Name == "":
		r.errs = append(r.errs, errors.New("a score has no name"))
	case traceID == "":
		r.errs = append(r.errs, ErrNoTrace)
	default:
		raw, record := r.raw(traceID), f.Record()
		record.Attrs = append(record.Attrs, more...)
		raw.Records = append(raw.Records, record)
	}
}

// newFeedback reads a score's value, which may be a number, a boolean or a label.
func newFeedback(name string, value gjson.Result, byPerson bool) trace.Feedback {
	f := trace.Feedback{Name: name, Value: numberOf(value), Source: "evaluator"}
	if f.Value == nil {
		f.Label = textOf(value)
	}
	if byPerson {
		f.Source = "user"
	}
	return f
}
