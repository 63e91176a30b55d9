package request

// AdminAuthor is the author of what is done with the admin token, or with no token while none is set.
// No user can have this name.
const AdminAuthor = "(admin)"

// Caller is embedded in requests that depend on who asks. The API and the console fill it in from the
// token or the sign-in, so a caller cannot set it.
type Caller struct {
	Author    string `json:"-"`
	CanReview bool   `json:"-"`
	IsAdmin   bool   `json:"-"`
	// Browser tells apart people who share a token. It is empty for a named user.
	Browser string `json:"-"`
}

func (c *Caller) set(to Caller) { *c = to }

// SetCaller fills in the Caller of the request that req points to, if it embeds one.
func SetCaller(req any, caller Caller) {
	if r, ok := req.(interface{ set(Caller) }); ok {
		r.set(caller)
	}
}
