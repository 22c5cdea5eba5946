package frontend

import (
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// Browser goes through the messages of one or more queues, a page at a time.
type Browser struct {
	conn    *Conn
	request wire.Browse
	// rest holds the parts of a composite that come after the request's.
	rest []message.Destination
	page []wire.Stored
	// fetching says that a page is on its way, last that its part has none after this one, and finished that Finish has said so.
	fetching, last, finished bool
	onPage                   func(error)
}

// Browse calls onPage whenever a page has come, or has failed to. The first call says whether the browse is allowed.
func (c *Conn) Browse(parts []message.Destination, selector string, onPage func(error)) *Browser {
	b := &Browser{conn: c, request: wire.Browse{Queue: parts[0].Name, Selector: selector}, rest: parts[1:], fetching: true, onPage: onPage}
	b.checkParts(b.rest)
	return b
}

// checkParts finds a refusal before the browse begins. Later it would look like the end of the messages.
func (b *Browser) checkParts(parts []message.Destination) {
	if len(parts) == 0 {
		b.fetch()
		return
	}
	b.conn.Ask(&wire.Browse{Queue: parts[0].Name, Check: true}, func(_ []byte, err error) {
		if err != nil {
			b.onPage(err)
		} else {
			b.checkParts(parts[1:])
		}
	})
}

func (b *Browser) fetch() {
	b.fetching = true
	b.conn.Ask(new(b.request), func(result []byte, err error) {
		page := &wire.Page{Done: true}
		if err == nil {
			page, err = wire.DecodePage(result)
		}
		b.page = page.Messages
		b.request.After = page.Next
		b.last = page.Done || err != nil
		b.fetching = false
		b.onPage(err)
	})
}

// Next returns nil once the page is used up.
func (b *Browser) Next() *wire.Delivery {
	if len(b.page) == 0 {
		return nil
	}
	d := &wire.Delivery{Stored: b.page[0], Charged: b.page[0].Count}
	b.page = b.page[1:]
	if !message.IsPattern(b.request.Queue) {
		d.Queue = b.request.Queue
	}
	return d
}

// Finish follows the calls of Next, and asks for another page if that is due. It returns true once, after the last message.
func (b *Browser) Finish() bool {
	switch {
	case len(b.page) > 0 || b.fetching || b.finished:
	case b.last && len(b.rest) > 0:
		b.request = wire.Browse{Queue: b.rest[0].Name, Selector: b.request.Selector}
		b.rest = b.rest[1:]
		b.fetch()
	case b.last:
		b.finished = true
		return true
	default:
		b.fetch()
	}
	return false
}
