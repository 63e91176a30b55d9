// Package console serves the web pages. They are rendered on the server from the methods that the API
// also calls, and load nothing from any other address.
package console

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/server/access"
	"github.com/tracegrade/tracegrade/server/api"
	"github.com/tracegrade/tracegrade/server/api/params"
)

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxForm = 4 << 20
)

// pageTimeout is how long a page waits for a store that takes its queries and never answers.
var pageTimeout = time.Minute

type console struct {
	backend *api.Backend
	guard   *access.Guard
	log     *slog.Logger
}

// route is a page or a form, with the right that it needs. Only signing in and static files need none.
type route struct {
	right       access.Right
	serve       func(*visit) error
	isPage      bool // as opposed to a form or a download, which may have long work to finish
	scopeFields []scopeField
}

// visit is one request, with who it is from once that is known.
type visit struct {
	w   http.ResponseWriter
	r   *http.Request
	who access.Identity

	scopeFields []scopeField // the route's
}

func (c *console) routes() map[string]route {
	return map[string]route{
		"GET /{$}":    show(c, c.overview),
		"GET /alerts": show(c, c.alerts),

		"GET /problems":       show(c, c.problems),
		"GET /problems/{id}":  show(c, c.problem),
		"POST /problems/{id}": act(access.Review, c.editProblem),
		"GET /compare":        show(c, c.compare),

		"GET /traces":            show(c, c.traces),
		"GET /traces/{trace_id}": show(c, c.trace),
		"GET /session":           show(c, c.session),

		"GET /scorers":                 show(c, c.scorers),
		"GET /scorers/{scorer}":        show(c, c.scorer),
		"POST /scorers/{scorer}/retry": act(access.Admin, c.retry),

		"GET /review":         show(c, c.review),
		"POST /review/skip":   act(access.Review, c.skip),
		"POST /review/unskip": act(access.Review, c.forgetSkips),
		"POST /review/undo":   act(access.Review, c.undo),
		"GET /labels":         show(c, c.labels),
		"POST /labels":        act(access.Review, c.label),
		"POST /labels/remove": act(access.Review, c.removeLabel),

		"GET /datasets":                         show(c, c.datasets),
		"GET /datasets/{name}":                  show(c, c.dataset),
		"GET /datasets/{name}/download":         {right: access.Read, serve: c.download},
		"GET /datasets/{name}/versions":         show(c, c.versions),
		"GET /datasets/{name}/cases/{case_id}":  show(c, c.datasetCase),
		"POST /datasets/{name}/cases/{case_id}": act(access.Review, c.editCase),
		"POST /promote":                         act(access.Review, c.promote),

		"GET /signin":                {serve: c.signInPage},
		"POST /signin":               {serve: c.signIn},
		"GET /signin/provider":       {serve: c.beginProviderSignIn},
		"GET " + access.CallbackPath: {serve: c.finishProviderSignIn},
		"POST /signout":              {serve: c.signOut},
		"GET /static/{file}":         {serve: serveStatic},
		"/":                          {serve: c.notFound},
	}
}

// Handler serves the console at the root path, and checks each request's right itself.
func Handler(backend *api.Backend, guard *access.Guard, log *slog.Logger) http.Handler {
	c := &console{backend: backend, guard: guard, log: log}
	mux := http.NewServeMux()
	for pattern, rt := range c.routes() {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if rt.isPage {
				ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
				defer cancel()
				r = r.WithContext(ctx)
			}
			v := &visit{w: w, r: r, scopeFields: rt.scopeFields}
			err := c.admit(v, rt.right)
			if err == nil {
				err = rt.serve(v)
			}
			if err != nil {
				c.fail(v, err)
			}
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		if err := guard.CheckOrigin(r); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		access.MarkBrowser(w, r)
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		mux.ServeHTTP(w, r)
	})
}

// redirect is the error by which a page sends the browser elsewhere.
type redirect string

func (r redirect) Error() string { return "see " + string(r) }

// show serves a page to anyone who may read. Its request is filled from the path and the query, as in the API.
func show[Req any, V view](c *console, build func(context.Context, Req) (V, error)) route {
	return route{right: access.Read, isPage: true, scopeFields: scopeFieldsOf(reflect.TypeFor[Req]()), serve: func(v *visit) error {
		var req Req
		if err := v.decode(v.r.URL.Query(), &req); err != nil {
			return err
		}
		page, err := build(v.r.Context(), req)
		if err == nil {
			c.render(v, http.StatusOK, page)
		}
		return err
	}}
}

// act serves a form. It then goes to the form's field `next`, or else to the address that do returns.
func act[Req any](right access.Right, do func(context.Context, Req) (string, error)) route {
	return route{right: right, serve: func(v *visit) error {
		values := url.Values{}
		for name, texts := range v.r.PostForm {
			for _, text := range texts {
				values.Add(name, strings.ReplaceAll(text, "\r\n", "\n")) // browsers send every line break as CRLF
			}
		}
		values.Del("next")
		values.Del(signedInAs)
		var req Req
		if err := v.decode(values, &req); err != nil {
			return err
		}
		to, err := do(v.r.Context(), req)
		if err != nil {
			return err
		}
		return redirect(localPath(v.r.PostForm.Get("next"), to))
	}}
}

func (v *visit) decode(values url.Values, req any) error {
	for _, name := range params.Wildcards(v.r.Pattern) {
		values.Set(name, v.r.PathValue(name))
	}
	if err := params.Decode(values, req); err != nil {
		return request.Invalidf("%w", err)
	}
	request.SetCaller(req, v.who.Caller(v.r))
	return nil
}

// byScript reports whether the page's script sent the form. It stays on the page until it has the
// answer, so it wants only where to go next, or what went wrong.
func (v *visit) byScript() bool { return v.r.Header.Get("X-Requested-With") == "fetch" }

// localPath returns target if it is an address on this site, and otherwise fallback.
func localPath(target, fallback string) string {
	u, err := url.Parse(target)
	if err != nil || !strings.HasPrefix(target, "/") || strings.HasPrefix(target, "//") || strings.Contains(u.Path, `\`) {
		return fallback
	}
	return target
}

// address returns the page at pattern for a request, with its wildcards filled and the rest as the query.
func address(pattern string, req any) string {
	to, query, err := params.Path(pattern, req)
	if err != nil {
		return "/"
	}
	if len(query) > 0 {
		to += "?" + query.Encode()
	}
	return to
}
