package integration

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/jms"
)

// largeBody leaves more than 16 MiB waiting when the sockets' buffers are full.
const largeBody = 28 << 20

func (r *rig) sendLarge() {
	r.post(r.producer().WithDeliveryMode(jms.NonPersistent), orders, jms.NewBytesMessage(make([]byte, largeBody)))
}

// agreedSilence leaves a busy machine time to start sending. The broker waits a third longer.
const agreedSilence = 3 * time.Second

// consumeLarge returns once a large message is on its way to a Java client, which has read none of it.
func (r *rig) consumeLarge() *frames {
	r.sendLarge()
	f := r.dialFrames("stalled").greet(agreedSilence).logIn()
	id := openwire.ConsumerID{SessionID: openwire.SessionID{Connection: f.name, Session: 1}, Consumer: 1}
	f.write(&openwire.ConsumerInfo{Consumer: id, Destination: wireOrders, Prefetch: 1})
	eventually(r, "the message is in flight", func() bool { return r.info(orders).InFlight == 1 })
	return f
}

func TestB5_AJavaClientThatTakesNothingIsDropped(t *testing.T) {
	t.Parallel()
	for name, beats := range map[string]bool{"frozen": false, "sending keep-alives": true} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
			f := r.consumeLarge()
			beat := must(openwire.Append(nil, &openwire.KeepAlive{}, openwire.MaxFrame))(t)
			eventually(t, "the message is back", func() bool {
				if beats {
					_, _ = f.Write(beat) // it fails once the client is dropped
				}
				return r.info(orders).InFlight == 0
			})
			_, consumer := r.consumer(jms.AutoAcknowledge, orders)
			equal(t, "redelivered", r.receive(consumer).Redelivered(), true)
			r.awaitLog("an OpenWire connection was closed")
		})
	}
}

// trickle reads at the pace of a slow line until a time.
type trickle struct {
	net.Conn
	until time.Time
}

func (s trickle) Read(buf []byte) (int, error) {
	if time.Now().After(s.until) {
		return s.Conn.Read(buf)
	}
	time.Sleep(50 * time.Millisecond)
	return io.LimitReader(s.Conn, 32<<10).Read(buf)
}

func TestB5_AJavaClientOnASlowLineIsAlive(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
	f := r.consumeLarge()
	f.Conn = trickle{f.Conn, time.Now().Add(agreedSilence * 5 / 3)}
	for len(f.deliveries) == 0 {
		f.read()
	}
	equal(t, "the body", len(f.deliveries[0].Content), largeBody)
	equal(t, "a send after it", f.call(f.order("a")), "")
}

func TestB5_AGoClientThatTakesNothingIsDropped(t *testing.T) {
	t.Parallel()
	for name, frozen := range map[string]bool{"frozen": true, "sending heartbeats": false} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, overTCP, adapter.Config{})
			_, stalled := r.consumer(jms.AutoAcknowledge, orders)
			r.listen(stalled, func(context.Context, *jms.Message) error { return nil })
			r.send(orders, "shows that it is listening")
			r.awaitDepth(orders, 0)
			r.proxy.SetTarget("") // or it would come back, and be given the message again
			defer r.proxy.SetTarget(strings.TrimPrefix(r.url, "nats://"))
			r.proxy.LoseAnswers()
			r.sendLarge()
			eventually(t, "the message is in flight", func() bool { return r.info(orders).InFlight == 1 })
			if frozen {
				r.proxy.LoseRequests()
			}
			eventually(t, "the message is back", func() bool { return r.info(orders).InFlight == 0 })
		})
	}
}
