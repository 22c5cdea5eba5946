package openwire

// Command is a structure that a frame may hold, once both ends have agreed.
type Command interface {
	Structure
	Head() *Header
}

// Header starts every command. A client's IDs rise, and a replay keeps them.
type Header struct {
	ID            int32
	WantsResponse bool
}

// Head implements Command.
func (h *Header) Head() *Header { return h }

func (h *Header) code(c *coder) {
	number(c, &h.ID)
	c.flag(&h.WantsResponse)
}

// KeepAlive breaks a silence.
type KeepAlive struct{ Header }

func (*KeepAlive) kind() Type { return typeKeepAlive }

// Shutdown says that the socket is about to close.
type Shutdown struct{ Header }

func (*Shutdown) kind() Type { return typeShutdown }

// Response answers the command with the ID To.
type Response struct {
	Header
	To      int32
	Failure *Exception
}

func (r *Response) kind() Type {
	if r.Failure != nil {
		return typeFailure
	}
	return typeResponse
}

func (r *Response) code(c *coder) {
	r.Header.code(c)
	number(c, &r.To)
	if r.Failure != nil {
		r.Failure.code(c)
	}
}

// ConnectionError is the failure of a command that wanted no response.
type ConnectionError struct {
	Header
	Failure Exception
}

func (*ConnectionError) kind() Type { return typeConnectionError }

func (e *ConnectionError) code(c *coder) {
	e.Header.code(c)
	e.Failure.code(c)
	c.skipStructures(1)
}

// BrokerInfo introduces a broker.
type BrokerInfo struct {
	Header
	Broker BrokerID
	Name   string
}

func (*BrokerInfo) kind() Type { return typeBrokerInfo }

func (b *BrokerInfo) code(c *coder) {
	b.Header.code(c)
	nested(c, &b.Broker)
	c.text(new(string)) // URL
	c.skipArray()       // peers
	c.text(&b.Name)
	c.pad(5 + 8)        // roles, and the connection's number
	c.text(new(string)) // where blobs go
	c.text(new(string)) // a network's properties
}

// ConnectionControl is advice about a cluster, which Postbag neither gives nor takes.
type ConnectionControl struct{ Header }

func (*ConnectionControl) kind() Type { return typeConnectionControl }

func (k *ConnectionControl) code(c *coder) {
	k.Header.code(c)
	c.pad(5)
	c.text(new(string))
	c.text(new(string))
	c.pad(1)
	c.bytes(new([]byte))
}

// ConnectionInfo logs in.
type ConnectionInfo struct {
	Header
	Connection               ConnectionID
	ClientID, Password, User string
	// Failover says that the client replays commands on a new socket, and Reconnected that this is one.
	Failover, Reconnected bool
}

func (*ConnectionInfo) kind() Type { return typeConnectionInfo }

func (i *ConnectionInfo) code(c *coder) {
	i.Header.code(c)
	nested(c, &i.Connection)
	c.text(&i.ClientID)
	c.text(&i.Password)
	c.text(&i.User)
	c.skipArray() // brokers on the way
	c.pad(3)      // roles
	c.flag(&i.Failover)
	c.flag(&i.Reconnected)
	c.text(new(string)) // the client's address
}

// SessionInfo opens a session.
type SessionInfo struct {
	Header
	Session SessionID
}

func (*SessionInfo) kind() Type { return typeSessionInfo }

func (i *SessionInfo) code(c *coder) {
	i.Header.code(c)
	nested(c, &i.Session)
}

// ProducerInfo opens a producer. One with a Window waits for ProducerAcks.
type ProducerInfo struct {
	Header
	Producer    ProducerID
	Destination Destination
	Window      int32
}

func (*ProducerInfo) kind() Type { return typeProducerInfo }

func (i *ProducerInfo) code(c *coder) {
	i.Header.code(c)
	nested(c, &i.Producer)
	nested(c, &i.Destination)
	c.skipArray() // brokers on the way
	c.pad(1)      // asynchronous dispatch
	number(c, &i.Window)
}

// ProducerAck frees a part of a producer's window.
type ProducerAck struct {
	Header
	Producer ProducerID
	Size     int32
}

func (*ProducerAck) kind() Type { return typeProducerAck }

func (a *ProducerAck) code(c *coder) {
	a.Header.code(c)
	nested(c, &a.Producer)
	number(c, &a.Size)
}

// RemoveInfo closes the connection, session, consumer or producer whose ID is Object.
type RemoveInfo struct {
	Header
	Object Structure
	// LastSeen is the BrokerSequence of the last message that the application was given.
	LastSeen int64
}

func (*RemoveInfo) kind() Type { return typeRemoveInfo }

func (i *RemoveInfo) code(c *coder) {
	i.Header.code(c)
	c.structure(&i.Object)
	number(c, &i.LastSeen)
}

// DestinationInfo creates or removes a destination. In an advisory it says that this has happened.
type DestinationInfo struct {
	Header
	Destination Destination
	Remove      bool
}

func (*DestinationInfo) kind() Type { return typeDestinationInfo }

func (i *DestinationInfo) code(c *coder) {
	i.Header.code(c)
	c.skipStructures(1) // the connection
	nested(c, &i.Destination)
	c.flag(&i.Remove)
	c.pad(8)      // a timeout
	c.skipArray() // brokers on the way
}
