package core

import (
	"cmp"
	"errors"
	"reflect"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/keys"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// Conn is one transport of a client's connection. Consumers and deliveries end
// with it. The outcomes of requests belong to the connection, and outlive it.
type Conn struct {
	core   *Core
	client Client
	user   string
	// rights is nil until the Hello, and if this node does not know the user. A reload replaces it.
	rights *access.Rights
	// connection is nil until the Hello.
	connection *connection
	clientID   string
	// since is unique, and label is its name in advisories.
	since int64
	label string
	// These are for operators.
	origin                 Origin
	program                string
	sent, acknowledgements meter
	// envelopeVersion is the latest that the client reads.
	envelopeVersion uint8
	consumers       map[uint64]*Consumer
	// cancels are those of open transactions, by their numbers. searching counts all that have no answer yet.
	cancels   map[uint64]*cancel
	searching int
	// branches are its parts in open XA branches, oldest first.
	branches ordered.List[*member]
	// commits counts them, so that a delivery can say which one has listed it.
	commits uint64
	// lastOutput is where in the step's outputs this client's last were.
	lastOutput int
	// vouched says that its front end checks whose a temporary destination's name is.
	vouched bool
	closed  bool
	// lookups are its browses and listings, of which only the first is under way.
	lookups []lookup
	stall   stall

	// OnClose, if set, runs in the step in which the transport ends.
	OnClose func()
}

// Attach returns the broker's end of a new transport, whose front end has checked the user's password. It needs no step.
func (c *Core) Attach(client Client, user string) *Conn {
	return &Conn{core: c, client: client, user: user, consumers: map[uint64]*Consumer{}, cancels: map[uint64]*cancel{}}
}

// Request is a request with the work done on it that needs no step.
type Request struct {
	request  wire.Request
	err      error
	messages []Message
	selector *Selector
	command  *commandEntry
	// signed says that Sign has seen it.
	signed bool
	// branch is set for its commit in one phase, or if prepares is, for its prepare. A failure rolls it back.
	branch   *branch
	prepares bool
	// about is what the audit line adds to the command's own words.
	about []any
}

// DecodeRequest reads and checks a request.
func DecodeRequest(packet []byte) Request {
	decoded, err := wire.DecodeRequest(packet)
	if err != nil {
		return Request{request: decoded, err: err}
	}
	if commit, isCommit := decoded.Command.(*wire.Commit); isCommit && len(packet) < largePacket {
		unshareSends(commit)
		return NewRequest(decoded)
	}
	r := NewRequest(decoded)
	for i := range r.messages {
		r.messages[i].borrowed = len(*r.messages[i].Data) < len(packet)/2
	}
	return r
}

// NewRequest checks a request that a front end has made itself.
func NewRequest(request wire.Request) Request {
	r := Request{request: request}
	switch command := request.Command.(type) {
	case *wire.Commit:
		r.messages, r.err = decodeSends(command)
	case *wire.Branch:
		messages, err := decodeSends(&wire.Commit{Sends: command.Sends})
		if err != nil {
			command.Failure = err.Error()
		}
		r.messages = messages
	case *wire.OpenConsumer:
		r.selector, r.err = CompileSelector(command.Selector)
	case *wire.Browse:
		r.selector, r.err = checkSelection(command.Selection())
	case *wire.ChangeMessages:
		r.selector, r.err = checkSelection(&command.Selection)
	case *wire.CountDead:
		r.selector, r.err = checkSelection(&command.Selection)
	case *wire.CreateSubscription:
		r.selector, r.err = CompileSelector(command.Selector)
	case *wire.UpdateSubscription:
		r.selector, r.err = CompileSelector(*cmp.Or(command.Selector, new(string)))
	}
	return r
}

// Sends reports whether the request has messages.
func (r *Request) Sends() bool { return len(r.messages) > 0 }

// Sign gives a request's messages their sender's name, and takes their idempotency keys out. It needs no step, and Handle does it otherwise.
func (c *Conn) Sign(r *Request) {
	if r.signed {
		return
	}
	r.signed = true
	var user string
	if c.core.options.Users.Required() {
		user = c.user
	}
	for i := range r.messages {
		m := &r.messages[i]
		e := m.Envelope
		if e.IdempotencyKey != "" {
			m.key = keys.Of(user, e.Destination, e.IdempotencyKey)
		}
		if e.IdempotencyKey != "" || e.Sender != user {
			e.IdempotencyKey, e.Sender = "", user
			m.encodeAgain()
		}
	}
}

// ErrLater is a handler's error for a request that it answers itself, with Reply.
var ErrLater = errors.New("answered later")

// Handle carries out a request.
func (c *Conn) Handle(s *Step, r Request) {
	c.Sign(&r)
	_, isHello := r.request.Command.(*wire.Hello)
	r.command = c.core.commands[reflect.TypeOf(r.request.Command)]
	if c.connection == nil {
		c.rights = c.core.options.Users.Rights(c.user)
	}
	switch {
	case c.closed:
	case r.err != nil:
		c.Reply(s, r, nil, r.err)
	case isHello != (c.connection == nil):
		c.drop(s, fault.New(fault.IllegalState, "a link starts with one Hello"), true)
	case !isHello && c.connection.applied.Has(r.request.ID):
		c.dropReplay(s, r)
		c.Reply(s, r, c.keptResult(r), nil)
	default:
		result, err := c.perform(s, r)
		if !errors.Is(err, ErrLater) {
			c.Reply(s, r, result, err)
		}
	}
}

func (c *Conn) perform(s *Step, r Request) ([]byte, error) {
	switch {
	case c.rights == nil:
		return nil, fault.New(fault.Security, "the master does not know the user")
	case r.command == nil:
		return nil, fault.New(fault.InvalidArgument, "the broker does not handle %T", r.request.Command)
	}
	if err := c.authorize(r); err != nil {
		return nil, err
	}
	return r.command.handle(c, s, r)
}

// Reply answers a request once the step is stored.
func (c *Conn) Reply(s *Step, r Request, result []byte, err error) {
	if err != nil {
		c.Audit(s, r, err)
	}
	if err != nil && r.branch != nil {
		err = r.branch.refused(s, err)
	}
	switch id := r.request.ID; {
	case c.closed:
	case id == 0 && err != nil:
		c.drop(s, err, true) // there is no other way to say so
	case err != nil:
		c.emit(s, &wire.Reply{ID: id, Err: fault.Flatten(err), Result: c.core.describeShortage(err)})
	case id != 0:
		c.emit(s, &wire.Reply{ID: id, Result: result})
	}
}

// Lost says that the transport has ended without a goodbye.
func (c *Conn) Lost(s *Step) { c.detach(s, true) }

// drop ends the transport from the broker's side.
func (c *Conn) drop(s *Step, cause error, crashed bool) {
	c.detach(s, crashed)
	s.WhenStored(func() { c.client.Drop(cause) })
}

// detach takes back everything that the transport holds. After a crash, messages
// that may have caused it are charged.
func (c *Conn) detach(s *Step, crashed bool) {
	if c.closed {
		return
	}
	c.closed = true
	if c.OnClose != nil {
		c.OnClose()
	}
	c.loseBranches(s)
	for _, consumer := range ordered.Values(c.consumers) {
		for _, a := range consumer.attachments.Values() {
			if !c.connection.neverResumes {
				a.queue.consumers.awaitedUntil = s.After(wire.ReconnectGrace)
			}
		}
		consumer.close(s)
		for _, d := range consumer.deliveries.Values() {
			d.lose(s, crashed)
		}
	}
	for _, k := range ordered.Values(c.cancels) {
		k.rollBack(s)
	}
	c.lookups = nil
	if c.connection != nil {
		c.core.parking.leave(s, c)
		c.core.clients.leave(s, c)
		c.core.advisories.note(aboutConnection(c))
	}
}
