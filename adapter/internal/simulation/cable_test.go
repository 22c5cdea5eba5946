package simulation

import (
	"errors"
	"time"

	"github.com/postbag/postbag/adapter/internal/assembly"
	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/internal/message"
)

var errCut = errors.New("the transport was cut")

// cable keeps two machines linked.
type cable struct {
	world *world
	x, y  *machine
	// ends is nil while there is no link.
	ends []*cableEnd
	// fullReadings is how many of the next readings of the backlog find it full.
	fullReadings int
}

// cableEnd is one broker's transport to the other.
type cableEnd struct {
	cable            *cable
	instance         *instance
	link             *peers.Link
	other            *cableEnd
	batches, reports pipe
	backlog          int
}

func connectMachines(x, y *machine) *cable {
	c := &cable{world: x.world, x: x, y: y}
	c.dial()
	return c
}

func (c *cable) dial() {
	c.world.after(c.world.upTo(40*time.Millisecond), func() {
		if c.x.running == nil || c.y.running == nil {
			c.dial()
			return
		}
		near, far := c.newEnd(c.x.running), c.newEnd(c.y.running)
		near.other, far.other = far, near
		c.ends = []*cableEnd{near, far}
		for _, end := range c.ends {
			end.instance.onCrash = append(end.instance.onCrash, end.cut)
			end.instance.step(func(s *core.Step) {
				end.link = end.instance.rules.Peers.LinkUp(s, end.other.instance.machine.name, end)
			})
		}
	})
}

func (c *cable) newEnd(i *instance) *cableEnd {
	return &cableEnd{cable: c, instance: i, batches: pipe{world: c.world}, reports: pipe{world: c.world}}
}

// cut loses what is on its way. Each end notices in its own time, perhaps after the next link is up.
func (c *cable) cut() {
	if c.ends == nil {
		return
	}
	for _, end := range c.ends {
		end.batches.cut, end.reports.cut = true, true
		c.world.after(c.world.upTo(30*time.Millisecond), func() {
			end.instance.step(func(s *core.Step) { end.instance.rules.Peers.LinkDown(s, end.link, errCut) })
		})
	}
	c.ends = nil
	c.dial()
}

func (e *cableEnd) cut() {
	if !e.batches.cut {
		e.cable.cut()
	}
}

// Backlog is sometimes full for one reading, since a real one changes during a step.
func (e *cableEnd) Backlog() int {
	c := e.cable
	c.fullReadings--
	if c.fullReadings >= 0 || (c.world.faulty && c.world.oneIn(20)) {
		return peers.MaxBacklog
	}
	return e.backlog
}

func (*cableEnd) EnvelopeVersion() uint8 { return message.EnvelopeVersion }

func (e *cableEnd) SendReport(packet []byte) { e.carry(&e.reports, packet, assembly.DecodeReport) }

func (e *cableEnd) SendBatch(packet []byte) {
	e.backlog += len(packet)
	e.carry(&e.batches, packet, assembly.DecodeBatch)
	e.batches.send(func() {
		e.backlog -= len(packet)
		e.instance.step(func(s *core.Step) { e.instance.rules.LinkDrained(s, e.link) })
	})
}

// carry may lose, repeat or delay a transfer's packet. The network's rely on their link's order, and are lost only with it.
func (e *cableEnd) carry(lane *pipe, packet []byte, decode func([]byte) (assembly.Packet, error)) {
	w := e.cable.world
	if w.trace != nil {
		w.tracef("%s sends %s %q", e.instance.machine.name, e.other.instance.machine.name, packet)
	}
	deliver := func() { e.other.receive(packet, decode) }
	if !w.faulty || network.Is(packet) || !w.oneIn(5) {
		lane.send(deliver)
		return
	}
	for range w.random.IntN(3) {
		w.after(w.upTo(100*time.Millisecond), func() { lane.send(deliver) })
	}
}

func (e *cableEnd) receive(packet []byte, decode func([]byte) (assembly.Packet, error)) {
	decoded, err := decode(packet)
	if err != nil {
		panic(err)
	}
	skew := e.instance.machine.wall() - e.other.instance.machine.wall()
	e.instance.step(func(s *core.Step) { err = e.instance.rules.Receive(s, e.link, decoded, skew) })
	if err != nil {
		e.cut()
	}
}
