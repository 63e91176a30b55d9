package access

import (
	"fmt"
	"slices"

	"github.com/tracegrade/tracegrade/store"
)

// Right is what a route asks of its caller.
type Right string

// The rights.
const (
	Ingest Right = "ingest" // send traces and feedback
	Read   Right = "read"
	Review Right = "review" // label traces, and curate cases and problems
	Admin  Right = "admin"  // spend money, delete, and manage users
)

// Role is a set of rights.
type Role string

// A user has one of the first three roles.
const (
	RoleViewer   Role = "viewer"
	RoleReviewer Role = "reviewer"
	RoleAdmin    Role = "admin"
	roleSender   Role = "sender" // of the ingest token
)

var rightsOf = map[Role][]Right{
	RoleViewer:   {Read},
	RoleReviewer: {Read, Review},
	RoleAdmin:    {Read, Review, Admin, Ingest},
	roleSender:   {Ingest},
}

func (r Role) check() error {
	if r != RoleViewer && r != RoleReviewer && r != RoleAdmin {
		return fmt.Errorf("the role must be viewer, reviewer or admin, not %q", r)
	}
	return nil
}

// Identity is who a request is from. The zero value is nobody, and has no right.
type Identity struct {
	Name string
	Role Role

	ownRight  Right // which of the service's own tokens this is; empty for a user
	tokenHash string
}

func identityOf(user store.User) Identity {
	return Identity{Name: user.Name, Role: Role(user.Role), tokenHash: user.TokenHash}
}

// Can reports whether the role has a right.
func (who Identity) Can(need Right) bool { return slices.Contains(rightsOf[who.Role], need) }

// IsUser reports whether this is a named user, as opposed to whoever holds one of the service's own tokens.
func (who Identity) IsUser() bool { return who.Name != "" && who.ownRight == "" }

func (who Identity) describe() string {
	if who.IsUser() {
		return fmt.Sprintf("%s has the role %s", who.Name, who.Role)
	}
	return fmt.Sprintf("this is the %s token", who.ownRight)
}
