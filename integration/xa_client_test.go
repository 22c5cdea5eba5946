package integration

import (
	"strings"
	"time"

	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/jms"
)

// What a step of an XA branch can give: a vote, or an XAException's code.
const (
	xaDone, xaPrepared, xaReadOnly = "", "vote 0", "vote 3"
	xaRolledBack, xaUnknown        = "100", "-4"
	xaOutOfOrder, xaTryAgain       = "-6", "-7"
	xaHeuristicRollback            = "6"
	xaHeuristicCommit              = "7"
)

func xidOf(name string) openwire.TransactionID {
	return openwire.TransactionID{XA: true, Format: 7, Global: name, Qualifier: "\x00\xff"}
}

// manager is a Java connection without failover, as root.
func (r *rig) manager(name string) *frames { return r.managerAs(name, root) }

func (r *rig) managerAs(name, user string) *frames {
	f := r.dialFrames(name).greet(0)
	login := f.login(passwordOf(user))
	login.User, login.Failover = user, false
	equal(r, "the login", f.call(login), "")
	return f
}

func (f *frames) askXA(name string, step openwire.Step) {
	f.lastID++
	f.write(&openwire.TransactionInfo{Header: openwire.Header{ID: f.lastID, WantsResponse: true}, Transaction: xidOf(name), Step: step})
}

func (f *frames) answerOfXA() string {
	f.Helper()
	for {
		switch answer := f.read().(type) {
		case *openwire.Vote:
			return "vote " + string('0'+answer.Result)
		case *openwire.Response:
			if answer.Failure == nil {
				return xaDone
			}
			equal(f, "the class", answer.Failure.Class, "javax.transaction.xa.XAException")
			_, code, _ := strings.Cut(answer.Failure.Message, "xaErrorCode:")
			return code
		}
	}
}

func (f *frames) xa(name string, step openwire.Step, want string) *frames {
	f.Helper()
	f.askXA(name, step)
	equal(f, "the answer for the branch "+name, f.answerOfXA(), want)
	return f
}

// work begins a branch, acknowledges the last delivery if there is a consumer, sends its own name to each destination, and ends.
func (f *frames) work(name string, consumer *openwire.ConsumerID, to ...jms.Destination) *frames {
	f.Helper()
	f.xa(name, openwire.Begin, xaDone)
	if consumer != nil {
		id := f.deliveries[len(f.deliveries)-1].MessageID
		f.call(&openwire.MessageAck{Consumer: *consumer, Transaction: xidOf(name), Type: openwire.Consumed, First: id, Last: id, Count: 1})
	}
	for _, d := range to {
		m := f.order(name)
		m.Destination, m.Transaction = wireDestination(d), xidOf(name)
		equal(f, "a send", f.call(m), "")
	}
	return f.xa(name, openwire.End, xaDone)
}

func wireDestination(d jms.Destination) openwire.Destination {
	if topic, isTopic := d.(jms.Topic); isTopic {
		return openwire.Destination{Kind: openwire.Topic, Name: string(topic)}
	}
	return openwire.Destination{Kind: openwire.Queue, Name: string(d.(jms.Queue))}
}

// prepareOrder leaves a prepared branch that has received the first order, and sends an invoice.
func (r *rig) prepareOrder(name string) *frames {
	r.Helper()
	f := r.manager(name)
	return f.work(name, new(f.pull()), invoices).xa(name, openwire.Prepare, xaPrepared)
}

// pull receives one order, with no prefetch.
func (f *frames) pull() openwire.ConsumerID {
	f.Helper()
	id := f.consume(0, 0)
	f.write(&openwire.MessagePull{Consumer: id, Timeout: int64(waitLimit / time.Millisecond)})
	for before := len(f.deliveries); len(f.deliveries) == before; {
		f.read()
	}
	return id
}

func (f *frames) recovered() (names []string) {
	f.Helper()
	f.write(&openwire.TransactionInfo{Header: openwire.Header{ID: -1, WantsResponse: true}, Step: openwire.Recover})
	for {
		if answer, is := f.read().(*openwire.Recovered); is {
			for _, id := range answer.Branches {
				equal(f, "the XID", id, xidOf(id.Global))
				names = append(names, id.Global)
			}
			return names
		}
	}
}
