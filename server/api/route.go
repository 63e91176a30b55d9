package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/server/access"
	"github.com/tracegrade/tracegrade/server/api/params"
)

const (
	maxBody = 32 << 20
	// NoteHeader carries each of a file's notes, escaped as in a URL path.
	NoteHeader = "Tracegrade-Note"
)

var errTooLarge = fmt.Errorf("the body is over the limit of %d MiB", maxBody>>20)

type route struct {
	method, path string
	right        access.Right
	summary      string
	request      reflect.Type
	response     reflect.Type
	serve        func(http.ResponseWriter, *http.Request, request.Caller) error
}

// endpoint serves a method of a stage, as in
//
//	endpoint("GET /traces/{trace_id}", access.Read, "Get a trace", b.Traces.Trace)
//
// Req is a struct. A wildcard fills its field of the same JSON name. Its other fields come from the query
// for GET and DELETE, and otherwise from a JSON body. A field's `doc` tag describes it in the OpenAPI document.
// If Req embeds request.Caller, that is filled in with who asks.
// Resp is sent as JSON, or as a download if it is a request.File.
func endpoint[Req, Resp any](pattern string, right access.Right, summary string, call func(context.Context, Req) (Resp, error)) route {
	method, path, _ := strings.Cut(pattern, " ")
	wildcards := params.Wildcards(path)
	return route{
		method: method, path: path, right: right, summary: summary,
		request: reflect.TypeFor[Req](), response: reflect.TypeFor[Resp](),
		serve: func(w http.ResponseWriter, r *http.Request, caller request.Caller) error {
			var req Req
			if err := decode(w, r, wildcards, &req); err != nil {
				return err
			}
			request.SetCaller(&req, caller)
			resp, err := call(r.Context(), req)
			if err != nil {
				return err
			}
			if file, ok := any(resp).(request.File); ok {
				WriteFile(w, file)
				return nil
			}
			return writeJSON(w, http.StatusOK, resp)
		},
	}
}

// HasBody reports whether calls with this method carry their fields as JSON rather than in the query.
func HasBody(method string) bool {
	return method == http.MethodPost || method == http.MethodPut || method == http.MethodPatch
}

func decode(w http.ResponseWriter, r *http.Request, wildcards []string, req any) error {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return request.Invalidf("the query cannot be read: %w", err)
	}
	if HasBody(r.Method) {
		if len(values) > 0 {
			return request.Invalidf("%s takes its fields as a JSON body, not in the query", r.Method)
		}
		if err := decodeBody(w, r, req); err != nil {
			return err
		}
	}
	for _, name := range wildcards {
		values.Set(name, r.PathValue(name))
	}
	if err := params.Decode(values, req); err != nil {
		return request.Invalidf("%w", err)
	}
	return nil
}

func decodeBody(w http.ResponseWriter, r *http.Request, req any) error {
	if r.ContentLength > maxBody {
		return errTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return errTooLarge
	}
	if err == nil && len(body) > 0 {
		err = json.Unmarshal(body, req, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return request.Invalidf("the body cannot be read: %s", explain(err))
	}
	return nil
}

// explain words a decoding error in terms of the JSON, where the library would name Go types.
func explain(err error) string {
	e, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return strings.TrimPrefix(err.Error(), "jsontext: ")
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Sprintf("unknown field %s", e.JSONPointer)
	case e.JSONPointer == "":
		return "it must be a JSON object"
	case e.Err != nil:
		return fmt.Sprintf("field %s: %v", e.JSONPointer, e.Err)
	}
	return fmt.Sprintf("field %s must be of type %s", e.JSONPointer, huma.SchemaFromType(newRegistry(), e.GoType).Type)
}

// Encoding is how calls and answers are written: an empty list is [], never null.
var Encoding = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsonv1.OmitEmptyWithLegacySemantics(true))

func writeJSON(w http.ResponseWriter, status int, v any) error {
	body, err := json.Marshal(v, Encoding)
	if err != nil {
		return fmt.Errorf("encode the answer: %w", err)
	}
	body = append(body, '\n')
	send(w, status, "application/json", bytes.NewReader(body), int64(len(body)))
	return nil
}

// WriteFile sends a file as a download.
func WriteFile(w http.ResponseWriter, f request.File) {
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": f.Name}))
	for _, note := range f.Notes {
		w.Header().Add(NoteHeader, url.PathEscape(note))
	}
	send(w, http.StatusOK, f.ContentType, f.Body, f.Size)
}

func send(w http.ResponseWriter, status int, contentType string, body io.Reader, size int64) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	w.WriteHeader(status)
	_, _ = io.Copy(w, body) // fails only when the caller has gone
}
