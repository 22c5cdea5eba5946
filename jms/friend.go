package jms

import (
	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/friend"
	"github.com/postbag/postbag/internal/wire"
)

func init() {
	friend.Granted = friend.Access[ConnectionFactory, Session, Consumer, Producer, Message, ConsumerOption]{
		InProcess: func(dial client.Dial) *ConnectionFactory { return &ConnectionFactory{inProcess: dial} },
		Through:   func(connect client.Connect) *ConnectionFactory { return &ConnectionFactory{through: connect} },
		Dial:      func(f *ConnectionFactory) client.Dial { return f.inProcess },
		Session:   func(s *Session) *client.Session { return s.core },
		Consumer:  func(c *Consumer) *client.Consumer { return c.core },
		Producer: func(s *Session, permit *client.Permit) *Producer {
			p := s.CreateProducer()
			p.permit = permit
			return p
		},
		Message:     received,
		Stored:      func(m *Message) client.Stored { return m.origin },
		ProducerOn:  func(core *client.Session) *Producer { return (&Session{core}).CreateProducer() },
		SessionOf:   func(p *Producer) *client.Session { return p.session },
		KeepBacklog: ConsumerOption{func(spec *wire.OpenConsumer) { spec.KeepBacklog = true }},
	}
}
