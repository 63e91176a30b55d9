package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/server/access"
)

var errWrongToken = fmt.Errorf("%w: that is not a token that can sign in here", access.ErrUnauthenticated)

// signedInAs is the field in which the page's script says for whom a form's page was made.
const signedInAs = "signed_in_as"

// admit finds out who a visit is from, and whether they have the right. A form may bring a token
// along: that is how one that was sent after its sign-in had ended is sent again.
func (c *console) admit(v *visit, right access.Right) (err error) {
	if right == "" {
		return nil
	}
	if err := v.r.ParseForm(); err != nil {
		return request.Invalidf("the form cannot be read: %w", err)
	}
	if v.r.PostForm.Get("token") != "" {
		if err := c.signInWithToken(v); err != nil {
			return err
		}
		v.r.PostForm.Del(signedInAs)
	}
	v.r.PostForm.Del("token")
	v.who, err = c.guard.Check(v.r, right)
	// The browser may be someone else's by now, or nobody's where no token is needed. That would make them the author.
	if meant := v.r.PostForm.Get(signedInAs); meant != "" && v.who.Name != "" && v.who.Name != meant {
		v.who, err = access.Identity{}, access.ErrUnauthenticated
	}
	return err
}

func (c *console) signInWithToken(v *visit) error {
	token := strings.TrimSpace(v.r.PostFormValue("token"))
	v.r.PostForm.Del("token")
	err := c.guard.SignIn(v.w, v.r, token)
	if errors.Is(err, access.ErrUnauthenticated) || errors.Is(err, request.ErrForbidden) {
		return errWrongToken
	}
	v.r.Header.Set("Authorization", "Bearer "+token) // the new cookie comes only with the next request
	return err
}

type signInView struct {
	frame
	Message  string
	Next     string
	Unsent   url.Values // a form that is sent again, to where it was going, together with the token
	Provider bool
}

func (c *console) signInView(next, message string) *signInView {
	return &signInView{frame: frame{Title: "Sign in", template: "signin"}, Next: localPath(next, "/"), Message: message, Provider: c.guard.Provider != nil}
}

// askToSignIn shows the sign-in page in place of a page or a form's answer, and leads back to it.
func (c *console) askToSignIn(v *visit, cause error) {
	page := c.signInView(v.r.URL.RequestURI(), "")
	if v.r.URL.Path == "/signin" {
		page.Next = localPath(v.r.PostForm.Get("next"), "/")
	} else if v.r.Method == http.MethodPost {
		page.Unsent = v.r.PostForm
	}
	if errors.Is(cause, errWrongToken) {
		page.Message = "That token cannot sign in here. Check that all of it was copied, or ask an admin for a new one"
	}
	c.render(v, http.StatusUnauthorized, page)
}

func (c *console) signInPage(v *visit) error {
	c.render(v, http.StatusOK, c.signInView(v.r.FormValue("next"), ""))
	return nil
}

func (c *console) signIn(v *visit) error {
	return cmp.Or(c.signInWithToken(v), error(redirect(localPath(v.r.PostFormValue("next"), "/"))))
}

func (c *console) beginProviderSignIn(v *visit) error {
	to, err := c.guard.BeginSignIn(v.w, v.r, v.r.FormValue("next"))
	return c.providerStep(v, to, v.r.FormValue("next"), err)
}

func (c *console) finishProviderSignIn(v *visit) error {
	next, err := c.guard.FinishSignIn(v.w, v.r)
	return c.providerStep(v, localPath(next, "/"), next, err)
}

// providerStep goes on to an address, or shows a refusal on the sign-in page, from which it can be tried again.
func (c *console) providerStep(v *visit, to, next string, err error) error {
	if errors.Is(err, request.ErrForbidden) {
		c.render(v, http.StatusForbidden, c.signInView(next, err.Error()))
		return nil
	}
	return cmp.Or(err, error(redirect(to)))
}

func (c *console) signOut(v *visit) error {
	return cmp.Or(c.guard.SignOut(v.w, v.r), error(redirect("/")))
}
