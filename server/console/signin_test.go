package console_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"github.com/tracegrade/tracegrade/server"
	"github.com/tracegrade/tracegrade/server/access"
	"github.com/tracegrade/tracegrade/server/servertest"
	"github.com/tracegrade/tracegrade/store/storetest"
)

// provider is an OpenID Connect provider that signs in whoever claims describes.
type provider struct {
	*httptest.Server
	mu     sync.Mutex
	claims map[string]any
	key    *rsa.PrivateKey // that it signs with
	asked  url.Values
}

func newKey(t *testing.T) *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func newProvider(t *testing.T) *provider {
	p, mux := &provider{key: newKey(t)}, http.NewServeMux()
	discovery := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: p.key.Public(), KeyID: "key", Algorithm: oidc.RS256}}}
	mux.Handle("/", discovery)
	mux.HandleFunc("/auth", func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.asked = r.URL.Query()
		http.Redirect(w, r, p.asked.Get("redirect_uri")+"?code=the-code&state="+p.asked.Get("state"), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if _, secret, _ := r.BasicAuth(); secret != "the-secret" || oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != p.asked.Get("code_challenge") {
			http.Error(w, "wrong secret or verifier", http.StatusBadRequest)
			return
		}
		claims := map[string]any{"iss": p.URL, "aud": "tracegrade", "sub": "1", "nonce": p.asked.Get("nonce"), "exp": time.Now().Add(time.Hour).Unix(), "email_verified": true}
		maps.Copy(claims, p.claims)
		text, _ := json.Marshal(claims)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"a","token_type":"Bearer","id_token":%q}`, oidctest.SignIDToken(p.key, "key", oidc.RS256, string(text)))
	})
	p.Server = httptest.NewServer(mux)
	t.Cleanup(p.Close)
	discovery.SetIssuer(p.URL)
	return p
}

func TestSigningInAndOut(t *testing.T) {
	p := newProvider(t)
	settings := servertest.Settings(t, rulesConfig)
	settings.Token, settings.ReadToken = "admin", "read"
	settings.OIDC = access.Provider{Issuer: p.URL, ClientID: "tracegrade", ClientSecret: "the-secret", Role: access.RoleViewer, Domains: []string{"example.com"}}
	s := servertest.Start(t, settings)
	// Another process of the same fleet, whose read token has been changed, and which trusts unmarked addresses.
	settings.DataDir, settings.ReadToken, settings.Roles = t.TempDir(), "rotated", []string{server.RoleAPI}
	settings.OIDC.TrustEmail = true
	other := servertest.Start(t, settings)
	works := func(at *server.Service, cookie *http.Cookie) bool {
		req := request(t, at.URL+"/alerts", nil)
		req.AddCookie(cookie)
		status, _ := do(t, req)
		return status == http.StatusOK
	}
	remove := func(name string) {
		if _, err := s.Backend.Users.RemoveUser(t.Context(), access.RemoveUserRequest{Name: name}); err != nil {
			t.Fatal(err)
		}
	}

	t.Run("with a token", func(t *testing.T) {
		token := addUser(t, s, "Ann", access.RoleReviewer)
		cookie, second := signIn(t, s, token), signIn(t, s, token)
		equal(t, "in another process", works(other, cookie), true)
		stored := strings.Join(storetest.SQL(t, s.Store, `SELECT toString(tuple(*)) FROM users UNION ALL SELECT toString(tuple(*)) FROM sign_ins`), " ")
		equal(t, "a secret is stored", strings.Contains(stored, token) || strings.Contains(stored, cookie.Value), false)

		out := request(t, s.URL+"/signout", url.Values{})
		out.AddCookie(cookie)
		do(t, out)
		equal(t, "a copy of the cookie after signing out", works(other, cookie), false)
		equal(t, "her other browser", works(other, second), true)
		remove("ANN")
		equal(t, "after she was removed", works(other, second), false)
		addUser(t, s, "ann", access.RoleAdmin)
		equal(t, "after her name was used again", works(other, second) || signIn(t, s, token) != nil, false)

		reader := signIn(t, s, "read")
		equal(t, "with the read token", works(s, reader), true)
		equal(t, "after that token was changed", works(other, reader), false)
	})

	t.Run("through a provider", func(t *testing.T) {
		addUser(t, s, "bob@partner.example", access.RoleReviewer)
		addUser(t, s, "left@example.com", access.RoleAdmin)
		remove("left@example.com")
		get := func(address string) string {
			jar, _ := cookiejar.New(nil)
			resp, err := (&http.Client{Jar: jar}).Do(request(t, address, nil))
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			body, _ := io.ReadAll(resp.Body)
			return resp.Request.URL.Path + " " + string(body)
		}
		const begin = "/signin/provider?next=/alerts"
		type claims = map[string]any
		for _, c := range []struct {
			claims claims
			want   string
		}{
			{claims{"email": "Bob@Partner.example"}, "bob@partner.example · reviewer"},
			{claims{"email": "new@example.com"}, "new@example.com · viewer"},
			{claims{"email": "new@notexample.com"}, "is not a user here"},
			{claims{"email": "left@example.com"}, "is not a user here"},
			{claims{"email": "new@example.com", "email_verified": false}, "has not verified"},
			{claims{"email": "bob@partner.example", "email_verified": nil}, "does not say whether"},
			{claims{"email": "new@example.com", "email_verified": "true"}, "new@example.com · viewer"},
			{claims{"email": "new@example.com", "email_verified": nil, "xms_edov": true}, "new@example.com · viewer"},
			{claims{"email": "new@example.com", "email_verified": nil, "xms_edov": false}, "has not verified"},
			{claims{"email": "new@example.com", "aud": "another"}, "cannot be trusted"},
			{claims{"email": "new@example.com", "nonce": "another"}, "cannot be trusted"},
			{claims{"email": "new@example.com", "exp": 1}, "cannot be trusted"},
			{claims{}, "no email address"},
		} {
			p.mu.Lock()
			p.claims = c.claims
			p.mu.Unlock()
			if got := get(s.URL + begin); !strings.Contains(got, c.want) || strings.HasPrefix(got, "/alerts") != strings.Contains(c.want, "·") {
				_, rest, _ := strings.Cut(got, "<footer")
				t.Errorf("%v: want %q, got %.30s%s", c.claims, c.want, got, rest)
			}
		}
		for mark, want := range map[any]bool{nil: true, false: false} {
			p.mu.Lock()
			p.claims = claims{"email": "new@example.com", "email_verified": mark}
			p.mu.Unlock()
			equal(t, fmt.Sprint("with TrustEmail and the mark ", mark), strings.HasPrefix(get(other.URL+begin), "/alerts"), want)
		}
		p.mu.Lock()
		p.claims, p.key = claims{"email": "new@example.com"}, newKey(t)
		p.mu.Unlock()
		equal(t, "a token signed with another key is refused", strings.Contains(get(s.URL+begin), "cannot be trusted"), true)
		equal(t, "an answer that nobody asked for is refused", strings.Contains(get(s.URL+"/signin/callback?code=the-code&state="), "try again"), true)
	})

	t.Run("while the store is down", func(t *testing.T) {
		cookie := signIn(t, s, "admin")
		other.Store.Close()
		for _, req := range []*http.Request{
			request(t, other.URL+"/traces?text=what+I+typed", nil),
			request(t, other.URL+"/labels", url.Values{"comment": {"what I typed"}}),
		} {
			req.AddCookie(cookie)
			status, body := do(t, req)
			if status != http.StatusServiceUnavailable || !strings.Contains(body, `value="what I typed"`) || !strings.Contains(body, "not answering") || strings.Contains(body, "tools_ok") {
				t.Errorf("%s: got %d\n%s", req.URL, status, body)
			}
		}
	})
}
