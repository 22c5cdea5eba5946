package node

import (
	"time"

	"github.com/postbag/postbag/internal/fault"
)

// Advance moves the broker's clock forward, for an application's test.
func (n *Node) Advance(by time.Duration) error {
	i := n.current.Load()
	if i == nil {
		return fault.New(fault.Unavailable, "this node does not serve, so it has no clock to move")
	}
	i.broker.Advance(by)
	return nil
}
