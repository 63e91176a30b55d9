// Package console serves the web pages. They are rendered on the server from the methods that the API
// also calls, and load nothing from any other address.
package console

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/server/access"
	"github.com/tracegrade/tracegrade/server/api"
	"github.com/tracegrade/tracegrade/server/api/params"
)

//go:embed static templates
var files embed.FS

const (
	policy  = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxForm = 4 << 20
)

type console struct {
	backend *api.Backend
	guard   *access.Guard
	log     *slog.Logger
}

// Handler serves the console at the root path, and checks each request's right itself.
func Handler(backend *api.Backend, guard *access.Guard, log *slog.Logger) http.Handler {
	c := &console{backend: backend, guard: guard, log: log}
	mux := http.NewServeMux()
	for pattern, handler := range c.routes() {
		mux.Handle(pattern, handler)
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
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		mux.ServeHTTP(w, r)
	})
}

func (c *console) routes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"GET /{$}":                              show(c, c.overview),
		"GET /traces":                           show(c, c.traces),
		"GET /traces/{trace_id}":                show(c, c.trace),
		"GET /session":                          show(c, c.session),
		"GET /scorers":                          show(c, c.scorers),
		"GET /scorers/{scorer}":                 show(c, c.scorer),
		"POST /scorers/{scorer}/retry":          act(c, c.retry),
		"GET /review":                           show(c, c.review),
		"POST /labels":                          act(c, c.label),
		"GET /datasets":                         show(c, c.datasets),
		"GET /datasets/{name}":                  show(c, c.dataset),
		"GET /datasets/{name}/versions":         show(c, c.versions),
		"GET /datasets/{name}/cases/{case_id}":  show(c, c.datasetCase),
		"POST /datasets/{name}/cases/{case_id}": act(c, c.editCase),
		"POST /promote":                         act(c, c.promote),
		"POST /signin":                          c.signIn,
		"POST /signout":                         signOut,
		"GET /static/{file}":                    serveStatic,
		"/":                                     c.notFound,
	}
}

// frame is embedded in every view, and holds what the layout needs.
type frame struct {
	Title    string
	Section  string // the entry of the navigation that is current
	template string

	Origin   string // the scheme and host by which the browser reaches the service
	Here     string // the page's path and query
	SignedIn bool
	CanWrite bool
}

func (f *frame) layout() *frame { return f }

type view interface{ layout() *frame }

// redirect is the error by which a page sends the browser elsewhere.
type redirect string

func (r redirect) Error() string { return "see " + string(r) }

// show serves a page, whose request is filled from the path and the query as in the API.
func show[Req any, V view](c *console, build func(context.Context, Req) (V, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var req Req
		var v V
		err := c.guard.Check(r, access.Read)
		if err == nil {
			err = decode(r, r.URL.Query(), &req)
		}
		if err == nil {
			v, err = build(r.Context(), req)
		}
		if err != nil {
			c.fail(w, r, err)
			return
		}
		c.render(w, r, http.StatusOK, v)
	}
}

// act serves a form. It then goes to the form's field `next`, or else to the address that do returns.
func act[Req any](c *console, do func(context.Context, Req) (string, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var req Req
		var to string
		err := c.guard.Check(r, access.Admin)
		if err == nil {
			err = decodeForm(r, &req)
		}
		if err == nil {
			to, err = do(r.Context(), req)
		}
		if err != nil {
			c.fail(w, r, err)
			return
		}
		http.Redirect(w, r, localPath(r.PostFormValue("next"), to), http.StatusSeeOther)
	}
}

func decodeForm(r *http.Request, req any) error {
	if err := r.ParseForm(); err != nil {
		return request.Invalidf("the form cannot be read: %w", err)
	}
	values := url.Values{}
	for name, texts := range r.PostForm {
		for _, text := range texts {
			values.Add(name, strings.ReplaceAll(text, "\r\n", "\n")) // browsers send every line break as CRLF
		}
	}
	values.Del("next")
	return decode(r, values, req)
}

func decode(r *http.Request, values url.Values, req any) error {
	for _, name := range params.Wildcards(r.Pattern) {
		values.Set(name, r.PathValue(name))
	}
	if err := params.Decode(values, req); err != nil {
		return request.Invalidf("%w", err)
	}
	return nil
}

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

// messageView is the error page or the sign-in page.
type messageView struct {
	frame
	Message string
	Next    string
}

func (c *console) fail(w http.ResponseWriter, r *http.Request, err error) {
	if to, ok := errors.AsType[redirect](err); ok {
		http.Redirect(w, r, string(to), http.StatusSeeOther)
		return
	}
	status, _ := api.Classify(w, err)
	v := &messageView{frame: frame{Title: http.StatusText(status), template: "error"}, Message: err.Error()}
	switch {
	case status == http.StatusUnauthorized:
		v = &messageView{frame: frame{Title: "Sign in", template: "signin"}}
		if r.Method == http.MethodGet {
			v.Next = r.URL.RequestURI()
		}
	case status == http.StatusServiceUnavailable && !errors.Is(err, context.Canceled):
		c.log.Error("page failed", "route", r.Pattern, "error", err)
	}
	c.render(w, r, status, v)
}

func (c *console) notFound(w http.ResponseWriter, r *http.Request) {
	err := request.NotFoundf("there is no page at %s", r.URL.Path)
	if r.Method != http.MethodGet {
		http.Error(w, err.Error()+"; OTLP goes to /v1/traces and /v1/logs of a process with the ingest role", http.StatusNotFound)
		return
	}
	c.fail(w, r, err)
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	next := localPath(r.PostFormValue("next"), "/")
	if err := c.guard.SignIn(w, r, strings.TrimSpace(r.PostFormValue("token"))); err != nil {
		c.render(w, r, access.Status(w, err), &messageView{
			frame: frame{Title: "Sign in", template: "signin"}, Next: next,
			Message: "That is neither the admin token nor the read token.",
		})
		return
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func signOut(w http.ResponseWriter, r *http.Request) {
	access.SignOut(w, r)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

// pages holds a template for each file of templates/pages, joined with the parts that they share.
var pages = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(templateFuncs()).ParseFS(files, "templates/*.html"))
	names, _ := fs.Glob(files, "templates/pages/*.html") // the pattern is valid
	all := map[string]*template.Template{}
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return all
})

func (c *console) render(w http.ResponseWriter, r *http.Request, status int, v view) {
	f := v.layout()
	f.Origin, f.Here = "http://"+r.Host, r.URL.RequestURI()
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		f.Origin = "https://" + r.Host
	}
	f.SignedIn = !c.guard.Open() && c.guard.Check(r, access.Read) == nil
	f.CanWrite = c.guard.Check(r, access.Admin) == nil
	var page bytes.Buffer
	if err := pages()[f.template].ExecuteTemplate(&page, "layout", v); err != nil {
		c.log.Error("page could not be rendered", "route", r.Pattern, "error", err)
		http.Error(w, "the page could not be rendered", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // fails only when the browser has gone
}

// serveStatic needs no token, since the sign-in page uses these files too.
func serveStatic(w http.ResponseWriter, r *http.Request) {
	name := "static/" + r.PathValue("file")
	content, err := files.ReadFile(name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, xxh3.Hash(content)))
	http.ServeFileFS(w, r, files, name)
}
