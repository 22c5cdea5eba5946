package openwire

import (
	"io"
	"time"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// Listen serves Java clients until the result is closed.
func Listen(o frontend.Options) (*frontend.Server, error) {
	shared := &temporaries{hasUsers: o.Users.Required(), owners: map[openwire.Destination]*conn{}, byUser: map[string]*userAdvisories{}}
	return frontend.Listen(o, frontend.Protocol{
		Name:          "OpenWire",
		ClosedMessage: "an OpenWire connection was closed",
		Serve:         func(client *frontend.Conn) error { return serve(client, shared, o.Broker.Name()) },
	})
}

// conn is one client's state in the protocol. Only the connection's goroutine touches it.
type conn struct {
	client *frontend.Conn
	out    frameWriter
	// temporaries is shared by all connections.
	temporaries *temporaries

	login openwire.ConnectionInfo
	// hasLoggedOut stays set after another login.
	hasLoggedOut bool
	// provider is the client's library.
	provider string
	// transientProducer names this start of the broker, in the identities of messages that do not outlast it.
	transientProducer string
	replays           replays

	consumers map[openwire.ConsumerID]*consumer
	numbered  map[uint64]*consumer
	bySession map[int64]map[*consumer]bool
	// creditDirty holds the consumers whose credit may have changed.
	creditDirty  map[*consumer]bool
	lastConsumer uint64
	// sequence numbers the deliveries. It starts at the time, and so goes on rising after a failover.
	sequence int64
	// refused holds the messages that the client has taken for duplicates.
	refused      identities
	transactions map[openwire.TransactionID]*transaction
	// inBranches holds the messages that XA branches acknowledge, from their end until their outcome.
	inBranches map[wire.XID][]*dispatch
	// begins numbers the begins of XA branches. lastEmptyBegin is the latest whose work did not show its session.
	begins, lastEmptyBegin uint64
	gaps                   gaps
	closing                closing
	// overtaking goes by session.
	overtaking map[int64]*overtaking
	// windowed holds the producers that wait for a ProducerAck.
	windowed map[openwire.ProducerID]bool
}

func serve(client *frontend.Conn, shared *temporaries, brokerName string) error {
	var agreed openwire.WireFormatInfo
	err := client.Handshake(func(socket io.ReadWriter) (_ time.Duration, err error) {
		agreed, err = agreeOnFormat(socket)
		return agreed.Silence, err
	})
	if err != nil {
		return err
	}
	c := &conn{
		client:       client,
		out:          frameWriter{&client.Outbox, openwire.Format{Version: agreed.Version}, int(agreed.MaxFrame)},
		temporaries:  shared,
		provider:     agreed.Provider,
		sequence:     firstSequence(time.Now()),
		consumers:    map[openwire.ConsumerID]*consumer{},
		numbered:     map[uint64]*consumer{},
		bySession:    map[int64]map[*consumer]bool{},
		creditDirty:  map[*consumer]bool{},
		transactions: map[openwire.TransactionID]*transaction{},
		inBranches:   map[wire.XID][]*dispatch{},
		overtaking:   map[int64]*overtaking{},
		windowed:     map[openwire.ProducerID]bool{},
	}
	c.write(&openwire.BrokerInfo{Broker: openwire.BrokerID{Name: "ID:" + brokerName}, Name: brokerName})
	return frontend.Run(client, c)
}

// HandleEvent passes a delivery or a warning on to the client.
func (c *conn) HandleEvent(event wire.Event) {
	switch e := event.(type) {
	case *wire.Warning:
		c.respond(openwire.Header{}, &e.Err)
		if k := c.numbered[e.Closed]; k != nil {
			c.write(&openwire.ConsumerControl{Consumer: k.id, Close: true})
		}
	case *wire.Waiting:
		if c.login.Failover {
			c.replays.waiting.Insert(e.ID)
		}
	case *wire.BranchEnded:
		c.branchEnded(e)
	case *wire.Delivery:
		if k := c.numbered[e.Consumer]; k != nil {
			k.deliver(e)
		}
	}
}

// KeepAlive runs on the writing goroutine.
func (c *conn) KeepAlive() { c.out.sendUrgent(&openwire.KeepAlive{}) }

// Close frees whatever the client has not closed.
func (c *conn) Close() {
	for _, k := range c.consumers {
		k.forgetPull()
	}
	c.temporaries.leave(c)
}

// write sends what cannot be too large for the client.
func (c *conn) write(command openwire.Command) {
	if err := c.out.send(command); err != nil {
		c.client.End(err)
	}
}
