package openwire

// ConsumerInfo opens a consumer or a browser.
type ConsumerInfo struct {
	Header
	Consumer    ConsumerID
	Browser     bool
	Destination Destination
	Prefetch    int32
	Selector    string
	// Subscription is set for a durable one.
	Subscription                    string
	NoLocal, Exclusive, Retroactive bool
	Priority                        int8
}

func (*ConsumerInfo) kind() Type { return typeConsumerInfo }

func (i *ConsumerInfo) code(c *coder) {
	i.Header.code(c)
	nested(c, &i.Consumer)
	c.flag(&i.Browser)
	nested(c, &i.Destination)
	number(c, &i.Prefetch)
	c.pad(4 + 1) // a limit on pending messages, and asynchronous dispatch
	c.text(&i.Selector)
	if !c.version9 {
		c.text(new(string)) // the client ID again
	}
	c.text(&i.Subscription)
	c.flag(&i.NoLocal)
	c.flag(&i.Exclusive)
	c.flag(&i.Retroactive)
	number(c, &i.Priority)
	c.skipArray()       // brokers on the way
	c.skipStructures(1) // a bridge's filter
	c.pad(3)            // a bridge's, and two ways of acknowledging
	c.skipArray()       // consumers on the way
}

// ConsumerControl changes a consumer's prefetch, which is 0 during a failover.
type ConsumerControl struct {
	Header
	Consumer ConsumerID
	Prefetch int32
	// Close is the broker's order to close the consumer.
	Close bool
}

func (*ConsumerControl) kind() Type { return typeConsumerControl }

func (k *ConsumerControl) code(c *coder) {
	k.Header.code(c)
	c.skipStructures(1) // the destination
	c.flag(&k.Close)
	nested(c, &k.Consumer)
	number(c, &k.Prefetch)
	c.pad(3) // flush, start and stop
}

// Unsubscribe deletes a durable subscription.
type Unsubscribe struct {
	Header
	Name string
}

func (*Unsubscribe) kind() Type { return typeUnsubscribe }

func (u *Unsubscribe) code(c *coder) {
	u.Header.code(c)
	c.skipStructures(1) // the connection
	c.text(&u.Name)
	c.text(new(string)) // its client ID
}

// MessagePull asks for one message, for a consumer without prefetch.
type MessagePull struct {
	Header
	Consumer ConsumerID
	// Timeout is in milliseconds. 0 waits for ever, and a negative one not at all.
	Timeout int64
}

func (*MessagePull) kind() Type { return typeMessagePull }

func (p *MessagePull) code(c *coder) {
	p.Header.code(c)
	nested(c, &p.Consumer)
	c.skipStructures(1) // the destination
	number(c, &p.Timeout)
	c.text(new(string)) // a correlation ID
	c.skipStructures(1) // a message ID
}

// MessageDispatch delivers a message. Without one it ends a pull, or a browse.
type MessageDispatch struct {
	Header
	Consumer    ConsumerID
	Destination Destination
	Message     *Message
}

func (*MessageDispatch) kind() Type { return typeMessageDispatch }

func (d *MessageDispatch) code(c *coder) {
	d.Header.code(c)
	nested(c, &d.Consumer)
	nested(c, &d.Destination)
	var content Structure
	var redeliveries int32
	if d.Message != nil {
		content = d.Message
		redeliveries = d.Message.Redeliveries
	}
	c.structure(&content)
	d.Message, _ = content.(*Message)
	if d.Message == nil && content != nil {
		c.fail("what is delivered is no message")
	}
	number(c, &redeliveries)
}

// AckType says what a MessageAck means.
type AckType uint8

// The types of acknowledgement.
const (
	// Delivered says that the application has the messages, and so makes room for more.
	Delivered AckType = iota
	// Poison says that the client has given them up.
	Poison
	Consumed
	// Redelivered says that they have failed, and that the client tries again itself.
	Redelivered
	// Individual is Consumed for one message.
	Individual
	Unmatched
	Expired
)

// MessageAck is about the messages from First to Last, in the order of their delivery.
type MessageAck struct {
	Header
	Destination Destination
	Transaction TransactionID
	Consumer    ConsumerID
	Type        AckType
	First, Last MessageID
	Count       int32
	Cause       Exception
}

func (*MessageAck) kind() Type { return typeMessageAck }

func (a *MessageAck) code(c *coder) {
	a.Header.code(c)
	nested(c, &a.Destination)
	nested(c, &a.Transaction)
	nested(c, &a.Consumer)
	number(c, &a.Type)
	nested(c, &a.First)
	nested(c, &a.Last)
	number(c, &a.Count)
	a.Cause.code(c)
}
