package access

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/tracegrade/tracegrade/internal/request"
)

var crossOrigin http.CrossOriginProtection

// Check returns who a request is from, and nil if they have the right. Otherwise the error is
// ErrUnauthenticated, request.ErrForbidden or, if a user or a sign-in could not be looked up, the store's.
//
// It also keeps web pages from using the browser of someone who can reach the service: writes from
// another site are refused, and with no token so is a foreign Host, which is what DNS rebinding sends.
func (g *Guard) Check(r *http.Request, need Right) (Identity, error) {
	if err := g.CheckOrigin(r); err != nil {
		return Identity{}, err
	}
	who, err := g.identifyToken(r.Context(), tokenIn(r.Header.Get("Authorization")))
	if err == nil && who == (Identity{}) {
		who, err = g.identifyCookie(r)
	}
	if err != nil {
		return Identity{}, err
	}
	return g.admit(who, need)
}

// Origin returns the scheme and host by which the browser reaches the service. HTTPS may end at a proxy.
func Origin(r *http.Request) string {
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" || r.Header.Get("Origin") == "https://"+r.Host {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// CheckOrigin is the part of Check that needs no token.
func (g *Guard) CheckOrigin(r *http.Request) error {
	if host := (&url.URL{Host: r.Host}).Hostname(); g.Open() && !isLoopback(host) {
		return request.Forbiddenf("not allowed: with no token set the service answers only as localhost or a loopback address, not as %q; "+
			"set TRACEGRADE_TOKEN to reach it by another name", host)
	}
	if crossOrigin.Check(r) != nil {
		return request.Forbiddenf("not allowed: a page on another site cannot write here")
	}
	return nil
}

// tokenIn reads an Authorization header. Langfuse's SDKs send Basic, with their secret key as the password.
func tokenIn(header string) string {
	scheme, value, _ := strings.Cut(header, " ")
	value = strings.TrimSpace(value)
	switch strings.ToLower(scheme) {
	case "bearer":
		return value
	case "basic":
		if pair, err := base64.StdEncoding.DecodeString(value); err == nil {
			_, password, _ := strings.Cut(string(pair), ":")
			return password
		}
	}
	return ""
}

// Status returns the HTTP status for an error from Check, and sets the header that goes with it.
func Status(w http.ResponseWriter, err error) int {
	if errors.Is(err, ErrUnauthenticated) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="tracegrade"`)
		return http.StatusUnauthorized
	}
	if errors.Is(err, request.ErrForbidden) {
		return http.StatusForbidden
	}
	return http.StatusServiceUnavailable
}

// Require lets through the requests that pass Check, and answers the others in plain text.
func (g *Guard) Require(need Right, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := g.Check(r, need); err != nil {
			http.Error(w, err.Error(), Status(w, err))
			return
		}
		next.ServeHTTP(w, r)
	})
}
