package openwire

import (
	"sync"
	"time"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
)

const (
	// A topic's envelope of at least minShared bytes is converted once, for all who get it within shareFor.
	minShared = 256 << 10
	shareFor  = time.Second
	// maxShared bounds the envelopes whose conversions are kept.
	maxShared = 64 << 20
)

// recent can serve all brokers of a process, since it knows an envelope by its address.
var recent = conversions{byEnvelope: map[*byte]conversion{}}

type conversion func() (*openwire.Message, error)

// conversions keeps a text or a map, which Java encodes in its own way, from being copied for each subscriber.
type conversions struct {
	mu         sync.Mutex
	byEnvelope map[*byte]conversion
	bytes      int
}

// convert returns a message whose headers the caller may change, but not its content.
func convert(envelope []byte, fromTopic bool) (*openwire.Message, error) {
	if !fromTopic || len(envelope) < minShared {
		return decodeAndConvert(envelope)
	}
	m, err := recent.of(envelope)()
	if err != nil {
		return nil, err
	}
	return new(*m), nil
}

func decodeAndConvert(envelope []byte) (*openwire.Message, error) {
	e, err := message.Decode(envelope)
	if err != nil {
		return nil, err
	}
	return openwire.FromEnvelope(e)
}

func (c *conversions) of(envelope []byte) conversion {
	c.mu.Lock()
	defer c.mu.Unlock()
	address := &envelope[0]
	if known := c.byEnvelope[address]; known != nil {
		return known
	}
	once := sync.OnceValues(func() (*openwire.Message, error) { return decodeAndConvert(envelope) })
	if c.bytes+len(envelope) > maxShared {
		return once
	}
	c.byEnvelope[address] = once
	c.bytes += len(envelope)
	time.AfterFunc(shareFor, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.byEnvelope, address)
		c.bytes -= len(envelope)
	})
	return once
}
