package console

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/server/access"
	"github.com/tracegrade/tracegrade/trace"
)

//go:embed static templates
var files embed.FS

// frame is embedded in every view, and holds what the layout needs.
type frame struct {
	Title    string
	Section  string // the entry of the navigation that is current
	template string

	Origin     string     // the scheme and host by which the browser reaches the service
	Path, Here string     // the page's path, and its path and query
	Form       url.Values // the query as it was typed, from which filters are filled in
	Who        access.Identity

	Within      trace.Scope  // what the page is narrowed to; links to other pages pass it on
	ScopeFields []scopeField // empty for a page that cannot be narrowed

	Failed                        bool // the page is the one that reports an error
	SignedIn, CanReview, CanAdmin bool
}

func (f *frame) layout() *frame { return f }

type view interface{ layout() *frame }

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

func (c *console) render(v *visit, status int, page view) {
	f := page.layout()
	f.Origin, f.Path, f.Here, f.Form, f.Who = access.Origin(v.r), v.r.URL.EscapedPath(), v.r.URL.RequestURI(), v.r.URL.Query(), v.who
	f.Failed = status >= http.StatusBadRequest
	f.narrow(v.scopeFields)
	f.SignedIn = v.who.IsUser() || v.who.Name != "" && !c.guard.Open()
	f.CanReview, f.CanAdmin = v.who.Can(access.Review), v.who.Can(access.Admin)
	var html bytes.Buffer
	if err := pages()[f.template].ExecuteTemplate(&html, "layout", page); err != nil {
		c.log.Error("page could not be rendered", "route", v.r.Pattern, "error", err)
		http.Error(v.w, "the page could not be rendered", http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // fails only when the browser has gone
}

// staticAddress names a static file with its version, so that a browser keeps it until it changes.
func staticAddress(file string) (string, error) {
	content, err := files.ReadFile("static/" + file)
	return "/static/" + file + "?v=" + versionOf(content), err
}

func versionOf(content []byte) string { return fmt.Sprintf("%x", xxh3.Hash(content)) }

// serveStatic needs no token, since the sign-in page uses these files too.
func serveStatic(v *visit) error {
	name := "static/" + v.r.PathValue("file")
	content, err := files.ReadFile(name)
	if err != nil {
		return request.NotFoundf("there is no file %s", v.r.URL.Path)
	}
	// During an upgrade, another process may have named a version that this one does not have.
	if v.r.FormValue("v") == versionOf(content) {
		v.w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeFileFS(v.w, v.r, files, name)
	return nil
}
