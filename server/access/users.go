package access

import (
	"context"
	"crypto/rand"
	"regexp"
	"unicode/utf8"

	"github.com/tracegrade/tracegrade/internal/request"
	"github.com/tracegrade/tracegrade/store"
)

// userTokenPrefix spares the store a look-up for every wrong token, and lets secret scanners find a leaked one.
const userTokenPrefix = "tgu_"

const maxNameLength = 254 // that of an email address

var userName = regexp.MustCompile(`^[\pL\pN][\pL\pN\pM@.+'_ -]*$`)

// CheckName refuses what cannot be a person's name.
func CheckName(name string) error {
	if !userName.MatchString(name) || utf8.RuneCountInString(name) > maxNameLength || name[len(name)-1] == ' ' {
		return request.Invalidf("%.80q cannot be a name: use letters, digits, spaces and @ . + ' _ -, and start with a letter or digit", name)
	}
	return nil
}

// AddUserRequest makes a user.
type AddUserRequest struct {
	Name    string `json:"name" doc:"For someone who signs in through OpenID Connect, their email address."`
	Role    Role   `json:"role" doc:"viewer, reviewer or admin."`
	Replace bool   `json:"replace,omitzero" doc:"If the user exists, give them this role and a new token, and sign them out."`
	request.Caller
}

// AddedUser holds the only copy of a token: the service keeps just its hash.
type AddedUser struct {
	Name  string `json:"name"`
	Role  Role   `json:"role"`
	Token string `json:"token"`
}

// AddUser makes a user with a new token.
func (g *Guard) AddUser(ctx context.Context, req AddUserRequest) (AddedUser, error) {
	if err := CheckName(req.Name); err != nil {
		return AddedUser{}, err
	}
	if err := req.Role.check(); err != nil {
		return AddedUser{}, request.Invalidf("%w", err)
	}
	g.userChanges.Lock()
	defer g.userChanges.Unlock()
	existing, err := g.Store.UserNamed(ctx, req.Name)
	if err != nil {
		return AddedUser{}, err
	}
	if existing.Name != "" {
		if !existing.Removed && !req.Replace {
			return AddedUser{}, request.Conflictf("%s is a user already: add --replace to give them a new token or role", existing.Name)
		}
		req.Name = existing.Name // as spelled on their labels
	}
	added := AddedUser{Name: req.Name, Role: req.Role, Token: userTokenPrefix + rand.Text()}
	return added, g.Store.WriteUser(ctx, store.User{Name: req.Name, Role: string(req.Role), TokenHash: hash(added.Token), AddedBy: req.Author})
}

// Users lists the users by name.
func (g *Guard) Users(ctx context.Context, req request.Paging) (request.Page[store.User], error) {
	users, err := g.Store.Users(ctx)
	if err != nil {
		return request.Page[store.User]{}, err
	}
	return request.PageOf(users, req)
}

// RemoveUserRequest names the user to remove.
type RemoveUserRequest struct {
	Name string `json:"name"`
	request.Caller
}

// RemoveUser revokes a user's token and ends their sign-ins, in every process and at once. Their labels stay.
func (g *Guard) RemoveUser(ctx context.Context, req RemoveUserRequest) (store.User, error) {
	g.userChanges.Lock()
	defer g.userChanges.Unlock()
	user, err := g.Store.UserNamed(ctx, req.Name)
	if err != nil {
		return user, err
	}
	if user.Name == "" || user.Removed {
		return user, request.NotFoundf("no user is named %.80q", req.Name)
	}
	return user, g.Store.WriteUser(ctx, store.User{Name: user.Name, Removed: true, AddedBy: req.Author})
}
