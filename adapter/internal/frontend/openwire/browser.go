package openwire

import (
	"fmt"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// browser is how far a consumer that only looks has got.
type browser struct {
	request wire.Browse
	// rest holds the parts of a composite that come after the request's.
	rest []message.Destination
	page []wire.Stored
	// fetching says that a page is on its way, last that its part has none after this one, and ended that the client knows.
	fetching, last, ended bool
}

func (k *consumer) browse(m *openwire.ConsumerInfo, parts []message.Destination) error {
	k.browser = &browser{request: wire.Browse{Queue: parts[0].Name, Selector: m.Selector}, rest: parts[1:]}
	answer := func(err error) {
		k.opened = err == nil
		if err != nil {
			k.drop()
		}
		k.conn.respond(m.Header, err)
	}
	k.checkParts(parts[1:], func(err error) {
		if err != nil {
			answer(err)
		} else {
			k.nextPage(answer)
		}
	})
	return errLater
}

// checkParts finds a refusal before the browse begins. Later it would look like the end of the messages.
func (k *consumer) checkParts(parts []message.Destination, then func(error)) {
	if len(parts) == 0 {
		then(nil)
		return
	}
	k.conn.client.Ask(&wire.Browse{Queue: parts[0].Name, Check: true}, func(_ []byte, err error) {
		if err != nil {
			then(err)
		} else {
			k.checkParts(parts[1:], then)
		}
	})
}

func (k *consumer) nextPage(then func(error)) {
	b := k.browser
	b.fetching = true
	k.conn.client.Ask(new(b.request), func(result []byte, err error) {
		page := &wire.Page{Done: true}
		if err == nil {
			page, err = wire.DecodePage(result)
		}
		b.page = page.Messages
		b.request.After = page.Next
		b.last = page.Done || err != nil
		b.fetching = false
		if !k.closed {
			k.conn.creditDirty[k] = true
		}
		then(err)
	})
}

// continueBrowse needs no pull, since looking takes nothing from anybody.
func (k *consumer) continueBrowse() {
	b, c := k.browser, k.conn
	for ; len(b.page) > 0 && k.unseen < max(k.prefetch, 1); b.page = b.page[1:] {
		seen := &wire.Delivery{Stored: b.page[0], Charged: b.page[0].Count}
		if !message.IsPattern(b.request.Queue) {
			seen.Queue = b.request.Queue
		}
		if _, err := k.dispatch(seen); err != nil {
			c.respond(openwire.Header{}, fmt.Errorf("a message is left out of the browse: %w", err))
		}
	}
	switch {
	case len(b.page) > 0 || b.fetching || b.ended:
	case b.last && len(b.rest) > 0:
		b.request = wire.Browse{Queue: b.rest[0].Name, Selector: b.request.Selector}
		b.rest = b.rest[1:]
		k.nextPage(func(err error) { c.respond(openwire.Header{}, err) })
	case b.last:
		b.ended = true
		c.write(&openwire.MessageDispatch{Consumer: k.id, Destination: k.from})
	default:
		k.nextPage(func(err error) { c.respond(openwire.Header{}, err) })
	}
}
