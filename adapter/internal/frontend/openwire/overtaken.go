package openwire

import (
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// A thread that closes a session writes the acknowledgement of its open transaction, and the worker's commit can overtake
// that. The commit then has the sends alone. The acknowledgement names the transaction, and so still shares its outcome.

// maxOvertaking bounds the sessions of one connection whose last commit is remembered.
const maxOvertaking = 10_000

// overtaking is a session's last commit that had only sends.
type overtaking struct {
	*transaction
	answered, committed bool
}

// noteOvertaking returns the function that takes the commit's outcome.
func (c *conn) noteOvertaking(tx *transaction) (decided func(committed bool)) {
	if len(c.overtaking) >= maxOvertaking {
		clear(c.overtaking)
	}
	last := &overtaking{transaction: tx}
	c.overtaking[tx.session] = last
	return func(committed bool) {
		last.answered, last.committed = true, committed
		c.settleOvertaken(last)
	}
}

// acknowledgeOvertaken takes an acknowledgement for a transaction that is not open.
func (c *conn) acknowledgeOvertaken(k *consumer, m *openwire.MessageAck) {
	last := c.overtaking[m.Consumer.Session]
	if k == nil || last == nil || last.id != m.Transaction {
		return
	}
	last.enlistAck(k, m)
	if last.answered {
		c.settleOvertaken(last)
	}
}

func (c *conn) settleOvertaken(last *overtaking) {
	if last.committed {
		for _, id := range last.deliveryIDs() {
			c.client.Tell(&wire.Ack{DeliveryID: id})
		}
	}
	last.settle(last.committed)
	last.acks = nil
}

// awaitsOvertaken reports whether such an acknowledgement waits for its commit's answer.
func (c *conn) awaitsOvertaken() bool {
	for _, last := range c.overtaking {
		if len(last.acks) > 0 {
			return true
		}
	}
	return false
}
