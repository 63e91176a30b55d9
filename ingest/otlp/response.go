package otlp

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/VictoriaMetrics/easyproto"
)

const (
	responsePartial = 1
	partialRejected = 1
	partialMessage  = 2
	// These two are our own additions for `import`. Other senders skip fields that they do not know.
	partialDeleted       = 1000
	partialDeletedTraces = 1001
)

// Response is the protobuf answer to a request of either signal. It is empty when all was accepted.
func (r Rejected) Response() []byte {
	var w writer
	if left := r.Count + r.Untraced + r.Deleted; left > 0 {
		partial := w.begin(responsePartial)
		w.varint(partialRejected, uint64(left))
		w.text(partialMessage, strings.ToValidUTF8(r.Message(), "?"))
		if r.Deleted > 0 {
			w.varint(partialDeleted, uint64(r.Deleted))
			w.text(partialDeletedTraces, strings.Join(r.DeletedTraces, " "))
		}
		w.end(partial)
	}
	return w.buf
}

// ResponseJSON is Response as OTLP/JSON.
func (r Rejected) ResponseJSON(logs bool) []byte {
	left := r.Count + r.Untraced + r.Deleted
	if left == 0 {
		return []byte("{}")
	}
	key := "rejectedSpans"
	if logs {
		key = "rejectedLogRecords"
	}
	head := `{"partialSuccess":{"` + key + `":"` + strconv.Itoa(left) + `","errorMessage":`
	return append(appendQuoted([]byte(head), r.Message()), "}}"...)
}

// ParseResponse reads a protobuf answer: how many items were rejected, and why.
func ParseResponse(body []byte) (rejected int, message string, err error) {
	partial, _, err := easyproto.GetMessageData(body, responsePartial)
	count, _, countErr := easyproto.GetInt64(partial, partialRejected)
	message, _, messageErr := easyproto.GetString(partial, partialMessage)
	return int(count), message, cmp.Or(err, countErr, messageErr)
}

// ParseDeleted reads from a protobuf answer how many of the rejected items belong to deleted traces,
// and which those are.
func ParseDeleted(body []byte) (items int, traceIDs []string) {
	partial, _, _ := easyproto.GetMessageData(body, responsePartial) // ParseResponse reports a bad answer
	count, _, _ := easyproto.GetInt64(partial, partialDeleted)
	ids, _, _ := easyproto.GetString(partial, partialDeletedTraces)
	return int(count), strings.Fields(ids)
}
