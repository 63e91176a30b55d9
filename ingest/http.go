package ingest

import (
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/tracegrade/tracegrade/ingest/otlp"
)

// routes are what Handler serves, by path. Langfuse's SDKs send to the ones under /api/public.
var routes = map[string]struct {
	method string
	serve  func(*Receiver, http.ResponseWriter, *http.Request)
}{
	"/v1/traces":                 {http.MethodPost, (*Receiver).serveHTTP},
	logsPath:                     {http.MethodPost, (*Receiver).serveHTTP},
	"/v1/metrics":                {http.MethodPost, (*Receiver).dropMetrics},
	"/api/public/otel/v1/traces": {http.MethodPost, (*Receiver).serveHTTP},
	langfuseBatchPath:            {http.MethodPost, (*Receiver).serveLangfuseScores},
	"/api/public/scores":         {http.MethodPost, (*Receiver).serveLangfuseScores},
	"/api/public/projects":       {http.MethodGet, (*Receiver).serveLangfuseProjects},
}

// Paths are those that Handler serves.
var Paths = slices.Sorted(maps.Keys(routes))

const (
	logsPath     = "/v1/logs"
	typeJSON     = "application/json"
	typeProtobuf = "application/x-protobuf"
	// readTimeout keeps a stalled sender from holding its share of the budget.
	readTimeout = time.Minute
)

// Handler serves OTLP/HTTP at Paths. It checks no token.
func (r *Receiver) Handler() http.Handler {
	mux := http.NewServeMux()
	for path, route := range routes {
		mux.HandleFunc(route.method+" "+path, func(w http.ResponseWriter, in *http.Request) { route.serve(r, w, in) })
	}
	return mux
}

// dropMetrics accepts the metrics that SDKs send by default, so that they log no error for each export.
func (*Receiver) dropMetrics(w http.ResponseWriter, in *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout))
	_, _ = io.CopyN(io.Discard, in.Body, otlp.MaxRequest)
	if strings.HasPrefix(in.Header.Get("Content-Type"), typeJSON) {
		answer(w, http.StatusOK, typeJSON, []byte("{}"))
	} else {
		answer(w, http.StatusOK, typeProtobuf, nil)
	}
}

func (r *Receiver) serveHTTP(w http.ResponseWriter, in *http.Request) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout))
	mediaType, _, _ := mime.ParseMediaType(in.Header.Get("Content-Type"))
	req := exportRequest{
		body:     in.Body,
		encoding: strings.ToLower(in.Header.Get("Content-Encoding")),
		json:     mediaType == typeJSON,
		logs:     in.URL.Path == logsPath,
	}

	var (
		rejected otlp.Rejected
		err      error
	)
	switch {
	case !req.json && mediaType != typeProtobuf && mediaType != "application/protobuf":
		req.json = true // a person is reading this answer
		err = fmt.Errorf("%w Content-Type %.60q: use %s or %s", errUnsupported, mediaType, typeProtobuf, typeJSON)
	case in.ContentLength > otlp.MaxRequest:
		err = errTooLarge
	case !r.budget.fits(max(in.ContentLength, 1)):
		err = errBusy
	default:
		rejected, err = r.export(in.Context(), req)
	}

	switch {
	case err != nil:
		// Many senders read no answer until they have written the whole request, so the rest is
		// thrown away after the answer has left.
		_ = control.EnableFullDuplex()
		w.Header().Set("Connection", "close")
		r.answerError(w, req.json, err)
		_ = control.Flush()
		_, _ = io.CopyN(io.Discard, in.Body, 4*otlp.MaxRequest)
	case req.json:
		answer(w, http.StatusOK, typeJSON, rejected.ResponseJSON(req.logs))
	default:
		answer(w, http.StatusOK, typeProtobuf, rejected.Response())
	}
}

func (r *Receiver) answerError(w http.ResponseWriter, json bool, err error) {
	refusal := r.refuse(err)
	if refusal.code == codes.Unavailable {
		w.Header().Set("Retry-After", strconv.Itoa(int(retryAfter.Seconds())))
	}
	marshal, contentType := proto.Marshal, typeProtobuf
	if json {
		marshal, contentType = protojson.Marshal, typeJSON
	}
	body, _ := marshal(refusal.describe(err).Proto()) // only invalid UTF-8 could fail
	answer(w, refusal.status, contentType, body)
}

func (r refusal) describe(err error) *status.Status {
	return status.New(r.code, strings.ToValidUTF8(err.Error(), "?"))
}

func answer(w http.ResponseWriter, code int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(code)
	_, _ = w.Write(body)
}
