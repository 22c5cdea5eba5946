package openwire

import (
	"errors"
	"slices"

	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// When a Java session resumes or joins a branch, it forgets which consumers to tell of the outcome. After a rollback such
// a consumer does not deliver its messages again, and acknowledges them with its next one. So the broker takes them back.

var (
	errUnheard = errors.New("a resumed XA transaction was rolled back, after which the Java client does not deliver its messages again")
	errCarried = errors.New("it acknowledges a message that the consumer was given before it reconnected")
)

// noteResume assumes that the session which has received the messages is the one that begins again: a begin names none.
func (c *conn) noteResume(xid wire.XID) {
	for _, d := range c.inBranches[xid] {
		d.resumes++
	}
}

// reviewResume corrects noteResume by the work that followed.
func (c *conn) reviewResume(xid wire.XID, work *transaction) {
	for _, d := range c.inBranches[xid] {
		switch session := d.consumer.id.Session; {
		case session == anySession:
		case slices.ContainsFunc(work.acks, func(later *dispatch) bool { return later.consumer == d.consumer }):
			d.resumes, d.beginsBefore = 0, c.begins // a receive has the consumer told again
		case work.workingSession() != unknownSession && work.workingSession() != session:
			d.resumes = max(d.resumes-1, 0)
		}
	}
}

// recallUnheard follows the rollback of the messages.
func (c *conn) recallUnheard(rolledBack []*dispatch) {
	for _, d := range rolledBack {
		switch k := d.consumer; {
		case d.resumes == 0 || k.closed:
		case k.id.Session == anySession: // a resource adapter keeps no list of what it has delivered
			c.client.Tell(&wire.Fail{Deliveries: []wire.DeliveryID{d.deliveryID}, Extra: d.failures - 1})
			k.forget(d)
		default:
			c.client.End(errUnheard)
			return
		}
	}
}

// isCarriedOver reports whether an acknowledgement in a branch reaches back to a delivery on an earlier socket, which
// another branch had. One rollback has the consumer deliver that message again.
func isCarriedOver(m *openwire.MessageAck, found []*dispatch) bool {
	return m.Transaction.XA && len(found) > 1 && !found[0].isNamedBy(m.First) && found[0].rollbacks == 0
}
