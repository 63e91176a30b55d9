package events

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/VictoriaMetrics/easyproto"

	"github.com/tracegrade/tracegrade/internal/redact"
	"github.com/tracegrade/tracegrade/store"
	"github.com/tracegrade/tracegrade/trace"
)

// Field numbers of OTLP's logs messages.
const (
	requestResourceLogs = 1
	resourceLogsHeader  = 1
	resourceLogsScopes  = 2
	resourceAttributes  = 1
	scopeLogsHeader     = 1
	scopeLogsRecords    = 2
	scopeName           = 1

	recordTime       = 1
	recordSeverity   = 2
	recordAttributes = 6
	recordTraceID    = 9
	recordSpanID     = 10
	recordEventName  = 12
	severityInfo     = 9

	attributeKey   = 1
	attributeValue = 2
	valueString    = 1
	valueBool      = 2
	valueDouble    = 4

	responsePartial = 1
	partialRejected = 1
)

// attributes appends to a message's list of them.
type attributes struct {
	of    *easyproto.MessageMarshaler
	field uint32
}

func (a attributes) value(key string) *easyproto.MessageMarshaler {
	pair := a.of.AppendMessage(a.field)
	pair.AppendString(attributeKey, key)
	return pair.AppendMessage(attributeValue)
}

// text leaves out an empty value. A receiver may refuse a whole request over one string that is not UTF-8.
func (a attributes) text(key, value string) {
	if value != "" {
		a.value(key).AppendString(valueString, strings.ToValidUTF8(value, "\ufffd"))
	}
}

// encode makes an OTLP logs request. An event belongs to the span that was scored, or else to the root.
func encode(rows []store.ScoreRow, roots map[trace.Ref]string, redactor *redact.Redactor) []byte {
	var m easyproto.Marshaler
	resource := m.MessageMarshaler().AppendMessage(requestResourceLogs)
	attributes{resource.AppendMessage(resourceLogsHeader), resourceAttributes}.text("service.name", "tracegrade")
	scope := resource.AppendMessage(resourceLogsScopes)
	scope.AppendMessage(scopeLogsHeader).AppendString(scopeName, "tracegrade")

	for _, r := range rows {
		record := scope.AppendMessage(scopeLogsRecords)
		record.AppendFixed64(recordTime, uint64(r.ScoredAt.UnixNano()))
		record.AppendInt32(recordSeverity, severityInfo)
		record.AppendString(recordEventName, trace.EventEvaluation)
		appendID(record, recordTraceID, r.TraceID)
		appendID(record, recordSpanID, cmp.Or(r.Target, roots[r.Key()]))

		attrs := attributes{record, recordAttributes}
		attrs.text("event.name", trace.EventEvaluation) // for receivers older than the field
		attrs.text("log.record.uid", uid(r))
		attrs.text("gen_ai.evaluation.name", r.Scorer)
		if r.Value != nil {
			attrs.value("gen_ai.evaluation.score.value").AppendDouble(valueDouble, *r.Value)
		}
		if r.Passed != nil {
			label := "fail"
			if *r.Passed {
				label = "pass"
			}
			attrs.text("gen_ai.evaluation.score.label", cmp.Or(redactor.Text(r.TraceID, r.Label), label))
			attrs.value("tracegrade.score.passed").AppendBool(valueBool, *r.Passed)
		}
		attrs.text("gen_ai.evaluation.explanation", redactor.Text(r.TraceID, r.Reason))
		if r.Status == trace.Errored {
			attrs.text("error.type", "_OTHER")
		}
		attrs.text(trace.AttrScorerVersion, r.Version)
		attrs.text("tracegrade.score.level", string(r.Level))
		attrs.text("tracegrade.score.target", r.Target)
		attrs.text("tracegrade.score.blamed_span_id", r.SpanID)
		attrs.value("tracegrade.score.probability").AppendDouble(valueDouble, r.Probability)
	}
	return m.Marshal(nil)
}

func appendID(record *easyproto.MessageMarshaler, field uint32, id string) {
	if raw, err := hex.DecodeString(id); err == nil && len(raw) > 0 {
		record.AppendBytes(field, raw)
	}
}

// uid is the same whenever a score is sent, so that a receiver can drop repeats.
func uid(r store.ScoreRow) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s %s %s %s", r.TraceID, r.Arrived.UnixMicro(), r.Scorer, r.Version, r.Target, r.Status))
	return hex.EncodeToString(sum[:16])
}

// rejectedIn returns how many records a successful answer says were not taken.
func rejectedIn(answer []byte) int64 {
	partial, _, err := easyproto.GetMessageData(answer, responsePartial)
	if err != nil {
		return 0
	}
	rejected, _, _ := easyproto.GetInt64(partial, partialRejected) // zero if it cannot be read
	return rejected
}
