package openwire

import (
	"fmt"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// browser is how far a consumer that only looks has got.
type browser struct {
	request wire.Browse
	page    []wire.Stored
	// fetching says that a page is on its way, last that there is none after this one, and ended that the client knows.
	fetching, last, ended bool
}

func (k *consumer) browse(m *openwire.ConsumerInfo) error {
	if m.Destination.Address().Topic {
		k.drop()
		return fault.New(fault.InvalidDestination, "a topic cannot be browsed")
	}
	k.browser = &browser{request: wire.Browse{Queue: m.Destination.Address().Name, Selector: m.Selector}}
	k.nextPage(func(err error) {
		k.opened = err == nil
		if err != nil {
			k.drop()
		}
		k.conn.respond(m.Header, err)
	})
	return errLater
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
		if _, err := k.dispatch(&wire.Delivery{Stored: b.page[0], Charged: b.page[0].Count}); err != nil {
			c.respond(openwire.Header{}, fmt.Errorf("a message is left out of the browse: %w", err))
		}
	}
	switch {
	case len(b.page) > 0 || b.fetching || b.ended:
	case b.last:
		b.ended = true
		c.write(&openwire.MessageDispatch{Consumer: k.id, Destination: k.from})
	default:
		k.nextPage(func(err error) { c.respond(openwire.Header{}, err) })
	}
}
