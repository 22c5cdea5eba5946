package simulation

import (
	"errors"
	"math"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// consumer prefetches, answers recalls, and gives its application one message at a time.
type consumer struct {
	client *client
	spec   wire.OpenConsumer
	window uint64
	// handle calls done when the message is settled, or can no longer be.
	handle func(d *delivery, done func())
	busy   bool
	closed bool

	// These end with the transport.
	opened   bool
	buffer   []*delivery
	received uint64
	releases int
}

// delivery is a message in the application's hands.
type delivery struct {
	event    *wire.Delivery
	envelope *message.Envelope
	consumer *consumer
	socket   *socket
}

func (c *client) consume(spec wire.OpenConsumer, window uint64, handle func(*delivery, func())) *consumer {
	k := &consumer{client: c, spec: spec, window: window, handle: handle}
	c.consumers = append(c.consumers, k)
	if c.isConnected() {
		k.open()
	}
	return k
}

func (k *consumer) open() {
	if k.closed {
		return
	}
	k.client.lastConsumer++
	k.spec.Consumer = k.client.lastConsumer
	k.client.askNow(new(k.spec), func(_ []byte, err error) {
		if err != nil && !errors.Is(err, errCut) {
			k.client.world.ledger.Complain("a consumer of %s was refused: %v", k.spec.Destination, err)
		}
		k.opened = err == nil
		if k.closed {
			k.release()
		}
		k.next()
	})
}

func (k *consumer) detach() {
	k.opened, k.buffer = false, nil
	k.received, k.releases = 0, 0
}

func (k *consumer) close() {
	k.closed = true
	k.release()
}

func (k *consumer) receive(e wire.Event) {
	switch e := e.(type) {
	case *wire.Recall:
		if e.Consumer == k.spec.Consumer {
			k.release()
		}
	case *wire.Delivery:
		if e.Consumer != k.spec.Consumer {
			return
		}
		k.received = e.Number
		if k.releases > 0 {
			return // the broker takes it back with the rest
		}
		envelope, err := message.Decode(e.Envelope)
		if err != nil {
			panic(err)
		}
		k.buffer = append(k.buffer, &delivery{e, envelope, k, k.client.socket})
		k.next()
	}
}

// release gives back the buffer, and whatever is on its way.
func (k *consumer) release() {
	if !k.opened {
		return
	}
	release := &wire.Release{Consumer: k.spec.Consumer, Received: k.received, Close: k.closed}
	for _, d := range k.buffer {
		release.Numbers = append(release.Numbers, d.event.Number)
	}
	k.buffer = nil
	k.releases++
	k.client.askNow(release, func(_ []byte, err error) {
		if err == nil {
			k.releases--
			k.next()
		}
	})
}

// next hands a message over if the application is free, and renews the credit.
func (k *consumer) next() {
	if !k.opened || k.releases > 0 || k.closed || k.client.dead {
		return
	}
	if !k.busy && len(k.buffer) > 0 {
		d := k.buffer[0]
		k.buffer = k.buffer[1:]
		k.busy = true
		k.handOver(d)
	}
	if k.releases > 0 {
		return
	}
	taken := k.received - uint64(len(k.buffer))
	flow := &wire.Flow{Consumer: k.spec.Consumer, UpTo: taken + k.window, UpToBytes: math.MaxUint64, Taken: taken, Waiting: !k.busy}
	if !k.busy {
		flow.UpTo++
	}
	k.client.tell(flow)
}

func (k *consumer) handOver(d *delivery) {
	done := func() {
		k.busy = false
		k.next()
	}
	if !d.event.MaybeDelivered {
		k.handle(d, done)
		return
	}
	k.client.askNow(&wire.Claim{DeliveryID: d.event.DeliveryID}, func(_ []byte, err error) {
		if err != nil {
			done()
			return
		}
		k.handle(d, done)
	})
}

// commit acknowledges the message, together with sends. With the transport gone, the broker refuses it.
func (d *delivery) commit(sends [][]byte, done func(result []byte, err error)) {
	d.consumer.client.ask(&wire.Commit{Acks: []wire.DeliveryID{d.event.DeliveryID}, Sends: sends}, done)
}

// fail returns the message. The prefetch goes first, so that its group cannot overtake it.
func (d *delivery) fail(verdict wire.Fail) {
	if c := d.consumer.client; c.socket == d.socket {
		d.consumer.release()
		verdict.Deliveries = []wire.DeliveryID{d.event.DeliveryID}
		c.tell(&verdict)
	}
}
