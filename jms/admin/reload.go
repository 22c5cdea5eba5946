package admin

import (
	"context"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/jms"
)

// Reload has every server of a factory's URL read its configuration again, as SIGHUP does: the master first,
// and then the standbys. In a replicated group it reaches the other nodes too, unless the factory is an embedded
// broker's own. It takes no session, and needs admin: true.
//
// A node's Err is nil if it has reloaded. If that matches jms.ErrOutcomeUnknown, it may have; otherwise it has changed
// nothing. Its Status is from before the reload. Nodes that the URL lacks follow, with no URL; those that are out of
// reach give jms.ErrUnavailable. A broker that a program embeds has no file to read, and gives jms.ErrIllegalState.
func Reload(ctx context.Context, factory *jms.ConnectionFactory) ([]Node, error) {
	return askNodes(ctx, factory, client.Reload)
}
