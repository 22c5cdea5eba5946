// Package access says who the users are, and what each may do.
package access

import (
	"slices"

	"github.com/postbag/postbag/internal/message"
)

// Rights is what one user may do. The lists hold patterns of destinations.
type Rights struct {
	User string
	// Admin grants everything, and Monitor the sight of every name and figure.
	Admin, Monitor bool
	// AdminOf includes Send and Receive.
	Send, Receive, AdminOf []string
}

// MaySend reports whether the user may send to a destination.
func (r *Rights) MaySend(d message.Destination) bool {
	return r.MayAdminister(d) || d.MatchesAny(r.Send)
}

// MayReceive reports whether the user may consume, browse or subscribe.
func (r *Rights) MayReceive(d message.Destination) bool {
	return r.MayAdminister(d) || d.MatchesAny(r.Receive)
}

// MayReceiveSome reports whether a pattern matches any destination that the user may receive from.
func (r *Rights) MayReceiveSome(pattern message.Destination) bool {
	return r.Admin || pattern.OverlapsAny(r.AdminOf) || pattern.OverlapsAny(r.Receive)
}

// MayAdminister reports whether the user may change a destination, and repair its dead messages.
func (r *Rights) MayAdminister(d message.Destination) bool { return r.Admin || d.MatchesAny(r.AdminOf) }

// MaySee reports whether the user may know of a destination, and its figures.
func (r *Rights) MaySee(d message.Destination) bool {
	return r.Monitor || r.MaySend(d) || r.MayReceive(d)
}

// SeesAll reports whether the user may know of everything, links and nodes included.
func (r *Rights) SeesAll() bool { return r.Admin || r.Monitor }

// Includes reports whether r lists all that other does. It is false where only a wider pattern covers one of other's.
func (r *Rights) Includes(other *Rights) bool {
	listsAll := func(own, others []string) bool {
		return !slices.ContainsFunc(others, func(pattern string) bool { return !slices.Contains(own, pattern) })
	}
	return r.Admin || (!other.Admin && (r.Monitor || !other.Monitor) &&
		listsAll(r.Send, other.Send) && listsAll(r.Receive, other.Receive) && listsAll(r.AdminOf, other.AdminOf))
}

// On returns the rights that apply to the dead message queue. It holds every
// destination's messages, so a wildcard counts only if it covers them all.
func (r *Rights) On(dmq string) *Rights {
	narrow := func(patterns []string) []string {
		return slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool {
			return pattern != ">" && pattern != dmq && pattern != "queue://"+dmq
		})
	}
	return &Rights{User: r.User, Admin: r.Admin, Monitor: r.Monitor, Receive: narrow(r.Receive), AdminOf: narrow(r.AdminOf)}
}
