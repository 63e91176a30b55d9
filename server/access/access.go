// Package access decides who may do what, on HTTP and gRPC alike.
package access

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
)

// Right is what a route asks of its caller. The admin token has every right; the other two have only their own.
type Right string

// The rights.
const (
	Ingest Right = "ingest" // send traces and feedback
	Read   Right = "read"
	Admin  Right = "admin"
)

// The two ways in which a request is turned away.
var (
	ErrUnauthenticated = errors.New("a valid token is required")
	ErrForbidden       = errors.New("not allowed")
)

// Tokens are the service's secrets. With none set, every caller has every right. Once one is set,
// every caller needs a token, and a right whose token is empty belongs to the admin alone.
type Tokens struct {
	Admin  string
	Ingest string
	Read   string
}

// Guard checks requests against the tokens.
type Guard struct {
	keys map[Right]key
}

// key holds digests of a token. All have one length, so the time that comparing takes reveals nothing.
type key struct {
	token  string
	cookie string
}

// New returns a Guard, or an error if the tokens could not be told apart or sent in a header.
func New(tokens Tokens) (*Guard, error) {
	g := &Guard{keys: map[Right]key{}}
	for _, t := range []struct {
		right Right
		token string
	}{{Admin, tokens.Admin}, {Ingest, tokens.Ingest}, {Read, tokens.Read}} {
		if t.token == "" {
			continue
		}
		if t.token != strings.TrimSpace(t.token) || strings.ContainsFunc(t.token, func(r rune) bool { return r < ' ' || r > '~' }) {
			return nil, fmt.Errorf("the %s token must be printable ASCII with no space at either end", t.right)
		}
		if other, taken := g.rightOf(t.token); taken {
			return nil, fmt.Errorf("the %s token is the same as the %s token: give each its own", t.right, other)
		}
		g.keys[t.right] = key{token: digest(t.token, "token"), cookie: digest(t.token, "console")}
	}
	return g, nil
}

// Open reports whether no token is set.
func (g *Guard) Open() bool { return len(g.keys) == 0 }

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

func digest(token, purpose string) string {
	mac := hmac.New(sha256.New, []byte(purpose))
	mac.Write([]byte(token))
	return hex.EncodeToString(mac.Sum(nil))
}

// rightOf returns the right that a token was made for.
func (g *Guard) rightOf(token string) (Right, bool) {
	return g.find(digest(token, "token"), func(k key) string { return k.token })
}

func (g *Guard) find(secret string, of func(key) string) (held Right, ok bool) {
	for right, k := range g.keys {
		if hmac.Equal([]byte(secret), []byte(of(k))) {
			held, ok = right, true
		}
	}
	return held, ok
}

// allow decides on a caller whose token has the right held. known is false if they sent no valid token.
func (g *Guard) allow(held Right, known bool, need Right) error {
	switch {
	case g.Open() || known && (held == Admin || held == need):
		return nil
	case !known:
		return ErrUnauthenticated
	}
	return fmt.Errorf("%w: this is the %s token, and the call needs the %s token", ErrForbidden, held, need)
}
