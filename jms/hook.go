package jms

import (
	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// internals is what Postbag's other packages may use, through package hook.
type internals struct{}

// grant gives the field that Session embeds an unexported name.
type grant = hook.Grant[internals]

// The field is read only through package hook, where the linter does not see it.
var _ = hook.Open(Session{}.grant)

// InProcess returns a factory whose sessions open no socket.
func (internals) InProcess(dial client.Dial) *ConnectionFactory {
	return &ConnectionFactory{inProcess: dial}
}

// ListOutboxes has the relays that use f, or a copy of it, list their outboxes.
func (internals) ListOutboxes(f *ConnectionFactory, in *hook.Outboxes) { f.outboxes = in }

// Outboxes returns what ListOutboxes was given, or nil.
func (internals) Outboxes(f *ConnectionFactory) *hook.Outboxes { return f.outboxes }

// Through returns a factory whose sessions use the NATS connections that connect makes.
func (internals) Through(connect client.Connect) *ConnectionFactory {
	return &ConnectionFactory{through: connect}
}

func (internals) Destination(at message.Destination) Destination { return destinationAt(at) }

func (internals) Options(f *ConnectionFactory) client.Options { return f.options() }
func (internals) Session(s *Session) *client.Session          { return s.core }
func (internals) Consumer(c *Consumer) *client.Consumer       { return c.core }
func (internals) Message(s client.Stored) *Message            { return received(s) }
func (internals) Stored(m *Message) client.Stored             { return m.origin }
func (internals) SessionOf(p *Producer) *client.Session       { return p.session }

// Producer returns a producer that works until the permit is revoked.
func (internals) Producer(s *Session, permit *client.Permit) *Producer {
	p := s.CreateProducer()
	p.permit = permit
	return p
}

// ProducerOn is the reverse of SessionOf.
func (internals) ProducerOn(core *client.Session) *Producer {
	return (&Session{core: core}).CreateProducer()
}

// KeepBacklog sets the field of that name in wire.OpenConsumer.
func (internals) KeepBacklog() ConsumerOption {
	return ConsumerOption{apply: func(spec *wire.OpenConsumer) { spec.KeepBacklog = true }}
}
