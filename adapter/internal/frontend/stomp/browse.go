package stomp

import (
	"github.com/postbag/postbag/internal/message"
)

// The frame that ends a browse has these as its headers browser and message-id.
const endOfBrowse, endOfBrowseID = "end", "0"

func (sub *subscription) browse(f *frame, parts []message.Destination, selector string) {
	c := sub.conn
	f.keepOnlyReceipt()
	sub.browser = c.client.Browse(parts, selector, func(err error) {
		switch {
		case err != nil:
			c.endWithError(f, err)
			return
		case !sub.opened && !c.saidWhy:
			c.writeReceipt(f)
		}
		sub.opened = true
		c.creditDirty[sub] = true
	})
}

// continueBrowse ends with a MESSAGE that has the header browser:end, as ActiveMQ does.
func (sub *subscription) continueBrowse() {
	c := sub.conn
	for sub.unsettled.Len() < sub.credit.Prefetch {
		if c.client.Congested() {
			c.creditDirty[sub] = true
			return
		}
		d := sub.browser.Next()
		if d == nil {
			break
		}
		e, err := message.Decode(d.Envelope)
		if err != nil {
			c.client.End(err) // the broker has checked it
			return
		}
		d.Number = sub.credit.Last() + 1
		sub.credit.Received(d)
		sub.write(d, e)
	}
	if sub.browser.Finish() {
		h := newHead("MESSAGE", c.version)
		h.add("destination", c.nameOf(sub.from))
		h.add("message-id", endOfBrowseID)
		h.addUnlessEmpty("subscription", sub.id)
		if sub.mode != ackAuto && c.version == v12 {
			h.add("ack", endOfBrowseID)
		}
		h.add("browser", endOfBrowse)
		c.write(h, nil)
	}
}
