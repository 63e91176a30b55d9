// Package api serves the stages' queries and commands under /api/v1. One table of routes gives both the
// handlers and the OpenAPI document.
package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/server/access"
)

// Prefix starts the path of every route.
const Prefix = "/api/v1"

func routes(b *Backend) []route {
	return slices.Concat(
		traceRoutes(b),
		reportRoutes(b),
		problemRoutes(b),
		datasetRoutes(b),
		operationRoutes(b),
		peopleRoutes(b),
		trialRoutes(b),
		[]route{endpoint("GET /openapi.json", access.Read, "This document", openAPIFile)},
	)
}

// Handler serves everything under Prefix, and checks each route's right itself.
func Handler(b *Backend, guard *access.Guard, log *slog.Logger) http.Handler {
	mux := http.NewServeMux()
	for _, rt := range routes(b) {
		mux.HandleFunc(rt.method+" "+Prefix+rt.path, func(w http.ResponseWriter, r *http.Request) {
			who, err := guard.Check(r, rt.right)
			if err == nil {
				err = rt.serve(w, r, who.Caller(r))
			}
			if err != nil && writeError(w, err) == http.StatusServiceUnavailable && !errors.Is(err, context.Canceled) {
				log.Error("API call failed", "route", r.Pattern, "error", err)
			}
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		w.Header().Set("Cache-Control", "no-store")
		if _, pattern := mux.Handler(r); pattern == "" {
			writeError(w, noRoute(mux, w, r))
			return
		}
		mux.ServeHTTP(w, r)
	})
}

var errMethod = errors.New("method not allowed")

// noRoute stands in for the mux's own 404 and 405, which are plain text.
func noRoute(mux *http.ServeMux, w http.ResponseWriter, r *http.Request) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL}); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return request.NotFoundf("no route %s: %s/openapi.json lists them", r.URL.Path, Prefix)
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return fmt.Errorf("%w: %s takes %s", errMethod, r.URL.Path, strings.Join(allowed, " or "))
}

// ErrorBody is the answer to every call that fails.
type ErrorBody struct {
	Error ErrorDetail `json:"error"`
}

// ErrorDetail says what went wrong.
type ErrorDetail struct {
	Code    string `json:"code" doc:"invalid, unauthenticated, forbidden, not_found, method_not_allowed, conflict, too_large or unavailable."`
	Message string `json:"message"`
}

func writeError(w http.ResponseWriter, err error) (status int) {
	status, code := Classify(w, err)
	_ = writeJSON(w, status, ErrorBody{ErrorDetail{Code: code, Message: err.Error()}}) // two strings always encode
	return status
}

// Classify returns the status and code that an error is answered with, and sets the headers that go with them.
func Classify(w http.ResponseWriter, err error) (status int, code string) {
	switch {
	case errors.Is(err, access.ErrUnauthenticated):
		return access.Status(w, err), "unauthenticated"
	case errors.Is(err, request.ErrForbidden):
		return access.Status(w, err), "forbidden"
	case errors.Is(err, request.ErrInvalid):
		return http.StatusBadRequest, "invalid"
	case errors.Is(err, request.ErrNotFound):
		return http.StatusNotFound, "not_found"
	case errors.Is(err, request.ErrConflict):
		return http.StatusConflict, "conflict"
	case errors.Is(err, errMethod):
		return http.StatusMethodNotAllowed, "method_not_allowed"
	case errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge, "too_large"
	}
	w.Header().Set("Retry-After", "1")
	return http.StatusServiceUnavailable, "unavailable"
}
