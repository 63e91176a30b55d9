// Package access decides who may do what, on HTTP and gRPC alike: the service's own tokens, named
// users, and browsers that are signed in.
package access

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
)

// ErrUnauthenticated turns away a caller with no valid token or sign-in.
var ErrUnauthenticated = errors.New("a valid token is required")

// lookUpError keeps the store's own message, which names its address, from a caller who is not known yet.
type lookUpError struct{ cause error }

func (e lookUpError) Error() string {
	return "the store did not answer, so the caller cannot be checked"
}
func (e lookUpError) Unwrap() error { return e.cause }

// Tokens are the service's own secrets. With none set, a caller needs no token and has every right.
// Once one is set, every caller needs a token or a sign-in.
type Tokens struct {
	Admin  string
	Ingest string
	Read   string
}

// Guard finds out who a request is from, and keeps the users and their sign-ins.
type Guard struct {
	// Store must be set before the first request.
	Store *store.Store
	// Provider is nil unless people can sign in through OpenID Connect.
	Provider *Provider

	tokens      []Identity // one for each of the service's own tokens
	userChanges sync.Mutex
}

// New returns a Guard, or an error if the tokens could not be told apart or sent in a header.
func New(tokens Tokens) (*Guard, error) {
	g := &Guard{}
	for _, t := range []struct {
		token string
		Identity
	}{
		{tokens.Admin, Identity{Name: request.AdminAuthor, Role: RoleAdmin, ownRight: Admin}},
		{tokens.Ingest, Identity{Name: "(ingest)", Role: roleSender, ownRight: Ingest}},
		{tokens.Read, Identity{Name: "(read)", Role: RoleViewer, ownRight: Read}},
	} {
		if t.token == "" {
			continue
		}
		if t.token != strings.TrimSpace(t.token) || strings.ContainsFunc(t.token, func(r rune) bool { return r < ' ' || r > '~' }) {
			return nil, fmt.Errorf("the %s token must be printable ASCII with no space at either end", t.ownRight)
		}
		if other, taken := g.ownToken(t.token); taken {
			return nil, fmt.Errorf("the %s token is the same as the %s token: give each its own", t.ownRight, other.ownRight)
		}
		t.tokenHash = hash(t.token)
		g.tokens = append(g.tokens, t.Identity)
	}
	return g, nil
}

// Open reports whether no token is set.
func (g *Guard) Open() bool { return len(g.tokens) == 0 }

// CheckListen refuses an address that other machines could reach while no token is set.
func (g *Guard) CheckListen(address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("cannot listen on %q: give HOST:PORT, such as 127.0.0.1:4318", address)
	}
	if g.Open() && !isLoopback(host) {
		return fmt.Errorf("refusing to listen on %s with no token, since other machines could read every trace: "+
			"set TRACEGRADE_TOKEN, or listen on 127.0.0.1", address)
	}
	return nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// ownToken looks among the service's own tokens. It compares hashes, in constant time.
func (g *Guard) ownToken(token string) (Identity, bool) {
	given := []byte(hash(token))
	for _, who := range g.tokens {
		if hmac.Equal(given, []byte(who.tokenHash)) {
			return who, true
		}
	}
	return Identity{}, false
}

// identifyToken returns whose token it is, or the zero Identity for one that means nothing here.
// A user's token that was revoked is an error, even while no token is needed.
func (g *Guard) identifyToken(ctx context.Context, token string) (Identity, error) {
	if who, ok := g.ownToken(token); ok || !strings.HasPrefix(token, userTokenPrefix) {
		return who, nil
	}
	user, err := g.Store.UserWithToken(ctx, hash(token))
	if err != nil {
		return Identity{}, lookUpError{err}
	}
	if user.Name == "" {
		return Identity{}, ErrUnauthenticated
	}
	return identityOf(user), nil
}

// admit decides on a caller, who is the zero Identity if they have not said who they are.
func (g *Guard) admit(who Identity, need Right) (Identity, error) {
	if who == (Identity{}) {
		if !g.Open() {
			return who, ErrUnauthenticated
		}
		who = Identity{Name: request.AdminAuthor, Role: RoleAdmin, ownRight: Admin}
	}
	if !who.Can(need) {
		return who, request.Forbiddenf("not allowed: %s, and this needs the %s right", who.describe(), need)
	}
	return who, nil
}
