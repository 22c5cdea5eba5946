package access

import (
	"context"
	"crypto/hmac"

	"github.com/postbag/postbag/internal/fault"
)

// ErrRevoked ends the connections of a user that a reload has revoked.
var ErrRevoked = fault.New(fault.Security, "the user was removed, or its password was changed")

// Change replaces the accounts. Only one may be under way, and it cannot add the first account or remove the last.
type Change struct {
	users *Users
	next  *accounts
	// revoked holds the passwords that end, by their users' names.
	revoked map[string]*password
}

// Prepare changes nothing yet. It takes accounts whose passwords have been checked.
func (u *Users) Prepare(given []Account) *Change {
	c := &Change{users: u, next: &accounts{byName: map[string]*account{}}, revoked: map[string]*password{}}
	for name, a := range u.accounts.Load().byName {
		c.revoked[name] = a.password
	}
	for _, a := range given {
		p := c.revoked[a.User]
		if p != nil && hmac.Equal(p.configured, u.digest(a.Password)) {
			delete(c.revoked, a.User)
		} else {
			p = u.newPassword(a.Password)
		}
		c.next.byName[a.User] = &account{a.Rights, p}
		if p.hash != nil {
			c.next.decoy = p.hash
		}
	}
	return c
}

// Revokes reports whether a user is removed, or gets another password.
func (c *Change) Revokes(user string) bool { return c.revoked[user] != nil }

// Apply makes the new accounts count for logins and rights.
func (c *Change) Apply() { c.users.accounts.Store(c.next) }

// EndLogins follows Apply, and ends the contexts of UntilRevoked.
func (c *Change) EndLogins() {
	for _, p := range c.revoked {
		p.revoke()
	}
}

// UntilRevoked returns a context that ends when the user is removed, or gets another password.
// Call it before the check of a password, so that a reload between the two is not missed.
func (u *Users) UntilRevoked(user string) context.Context {
	if !u.Required() || user == "" {
		return context.Background()
	}
	if a := u.accounts.Load().byName[user]; a != nil {
		return a.valid
	}
	ended, end := context.WithCancel(context.Background())
	end()
	return ended
}
