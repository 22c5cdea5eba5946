package channel

import (
	"fmt"
	"log/slog"
	"maps"
	"strings"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

var errNoSuchTransfer = fault.New(fault.InvalidDestination, "no peer and no transfer queue has that name")

func (t *Channels) registerCommands() {
	core.Register(t.core, core.Command[*wire.TransferStatus]{
		Authorize: func(c *core.Conn, _ core.Request, _ *wire.TransferStatus) error { return c.AuthorizeMonitor() },
		Handle:    t.status,
	})
	core.Register(t.core, core.Command[*wire.StopTransfer]{
		Audit: func(stop *wire.StopTransfer) (string, []any) {
			return "transfer " + core.StopOrStart(stop.Stopped), []any{"name", core.Cut(stop.Name), "send", stop.Send, "receive", stop.Receive}
		},
		Handle: core.NoResult(t.stop),
	})
	core.Register(t.core, core.Command[*wire.SkipTransfer]{
		Audit: func(skip *wire.SkipTransfer) (string, []any) {
			return "transfer skip", []any{"peer", core.Cut(skip.Peer), "queue", core.Cut(skip.Source), "position", skip.Position.String()}
		},
		Handle: core.NoResult(t.skip),
	})
	core.Register(t.core, core.Command[*wire.AbandonTransfer]{
		Authorize: func(c *core.Conn, _ core.Request, a *wire.AbandonTransfer) error { return c.AuthorizeAdminOf(a.Queue) },
		Audit: func(a *wire.AbandonTransfer) (string, []any) {
			return "transfer abandon", []any{"queue", core.Cut(a.Queue), "all", a.All, "messages", core.Cut(strings.Join(a.Messages, " "))}
		},
		Handle: t.abandon,
	})
}

func (t *Channels) senderOf(name string) (*sender, error) {
	q, err := t.core.Catalog.Existing(name)
	if err != nil {
		return nil, err
	}
	out, isSender := q.Kind().(*sender)
	if !isSender {
		return nil, fault.New(fault.InvalidDestination, "it is not a transfer queue")
	}
	return out, nil
}

func (t *Channels) stop(c *core.Conn, s *core.Step, r core.Request, stop *wire.StopTransfer) error {
	p := t.peers.Named(stop.Name)
	if p == nil {
		return t.stopQueue(c, s, r, stop)
	}
	stops := p.Stops
	if stop.Send {
		stops.Send = stop.Stopped
	}
	if stop.Receive {
		stops.Receive = stop.Stopped
	}
	t.peers.SetStops(s, p, stops)
	c.Applied(s, r)
	return nil
}

// stopQueue is queue stop --receive: the link is a transfer queue's one consumer.
func (t *Channels) stopQueue(c *core.Conn, s *core.Step, r core.Request, stop *wire.StopTransfer) error {
	if _, err := t.senderOf(stop.Name); err != nil {
		return errNoSuchTransfer
	}
	if !stop.Send {
		return fault.New(fault.InvalidArgument, "a transfer queue only sends: to stop or start receiving, name the peer")
	}
	return c.StopQueue(s, r, &wire.StopQueue{Name: stop.Name, Receive: true, Stopped: stop.Stopped})
}

func (t *Channels) skip(c *core.Conn, s *core.Step, r core.Request, skip *wire.SkipTransfer) error {
	p := t.peers.Named(skip.Peer)
	if p == nil {
		return fault.New(fault.InvalidDestination, "there is no peer %.255q", skip.Peer)
	}
	for _, in := range ordered.Values(t.of(p).buffers) {
		if in.def().Source != skip.Source || in.def().Gone {
			continue
		}
		if err := in.sequencer.Skip(skip.Position, skip.Through); err != nil {
			return err
		}
		s.Log(slog.LevelWarn, "an operator skipped a missing message", "in", in.queue.String(), "position", skip.Position.String())
		in.askSender(s)
		in.queue.MarkDirty(s)
		c.Applied(s, r)
		return nil
	}
	return fault.New(fault.InvalidDestination, "nothing has arrived from a transfer queue %.255q of peer %q", skip.Source, p.Name)
}

func (t *Channels) abandon(c *core.Conn, s *core.Step, r core.Request, abandon *wire.AbandonTransfer) ([]byte, error) {
	out, err := t.senderOf(abandon.Queue)
	if err != nil {
		return nil, err
	}
	chosen, err := out.choose(abandon)
	if err != nil {
		return nil, err
	}
	err = out.transmitter.Abandon(s, chosen, func(number uint64) string {
		return fmt.Sprintf("possibly delivered: it was transmitted to peer %q as %v, and an operator abandoned it", out.peer.Name, out.position(number))
	})
	if err != nil {
		return nil, err
	}
	return c.AppliedWith(s, r, wire.Result(len(chosen))), nil
}

func (out *sender) position(number uint64) wire.Position {
	return wire.Position{Group: out.transmitter.Sender.Group.Number, Number: number}
}

// choose returns the messages in doubt that an operator means, by their numbers.
func (out *sender) choose(abandon *wire.AbandonTransfer) (map[uint64]peers.InDoubt, error) {
	inDoubt := out.transmitter.Sender.Doubtful()
	if abandon.All {
		return maps.Collect(inDoubt), nil
	}
	found := map[string]bool{}
	for _, name := range abandon.Messages {
		found[name] = false
	}
	chosen := map[uint64]peers.InDoubt{}
	for number, m := range inDoubt {
		for _, name := range []string{m.Item.History.Transit.ID, out.position(number).String()} {
			if _, wanted := found[name]; wanted {
				found[name] = true
				chosen[number] = m
			}
		}
	}
	for _, name := range abandon.Messages {
		if !found[name] {
			return nil, fault.New(fault.NoMessage, "no message %.255q is in doubt", name)
		}
	}
	return chosen, nil
}
