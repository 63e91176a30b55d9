package ingest

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/tracegrade/tracegrade/ingest/history"
	"github.com/tracegrade/tracegrade/ingest/otlp"
	"github.com/tracegrade/tracegrade/trace"
)

// langfuseBatchPath is where Langfuse's older SDKs send scores, as events in a batch. The newer send them as they are.
const langfuseBatchPath = "/api/public/ingestion"

// serveLangfuseProjects answers auth_check(). Many applications call that at start-up, and stop if it fails.
func (*Receiver) serveLangfuseProjects(w http.ResponseWriter, _ *http.Request) {
	const project = `"id":"tracegrade","name":"tracegrade"`
	answer(w, http.StatusOK, typeJSON, []byte(`{"data":[{`+project+`,"organization":{`+project+`},"metadata":{}}]}`))
}

// batchAnswer says what became of each event of a batch.
type batchAnswer struct {
	Successes []eventResult `json:"successes"`
	Errors    []eventResult `json:"errors"`
}

type eventResult struct {
	ID      string `json:"id"`
	Status  int    `json:"status"`
	Message string `json:"message,omitempty"`
}

// scoresAnswer is the answer to a plain list of scores when some were refused.
type scoresAnswer struct {
	Accepted int           `json:"accepted"`
	Rejected int           `json:"rejected"`
	Errors   []eventResult `json:"errors"`
}

// serveLangfuseScores stores scores as feedback. A bad one is refused alone.
func (r *Receiver) serveLangfuseScores(w http.ResponseWriter, in *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout))
	held := hold{budget: &r.budget}
	defer held.release()
	var received body
	defer received.free()
	if err := received.read(exportRequest{body: in.Body, encoding: strings.ToLower(in.Header.Get("Content-Encoding"))}, &held); err != nil {
		r.answerError(w, true, err)
		return
	}
	if !jsontext.Value(received.bytes()).IsValid(jsontext.AllowInvalidUTF8(true)) {
		r.answerError(w, true, errors.New("the body is not JSON"))
		return
	}
	sent, inBatch := gjson.ParseBytes(received.bytes()), in.URL.Path == langfuseBatchPath
	if inBatch {
		sent = sent.Get("batch")
	}
	frags, results, err := readScores(sent, inBatch)
	if err == nil && r.Add(in.Context(), frags) != nil {
		err = errStorage
	}
	if err != nil {
		r.answerError(w, true, err)
		return
	}

	var text []byte // strings and numbers always encode
	switch {
	case inBatch:
		text, _ = json.Marshal(results)
		answer(w, http.StatusMultiStatus, typeJSON, text)
	case len(results.Errors) > 0 && sent.IsObject():
		r.answerError(w, true, errors.New(results.Errors[0].Message))
	case len(results.Errors) > 0:
		text, _ = json.Marshal(scoresAnswer{Accepted: len(results.Successes), Rejected: len(results.Errors), Errors: results.Errors})
		answer(w, http.StatusMultiStatus, typeJSON, text)
	case sent.IsObject():
		text, _ = json.Marshal(map[string]string{"id": cmp.Or(results.Successes[0].ID, rand.Text())})
		answer(w, http.StatusOK, typeJSON, text)
	default:
		answer(w, http.StatusAccepted, typeJSON, []byte(`{"message":"Accepted"}`))
	}
}

const maxScores = 10_000

func readScores(sent gjson.Result, inBatch bool) (frags []trace.Fragment, results batchAnswer, err error) {
	if sent.Type != gjson.JSON {
		return nil, results, errors.New("the body holds no scores")
	}
	if sent.IsArray() && sent.Get("#").Int() > maxScores {
		return nil, results, fmt.Errorf("%w: more than %d scores", otlp.ErrTooLarge, maxScores)
	}
	for _, item := range sent.Array() {
		score, at := item, time.Now()
		if inBatch {
			score, at = item.Get("body"), cmp.Or(item.Get("timestamp").Time(), at)
		}
		raw, err := history.LangfuseScore(score.Raw, at)
		if inBatch && item.Get("type").Str != "score-create" {
			err = errors.New("only scores are taken here; version 3 and later of the SDK sends traces as OTLP")
		}
		if id := item.Get("id").Str; err != nil {
			results.Errors = append(results.Errors, eventResult{ID: id, Status: http.StatusBadRequest, Message: err.Error()})
		} else {
			results.Successes = append(results.Successes, eventResult{ID: id, Status: http.StatusCreated})
			frags = append(frags, otlp.Encode(raw)...)
		}
	}
	return frags, results, nil
}
