package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/server/access"
	"github.com/tracegrade/tracegrade/server/api"
)

// unavailable stands in for the store's own error, which is in the log.
const unavailable = "The store is not answering just now. Try again in a moment"

// errorView says what went wrong, and keeps what was typed.
type errorView struct {
	frame
	Message string
	Again   bool       // the same request may work later
	Unsent  url.Values // the form that was not saved
	Filter  string     // the page's own filter, which stays
	Scorers []string   // for the filter's menu
}

// filtered holds the pages that keep their heading and their filter when they cannot be shown.
var filtered = map[string]struct{ title, section, filter string }{
	"GET /{$}":                      {"Overview", "overview", "dates"},
	"GET /problems":                 {"Problems", "problems", "dates"},
	"GET /problems/{id}":            {"Problem", "problems", "dates"},
	"GET /compare":                  {"Compare", "compare", "dates"},
	"GET /scorers":                  {"Scorers", "scorers", "dates"},
	"GET /scorers/{scorer}":         {"Scorer", "scorers", "dates"},
	"GET /traces":                   {"Traces", "traces", "traces"},
	"GET /labels":                   {"Labels", "review", "labels"},
	"GET /datasets/{name}":          {"Cases", "datasets", "cases"},
	"GET /datasets/{name}/versions": {"Versions", "datasets", "versions"},
}

// fail answers a request that ended in an error, or in a redirect.
func (c *console) fail(v *visit, err error) {
	if to, ok := errors.AsType[redirect](err); ok {
		if v.byScript() {
			v.w.Header().Set("Location", string(to))
			v.w.WriteHeader(http.StatusNoContent)
		} else {
			http.Redirect(v.w, v.r, string(to), http.StatusSeeOther)
		}
		return
	}
	status, _ := api.Classify(v.w, err)
	message := err.Error()
	if status == http.StatusServiceUnavailable {
		if message = unavailable; !errors.Is(err, context.Canceled) {
			c.log.Error("page failed", "route", v.r.Pattern, "error", err)
		}
	}
	switch {
	case v.byScript():
		http.Error(v.w, sentence(message), status)
	case status == http.StatusUnauthorized:
		c.askToSignIn(v, err)
	default:
		page := &errorView{
			frame:   frame{Title: http.StatusText(status), template: "error"},
			Message: message, Again: status == http.StatusServiceUnavailable, Unsent: v.r.PostForm,
		}
		if own, ok := filtered[v.r.Pattern]; ok && status != http.StatusForbidden && (status != http.StatusNotFound || v.r.URL.RawQuery != "") {
			page.Title, page.Section, page.Filter = own.title, own.section, own.filter
		}
		if v.who.Can(access.Read) {
			page.Scorers = c.scorerNames()
		}
		c.render(v, status, page)
	}
}

func (c *console) notFound(v *visit) error {
	err := request.NotFoundf("there is no page at %s", v.r.URL.Path)
	if v.r.Method != http.MethodGet {
		http.Error(v.w, err.Error()+"; OTLP goes to /v1/traces and /v1/logs of a process with the ingest role", http.StatusNotFound)
		return nil
	}
	v.who, _ = c.guard.Check(v.r, access.Read) // only for the navigation
	return err
}
