package access

import (
	"crypto/hmac"
	"crypto/rand"
	"net/http"
	"strings"
	"time"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
)

const (
	signInCookie  = "tracegrade_session"
	browserCookie = "tracegrade_browser"
	signInLife    = 30 * 24 * time.Hour
)

// SignIn gives a browser a cookie that stands for a token with the right to read.
func (g *Guard) SignIn(w http.ResponseWriter, r *http.Request, token string) error {
	who, err := g.identifyToken(r.Context(), token)
	if err == nil && who == (Identity{}) {
		err = ErrUnauthenticated
	}
	if err == nil {
		_, err = g.admit(who, Read)
	}
	if err != nil {
		return err
	}
	return g.startSignIn(w, r, who)
}

func (g *Guard) startSignIn(w http.ResponseWriter, r *http.Request, who Identity) error {
	if err := g.endSignIn(r); err != nil { // the browser is about to forget it
		return err
	}
	cookie := rand.Text()
	in := store.SignIn{CookieHash: hash(cookie), Proof: proof(cookie, who), Expires: time.Now().Add(signInLife)}
	if who.IsUser() {
		in.User = who.Name
	}
	if err := g.Store.WriteSignIn(r.Context(), in); err != nil {
		return err
	}
	setCookie(w, r, signInCookie, cookie, signInLife)
	return nil
}

// proof ties a cookie to a token, so that changing the token ends the sign-in. Without the cookie,
// which is not stored, it says nothing about the token.
func proof(cookie string, who Identity) string { return hash(cookie + who.tokenHash) }

// identifyCookie returns who is signed in, or the zero Identity.
func (g *Guard) identifyCookie(r *http.Request) (Identity, error) {
	cookie := cookieValue(r, signInCookie)
	if cookie == "" {
		return Identity{}, nil
	}
	in, err := g.Store.SignIn(r.Context(), hash(cookie))
	if err != nil {
		return Identity{}, lookUpError{err}
	}
	candidates := g.tokens
	if in.User != "" {
		user, err := g.Store.UserNamed(r.Context(), in.User)
		if err != nil {
			return Identity{}, lookUpError{err}
		}
		candidates = []Identity{identityOf(user)}
	}
	for _, who := range candidates {
		if hmac.Equal([]byte(in.Proof), []byte(proof(cookie, who))) {
			return who, nil
		}
	}
	return Identity{}, nil
}

// SignOut ends a sign-in on the server, so that a copy of its cookie stops working too.
func (g *Guard) SignOut(w http.ResponseWriter, r *http.Request) error {
	if err := g.endSignIn(r); err != nil {
		return err
	}
	setCookie(w, r, signInCookie, "", -time.Second)
	return nil
}

func (g *Guard) endSignIn(r *http.Request) error {
	cookie := cookieValue(r, signInCookie)
	if cookie == "" {
		return nil
	}
	in, err := g.Store.SignIn(r.Context(), hash(cookie))
	if err != nil || in.CookieHash == "" {
		return err
	}
	in.Ended = true
	return g.Store.WriteSignIn(r.Context(), in)
}

// MarkBrowser gives a browser a random name of its own, if it has none. The name grants nothing. It lets
// Review share its queue among people who use one token, or none.
func MarkBrowser(w http.ResponseWriter, r *http.Request) {
	if cookieValue(r, browserCookie) == "" && strings.Contains(r.Header.Get("Accept"), "text/html") {
		name := rand.Text()
		setCookie(w, r, browserCookie, name, signInLife)
		r.AddCookie(&http.Cookie{Name: browserCookie, Value: name})
	}
}

// Caller is what a command needs to know of who sent r.
func (who Identity) Caller(r *http.Request) request.Caller {
	caller := request.Caller{Author: who.Name, CanReview: who.Can(Review), IsAdmin: who.Can(Admin)}
	if !who.IsUser() {
		caller.Browser = cookieValue(r, browserCookie)
	}
	return caller
}

func cookieValue(r *http.Request, name string) string {
	if c, err := r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

// setCookie removes the cookie if life is negative.
func setCookie(w http.ResponseWriter, r *http.Request, name, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // so that a link in an alert opens signed in
		Secure:   strings.HasPrefix(Origin(r), "https:"),
	})
}
