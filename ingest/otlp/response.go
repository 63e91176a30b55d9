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
)

// Response is the protobuf answer to a request of either signal. It is empty when all was accepted.
func (r Rejected) Response() []byte {
	var w writer
	if left := r.Count + r.Untraced; left > 0 {
		partial := w.begin(responsePartial)
		w.varint(partialRejected, uint64(left))
		w.text(partialMessage, strings.ToValidUTF8(r.Message(), "?"))
		w.end(partial)
	}
	return w.buf
}

// ResponseJSON is Response as OTLP/JSON.
func (r Rejected) ResponseJSON(logs bool) []byte {
	left := r.Count + r.Untraced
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
