package openwire

import (
	"fmt"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
)

func (k *consumer) browse(m *openwire.ConsumerInfo, parts []message.Destination) error {
	c := k.conn
	k.browser = c.client.Browse(parts, m.Selector, func(err error) {
		switch {
		case k.opened:
			c.respond(openwire.Header{}, err)
		case err != nil:
			k.drop()
			c.respond(m.Header, err)
		default:
			k.opened = true
			c.respond(m.Header, nil)
		}
		if !k.closed {
			c.creditDirty[k] = true
		}
	})
	return errLater
}

// continueBrowse needs no pull, since looking takes nothing from anybody.
func (k *consumer) continueBrowse() {
	c := k.conn
	for k.unseen < max(k.credit.Prefetch, 1) {
		seen := k.browser.Next()
		if seen == nil {
			break
		}
		if _, err := k.dispatch(seen); err != nil {
			c.respond(openwire.Header{}, fmt.Errorf("a message is left out of the browse: %w", err))
		}
	}
	if k.browser.Finish() {
		c.write(&openwire.MessageDispatch{Consumer: k.id, Destination: k.from})
	}
}
