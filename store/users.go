package store

import (
	"context"
	"time"
)

// User is a person with a name and a role.
type User struct {
	Name      string    `json:"name"`
	Role      string    `json:"role" doc:"viewer, reviewer or admin."`
	AddedBy   string    `json:"added_by"`
	Added     time.Time `json:"added"`
	TokenHash string    `json:"-"`
	Removed   bool      `json:"-"`
}

// WriteUser stores a user in place of any with that name in any letter case. It sets the time.
func (s *Store) WriteUser(ctx context.Context, user User) error {
	return insert(ctx, s, "users (name, role, token_hash, removed, author)", []User{user}, func(u User) []any {
		return []any{u.Name, u.Role, u.TokenHash, u.Removed, u.AddedBy}
	})
}

// Users returns those who have not been removed, by name.
func (s *Store) Users(ctx context.Context) ([]User, error) {
	return s.users(ctx, `NOT removed`, nil)
}

// UserNamed also finds a user who was removed. It returns the zero User if there is none.
func (s *Store) UserNamed(ctx context.Context, name string) (User, error) {
	return firstOrZero(s.users(ctx, `folded = lowerUTF8({name:String})`, params{"name": name}))
}

// UserWithToken returns the zero User if nobody has the token, or no longer has it.
func (s *Store) UserWithToken(ctx context.Context, tokenHash string) (User, error) {
	return firstOrZero(s.users(ctx, `token_hash = {hash:String} AND NOT removed`, params{"hash": tokenHash}))
}

// users picks each user's latest row before it filters, so that a replaced token never matches.
func (s *Store) users(ctx context.Context, where string, p params) ([]User, error) {
	return collect(ctx, s, `SELECT name, role, author, written, token_hash, removed
		FROM (SELECT * FROM users ORDER BY written DESC LIMIT 1 BY folded) WHERE `+where+` ORDER BY folded`, p,
		func(u *User) []any { return []any{&u.Name, &u.Role, &u.AddedBy, &u.Added, &u.TokenHash, &u.Removed} })
}

// SignIn is a browser's right to use the console.
type SignIn struct {
	CookieHash string
	User       string // empty for one of the service's own tokens
	Proof      string
	Expires    time.Time
	Ended      bool
}

// WriteSignIn stores a sign-in. One that has ended stays ended.
func (s *Store) WriteSignIn(ctx context.Context, in SignIn) error {
	return insert(ctx, s, "sign_ins (cookie_hash, user, proof, expires, ended)", []SignIn{in}, func(in SignIn) []any {
		return []any{in.CookieHash, in.User, in.Proof, in.Expires, in.Ended}
	})
}

// SignIn returns the zero SignIn if the cookie is unknown, has expired or was signed out.
func (s *Store) SignIn(ctx context.Context, cookieHash string) (SignIn, error) {
	return firstOrZero(collect(ctx, s, `SELECT cookie_hash, any(user), any(proof), min(expires) AS ends FROM sign_ins
		WHERE cookie_hash = {hash:String} GROUP BY cookie_hash HAVING NOT max(ended) AND ends > now()`, params{"hash": cookieHash},
		func(in *SignIn) []any { return []any{&in.CookieHash, &in.User, &in.Proof, &in.Expires} }))
}

func firstOrZero[T any](items []T, err error) (first T, _ error) {
	if err == nil && len(items) > 0 {
		first = items[0]
	}
	return first, err
}
