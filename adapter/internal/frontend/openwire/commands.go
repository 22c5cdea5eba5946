package openwire

import (
	"errors"
	"io"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// errLater says that a command will be answered when the broker has.
var errLater = errors.New("answered later")

// Handle carries out one command, and answers it now or when the broker has.
func (c *conn) Handle(command openwire.Command) {
	// An echo has an ID of the broker's, which must not pass for one of the client's commands.
	if echo, ok := command.(*openwire.KeepAlive); ok && echo.ID != 0 && !echo.WantsResponse {
		c.temporaries.echoed(c, echo.ID)
		return
	}
	// A failover client replays its own placeholder for each answer of a transaction that it still awaits.
	if _, isPlaceholder := command.(*openwire.Response); isPlaceholder {
		return
	}
	c.gaps.command(command.Head().ID)
	c.respondUnlessLater(*command.Head(), c.perform(command))
}

func (c *conn) respondUnlessLater(to openwire.Header, err error) {
	if !errors.Is(err, errLater) {
		c.respond(to, err)
	}
}

func (c *conn) perform(command openwire.Command) error {
	switch m := command.(type) {
	case *openwire.KeepAlive:
		if m.WantsResponse {
			c.write(&openwire.KeepAlive{})
		}
		return errLater
	case *openwire.Shutdown:
		c.client.End(io.EOF)
		return nil
	case *openwire.ConnectionControl: // a failover sends one before it logs in
		return nil
	case *openwire.ConnectionInfo:
		return c.logIn(m)
	case *openwire.RemoveInfo:
		return c.remove(m)
	case *openwire.BrokerInfo:
		c.client.End(errors.New("it is a bridge of ActiveMQ's, and Postbag serves only clients"))
		return nil
	}
	if !c.client.LoggedIn() {
		return c.refuseWithoutLogin(command)
	}
	switch m := command.(type) {
	case *openwire.SessionInfo:
		c.openSession(m.Session.Session)
		return nil
	case *openwire.ProducerInfo:
		return c.openProducer(m)
	case *openwire.Message:
		return c.send(m)
	case *openwire.TransactionInfo:
		return c.transact(m)
	case *openwire.ConsumerInfo:
		return c.openConsumer(m)
	case *openwire.ConsumerControl:
		if k := c.consumers[m.Consumer]; k != nil {
			k.credit.Prefetch = int(max(m.Prefetch, 0))
			c.creditDirty[k] = true
		}
		return nil
	case *openwire.MessagePull:
		if k := c.consumers[m.Consumer]; k != nil {
			k.startPull(m.Timeout)
		}
		return nil
	case *openwire.MessageAck:
		return c.acknowledge(m)
	case *openwire.Unsubscribe:
		return c.requestOnce(m.Header, &wire.Unsubscribe{Name: m.Name}, 0, nil)
	case *openwire.DestinationInfo:
		return c.changeDestination(m)
	}
	return fault.New(fault.InvalidArgument, "a client does not send %T", command)
}

// respond tells of a failure even if no response is wanted.
func (c *conn) respond(to openwire.Header, err error) {
	switch {
	case to.WantsResponse && err != nil:
		c.write(&openwire.Response{To: to.ID, Failure: new(exceptionFor(err))})
	case to.WantsResponse:
		c.write(&openwire.Response{To: to.ID})
	case err != nil:
		c.write(&openwire.ConnectionError{Failure: exceptionFor(err)})
	}
}

// respondWhenStored answers once all that came before is.
func (c *conn) respondWhenStored(to openwire.Header) error {
	if to.WantsResponse {
		c.client.Ask(&wire.Ping{}, func(_ []byte, err error) { c.respond(to, err) })
	}
	return errLater
}

// errClientID marks a login's failure for which Java has a class of its own.
type errClientID struct{ error }

// exceptionClasses is in order of precedence. Applications, and Spring, act on the class.
var exceptionClasses = []struct {
	kind  fault.Kind
	class string
}{
	{fault.Security, "java.lang.SecurityException"},
	{fault.RolledBack, "javax.jms.TransactionRolledBackException"},
	{fault.InvalidSelector, "javax.jms.InvalidSelectorException"},
	{fault.InvalidDestination, "javax.jms.InvalidDestinationException"},
	{fault.MessageFormat, "javax.jms.MessageFormatException"},
	{fault.Full | fault.LimitExceeded, "javax.jms.ResourceAllocationException"},
	{fault.IllegalState, "javax.jms.IllegalStateException"},
}

func exceptionFor(err error) openwire.Exception {
	if xa, ok := errors.AsType[xaError](err); ok {
		return xa.exception()
	}
	e := openwire.Exception{Class: "javax.jms.JMSException", Message: message.CutDetail(err.Error())}
	flat := fault.Flatten(err)
	if _, ok := errors.AsType[errClientID](err); ok {
		e.Class = "javax.jms.InvalidClientIDException"
		return e
	}
	for _, known := range exceptionClasses {
		if flat.Is(known.kind) {
			e.Class = known.class
			break
		}
	}
	return e
}
