package stomp

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"strings"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxReceipt bounds what each request keeps of its frame.
const maxReceipt = 1 << 10

// Listen serves STOMP clients until the result is closed.
func Listen(o frontend.Options) (*frontend.Server, error) {
	return frontend.Listen(o, frontend.Protocol{
		Name: "STOMP", ClosedMessage: "a STOMP connection was closed", Lingers: true, PausesReading: true,
		Serve: func(client *frontend.Conn) error { return frontend.Run(client, newConn(client, nil)) },
	})
}

// ListenWebSocket is Listen for STOMP over WebSocket, at any path.
func ListenWebSocket(o frontend.Options, origins Origins) (*frontend.Server, error) {
	return frontend.Listen(o, frontend.Protocol{
		Name: "STOMP over WebSocket", ClosedMessage: "a STOMP connection over WebSocket was closed", Lingers: true, PausesReading: true,
		Serve: func(client *frontend.Conn) error {
			socket, err := upgrade(client, origins)
			if err != nil {
				return err
			}
			return frontend.Run(client, newConn(client, socket))
		},
	})
}

// conn is one client's state in the protocol. Only the connection's goroutine touches it, but for what says otherwise.
type conn struct {
	client *frontend.Conn
	// webSocket is nil for a plain socket.
	webSocket *webSocket
	// parser, hasRead and readEnded belong to the reading goroutine.
	parser             *parser
	hasRead, readEnded bool

	version        version
	user, clientID string
	// name is random. It is part of the IDs of its messages and of its deliveries, so that those of another connection mean nothing here.
	name        string
	lastMessage uint64
	temporaries temporaries

	subscriptions map[string]*subscription
	numbered      map[uint64]*subscription
	lastConsumer  uint64
	// held has the deliveries of all subscriptions, oldest first. One that is in a transaction stays until the commit.
	held ordered.List[*delivery]
	// hasReceived says that its sends may be replies.
	hasReceived bool
	// creditDirty holds the subscriptions whose credit may have changed.
	creditDirty  map[*subscription]bool
	transactions map[string]*transaction
	// committing holds the transactions whose commit has no answer yet, by its request.
	committing map[uint64]*transaction

	// ending says that no further frame is carried out, and saidWhy that the client has had its ERROR or its last RECEIPT.
	ending, saidWhy bool
	inputEnded      bool
	// acknowledging counts the messages of ack:auto that are to be written once their acknowledgement is stored.
	acknowledging int
	// waiting holds the requests that wait for room, and afterWaiting is what follows the last of them.
	waiting      map[uint64]bool
	afterWaiting func()
}

func newConn(client *frontend.Conn, socket *webSocket) *conn {
	return &conn{
		client: client, webSocket: socket, name: strings.ToLower(rand.Text()[:16]),
		temporaries:   temporaries{byLocalName: map[string]message.Destination{}, localNames: map[message.Destination]string{}},
		subscriptions: map[string]*subscription{}, numbered: map[uint64]*subscription{}, creditDirty: map[*subscription]bool{},
		transactions: map[string]*transaction{}, committing: map[uint64]*transaction{}, waiting: map[uint64]bool{},
	}
}

// Read passes the end of the input, or a malformed frame, on as a last frame. So what came before it is still answered.
func (c *conn) Read(r *frontend.Reader) (_ *frame, isLogin bool, _ error) {
	if c.readEnded {
		return nil, false, r.DiscardRest()
	}
	if c.parser == nil {
		c.parser = &parser{in: r.Reader, limits: r}
		if c.webSocket != nil {
			c.parser.in = bufio.NewReader(c.webSocket.readFrom(r))
		}
	}
	isFirst := !c.hasRead
	c.hasRead = true
	f := c.parser.next()
	c.readEnded = errors.Is(f.err, errMalformed) || errors.Is(f.err, fault.Full) || (errors.Is(f.err, io.EOF) && !isFirst)
	switch {
	case f.err == nil || c.readEnded:
		return &f, isFirst && f.err == nil, nil
	case isFirst:
		return nil, false, frontend.BeforeGreeting(f.err)
	}
	return nil, false, f.err
}

// Handle carries out one frame.
func (c *conn) Handle(f *frame) {
	switch {
	case errors.Is(f.err, io.EOF):
		c.endOfInput()
	case c.ending:
	case f.err != nil:
		c.refuse(f, f.err)
	default:
		if err := c.perform(f); err != nil {
			c.refuse(f, err)
		}
	}
}

func (c *conn) perform(f *frame) error {
	switch {
	case f.isConnect():
		return c.connect(f)
	case !c.client.LoggedIn():
		return fault.New(fault.IllegalState, "%s came before CONNECT", f.command)
	case len(f.headers["receipt"]) > maxReceipt:
		return fault.New(fault.LimitExceeded, "the header receipt has at most %d bytes", maxReceipt)
	}
	switch f.command {
	case "SEND":
		return c.send(f)
	case "ACK", "NACK":
		return c.acknowledge(f)
	case "SUBSCRIBE":
		return c.subscribe(f)
	case "UNSUBSCRIBE":
		return c.unsubscribe(f)
	case "BEGIN":
		return c.begin(f)
	case "COMMIT":
		return c.commit(f)
	case "ABORT":
		return c.abort(f)
	}
	c.disconnect(f)
	return nil
}

func wantsReceipt(f *frame) bool {
	_, wanted := f.headers["receipt"]
	return wanted
}

// request gives the frame its receipt once the command's effects are stored, or ends the connection if that is refused.
func (c *conn) request(f *frame, command wire.Command, bytes int, then func()) (id uint64) {
	f.keepOnlyReceipt()
	r := c.client.NewRequest(command)
	c.client.Request(r, bytes, func(_ []byte, err error) {
		delete(c.waiting, r.ID)
		if err != nil {
			c.endWithError(f, err)
			return
		}
		if !c.saidWhy {
			c.writeReceipt(f)
		}
		if then != nil {
			then()
		}
		if next := c.afterWaiting; next != nil && len(c.waiting) == 0 {
			c.afterWaiting = nil
			next()
		}
	})
	return r.ID
}

// receiptWhenStored is for a frame that asks nothing of the broker. Its receipt must not overtake those before it.
func (c *conn) receiptWhenStored(f *frame) {
	if wantsReceipt(f) {
		c.request(f, &wire.Ping{}, 0, nil)
	}
}

// HandleEvent passes a delivery or a warning on to the client.
func (c *conn) HandleEvent(event wire.Event) {
	switch e := event.(type) {
	case *wire.Delivery:
		if sub := c.numbered[e.Consumer]; sub != nil && !c.ending {
			sub.deliver(e)
		}
	case *wire.Waiting:
		c.waiting[e.ID] = true
		if tx := c.committing[e.ID]; tx != nil {
			tx.setBlocked(true)
		}
	case *wire.Warning:
		if e.Closed != 0 { // STOMP has no warning that leaves the connection open
			c.endWithError(new(frame), &e.Err)
		}
	}
}
