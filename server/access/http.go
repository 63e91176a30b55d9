package access

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	cookieName = "tracegrade_session"
	cookieLife = 30 * 24 * time.Hour
)

var crossOrigin http.CrossOriginProtection

// Check returns nil if the request has the right, and otherwise ErrUnauthenticated or ErrForbidden.
//
// It also keeps web pages from using the browser of someone who can reach the service: writes from
// another site are refused, and with no token so is a foreign Host, which is what DNS rebinding sends.
func (g *Guard) Check(r *http.Request, need Right) error {
	if err := g.CheckOrigin(r); err != nil {
		return err
	}
	if header := r.Header.Get("Authorization"); header != "" {
		if held, known := g.rightOf(tokenIn(header)); known {
			return g.allow(held, true, need)
		}
	}
	for _, c := range r.CookiesNamed(cookieName) {
		if held, known := g.find(c.Value, func(k key) string { return k.cookie }); known {
			return g.allow(held, true, need)
		}
	}
	return g.allow("", false, need)
}

// CheckOrigin is the part of Check that needs no token.
func (g *Guard) CheckOrigin(r *http.Request) error {
	if host := (&url.URL{Host: r.Host}).Hostname(); g.Open() && !isLoopback(host) {
		return fmt.Errorf("%w: with no token set the service answers only as localhost or a loopback address, not as %q; "+
			"set TRACEGRADE_TOKEN to reach it by another name", ErrForbidden, host)
	}
	if crossOrigin.Check(r) != nil {
		return fmt.Errorf("%w: a page on another site cannot write here", ErrForbidden)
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
	return http.StatusForbidden
}

// Require lets through the requests that pass Check, and answers the others in plain text.
func (g *Guard) Require(need Right, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := g.Check(r, need); err != nil {
			http.Error(w, err.Error(), Status(w, err))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// SignIn gives a browser a cookie that stands for a token with the right to read. The cookie is derived
// from the token, so every process accepts it, and changing the token signs everyone out.
func (g *Guard) SignIn(w http.ResponseWriter, r *http.Request, token string) error {
	held, known := g.rightOf(token)
	if err := g.allow(held, known, Read); err != nil {
		return err
	}
	setCookie(w, r, g.keys[held].cookie, int(cookieLife.Seconds()))
	return nil
}

// SignOut removes the cookie.
func SignOut(w http.ResponseWriter, r *http.Request) { setCookie(w, r, "", -1) }

func setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true,
		// Lax, so that a link in an alert opens signed in. No GET writes anything.
		SameSite: http.SameSiteLaxMode,
		// Origin tells of HTTPS that ends at a proxy.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}
