package openwire

import "errors"

// A Java session tells the consumers of its latest branch of an outcome, whichever branch that outcome is of. So if it begins
// a branch before an earlier one is decided, a consumer can miss a rollback, or take the earlier branch's outcome for the later one's.
// A begin names no session, and only the branch's work shows whose it was.

var (
	errInterleaved = errors.New("a session began an XA transaction before its last one was decided, after which the Java client loses track of its messages")
	errDoubted     = errors.New("it acknowledges a message that may not have been delivered again since its rollback")
)

// isInterleavedBy reports whether a begin in the message's session came too late for its consumer to hear of its branch's outcome.
func (d *dispatch) isInterleavedBy(begin uint64) bool {
	return begin > d.beginsBefore && !d.consumer.closed && d.consumer.id.Session != anySession
}

// reviewInterleaving follows the end of a branch's work.
func (c *conn) reviewInterleaving(work *transaction) {
	for _, d := range work.acks {
		d.beginsBefore = c.begins
	}
	session := work.workingSession()
	if session == unknownSession {
		c.lastEmptyBegin = max(c.lastEmptyBegin, work.beginNumber)
	}
	for k := range c.bySession[session] {
		k.lastBegin = max(k.lastBegin, work.beginNumber)
	}
	for _, d := range work.overlapped {
		switch {
		case session == unknownSession:
			d.mayBeUnheard = true
		case session == d.consumer.id.Session && !d.consumer.closed:
			c.client.End(errInterleaved)
		}
	}
}

// noteInterleaving follows the outcome of the messages' branch.
func (c *conn) noteInterleaving(decided []*dispatch, committed bool) {
	for _, d := range decided {
		d.mayBeUnheard = d.isInterleavedBy(c.lastEmptyBegin)
		switch k := d.consumer; {
		case !d.isInterleavedBy(k.lastBegin):
		case committed: // the consumer will not hear of the later branch's outcome either
			c.begins++
			k.lastBegin = c.begins
		default:
			c.client.End(errInterleaved)
		}
		for _, open := range c.transactions {
			if d.isInterleavedBy(open.beginNumber) {
				open.overlapped = append(open.overlapped, d)
			}
		}
	}
}

// doubtOnce reports whether an acknowledgement may cover a message only because its consumer missed a rollback. The last one has
// certainly been received. Another rollback has the consumer deliver them all again, and it is charged, so a message causes only one.
func doubtOnce(found []*dispatch) (doubts bool) {
	for _, d := range found[:len(found)-1] {
		if d.mayBeUnheard && !d.doubted && d.enlistedIn == nil {
			d.doubted, doubts = true, true
		}
	}
	return doubts
}
