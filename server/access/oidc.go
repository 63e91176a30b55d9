package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
)

// CallbackPath is where the provider sends people back to.
const CallbackPath = "/signin/callback"

const (
	attemptCookie   = "tracegrade_oidc"
	attemptLife     = 15 * time.Minute
	providerTimeout = 10 * time.Second
)

// Provider is an OpenID Connect provider. Each field is a variable, such as TRACEGRADE_OIDC_CLIENT_ID.
type Provider struct {
	Issuer       string
	ClientID     string `split_words:"true"`
	ClientSecret string `split_words:"true"`
	RedirectURL  string `split_words:"true"` // empty is CallbackPath at the address that the browser used
	// Role is given to someone who is not a user yet, if their address is in one of Domains.
	// With no Role, only users can sign in.
	Role    Role
	Domains []string
	// TrustEmail accepts an address of which the provider does not say whether it is verified.
	TrustEmail bool `split_words:"true"`
}

// UseProvider lets people sign in through p, unless p is the zero value.
func (g *Guard) UseProvider(p Provider) error {
	issuer, err := url.Parse(p.Issuer)
	switch {
	case p.Issuer == "" && p.ClientID == "":
		return nil
	case p.Issuer == "" || p.ClientID == "":
		return errors.New("set both TRACEGRADE_OIDC_ISSUER and TRACEGRADE_OIDC_CLIENT_ID, or neither")
	case err != nil || issuer.Scheme != "https" && (issuer.Scheme != "http" || !isLoopback(issuer.Hostname())):
		return errors.New("TRACEGRADE_OIDC_ISSUER must be an https address, or http on loopback")
	case g.Open():
		return errors.New("signing in through OpenID Connect needs TRACEGRADE_TOKEN too: with no token set, nobody has to sign in")
	case (p.Role == "") != (len(p.Domains) == 0):
		return errors.New("set both TRACEGRADE_OIDC_ROLE and TRACEGRADE_OIDC_DOMAINS, such as example.com, or neither")
	}
	if err := cmp.Or(p.Role, RoleViewer).check(); err != nil {
		return fmt.Errorf("TRACEGRADE_OIDC_ROLE: %w", err)
	}
	g.Provider = &p
	return nil
}

// discover asks the provider for its addresses at each sign-in, so the service starts while it is down.
func (p *Provider) discover(ctx context.Context, r *http.Request) (*oidc.Provider, *oauth2.Config, error) {
	if p == nil {
		return nil, nil, request.NotFoundf("signing in through OpenID Connect is not set up")
	}
	provider, err := oidc.NewProvider(ctx, p.Issuer)
	if err != nil {
		return nil, nil, request.Forbiddenf("the sign-in provider cannot be used: %w", err)
	}
	return provider, &oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: cmp.Or(p.RedirectURL, Origin(r)+CallbackPath), Scopes: []string{oidc.ScopeOpenID, "email"},
	}, nil
}

// BeginSignIn returns the provider's address to send the browser to. A cookie keeps the attempt's
// secrets and next, the page to come back to.
func (g *Guard) BeginSignIn(w http.ResponseWriter, r *http.Request, next string) (string, error) {
	ctx, cancel := context.WithTimeout(r.Context(), providerTimeout)
	defer cancel()
	_, config, err := g.Provider.discover(ctx, r)
	if err != nil {
		return "", err
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	attempt := url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {next}}
	setCookie(w, r, attemptCookie, attempt.Encode(), attemptLife)
	return config.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), nil
}

// FinishSignIn takes the provider's answer at CallbackPath and signs the browser in. It returns the
// next of BeginSignIn, also with an error.
func (g *Guard) FinishSignIn(w http.ResponseWriter, r *http.Request) (next string, err error) {
	attempt, _ := url.ParseQuery(cookieValue(r, attemptCookie)) // one that cannot be read has no state
	if attempt.Get("state") == "" || attempt.Get("state") != r.FormValue("state") {
		return "", request.Forbiddenf("this sign-in took too long, or was begun in another browser or tab: try again")
	}
	setCookie(w, r, attemptCookie, "", -time.Second)
	next = attempt.Get("next")
	email, err := g.Provider.email(r, attempt)
	if err != nil {
		return next, err
	}
	user, err := g.userOf(r.Context(), email)
	if err != nil {
		return next, err
	}
	return next, g.startSignIn(w, r, identityOf(user))
}

// email returns the address that the provider vouches for.
func (p *Provider) email(r *http.Request, attempt url.Values) (string, error) {
	if refusal := r.FormValue("error"); refusal != "" {
		return "", request.Forbiddenf("the provider refused the sign-in: %.300s", cmp.Or(r.FormValue("error_description"), refusal))
	}
	ctx, cancel := context.WithTimeout(r.Context(), providerTimeout)
	defer cancel()
	provider, config, err := p.discover(ctx, r)
	if err != nil {
		return "", err
	}
	token, err := config.Exchange(ctx, r.FormValue("code"), oauth2.VerifierOption(attempt.Get("verifier")))
	if err != nil {
		return "", request.Forbiddenf("the provider gave no token: %.300s", err.Error())
	}
	raw, _ := token.Extra("id_token").(string) // Verify refuses an empty one
	id, err := provider.Verifier(&oidc.Config{ClientID: p.ClientID}).Verify(ctx, raw)
	if err == nil && id.Nonce != attempt.Get("nonce") {
		err = errors.New("it is for another sign-in")
	}
	var claims emailClaims
	if err == nil {
		err = id.Claims(&claims)
	}
	if err == nil && (claims.Email == "" || claims.mark() == nil) { // a provider may keep either for the UserInfo call
		if info, infoErr := provider.UserInfo(ctx, oauth2.StaticTokenSource(token)); infoErr == nil && info.Subject == id.Subject && info.Email != "" {
			claims = emailClaims{} // a mark holds only for the address that it came with
			err = info.Claims(&claims)
		}
	}
	switch mark := claims.mark(); {
	case err != nil:
		return "", request.Forbiddenf("the provider's token cannot be trusted: %w", err)
	case !strings.Contains(claims.Email, "@"):
		return "", request.Forbiddenf("the provider gave no email address: allow this client the email scope")
	case mark == nil && !p.TrustEmail:
		return "", request.Forbiddenf("the provider does not say whether the address %s is verified: have it send email_verified, "+
			"or set TRACEGRADE_OIDC_TRUST_EMAIL=true if people cannot choose their own address there", claims.Email)
	case mark != nil && fmt.Sprint(mark) != "true":
		return "", request.Forbiddenf("the provider has not verified the address %s", claims.Email)
	}
	return claims.Email, nil
}

// emailClaims are an address and the provider's marks on it. A mark is a boolean, or at some providers its text.
type emailClaims struct {
	Email          string `json:"email"`
	Verified       any    `json:"email_verified"`
	DomainVerified any    `json:"xms_edov"` // what Microsoft Entra ID sends instead
}

// mark is nil if the provider does not say whether the address is verified.
func (c emailClaims) mark() any {
	if c.Verified != nil {
		return c.Verified
	}
	return c.DomainVerified
}

// userOf returns the user with an address as their name, whom it adds if the Provider gives newcomers a role.
func (g *Guard) userOf(ctx context.Context, email string) (store.User, error) {
	user, err := g.Store.UserNamed(ctx, email)
	if err != nil || user.Name != "" && !user.Removed {
		return user, err
	}
	domain := email[strings.LastIndex(email, "@")+1:]
	welcome := slices.ContainsFunc(g.Provider.Domains, func(d string) bool { return strings.EqualFold(strings.TrimSpace(d), domain) })
	if user.Removed || !welcome {
		return user, request.Forbiddenf("%s is not a user here: an admin can add them with `tracegrade users add`", email)
	}
	newcomer := AddUserRequest{Name: email, Role: g.Provider.Role, Caller: request.Caller{Author: "(OpenID Connect)"}}
	if _, err := g.AddUser(ctx, newcomer); err != nil {
		return user, err
	}
	return g.Store.UserNamed(ctx, email)
}
