package relocate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// ClientID is taken at both brokers, so that a move starts only when each has seen the last one end.
const ClientID = "postbag-import"

// MostCounted is where the count of what is left stops.
const MostCounted = 1000

// Options describe a move.
type Options struct {
	From Source
	To   jms.ConnectionFactory
	// Timeout is for one request.
	Timeout time.Duration
	// Queues is empty for all. IsDead says which of them go to the DMQ.
	Queues []string
	IsDead func(queue string) bool
	// Progress hears of each batch that has moved.
	Progress func(queue string, messages int)
	Warn     func(string)
}

// Tally is the account of one queue.
type Tally struct {
	Queue string `json:"queue"`
	Dead  bool   `json:"dead"`
	// Scheduled marks the account of the scheduled messages, whose Depth counts Postbag's schedules.
	Scheduled bool `json:"scheduled,omitempty"`
	// Taken counts what ActiveMQ has let go: what was Stored now, or in an Earlier run.
	Taken   int `json:"taken"`
	Stored  int `json:"stored"`
	Earlier int `json:"stored_earlier"`
	// Left is what a browser still sees in ActiveMQ, and Depth what Postbag's queue holds at the end.
	Left    int    `json:"left"`
	Depth   int    `json:"depth"`
	Problem string `json:"problem,omitempty"`

	// emptied says that nothing is left that could have been stored.
	emptied bool
}

type mover struct {
	Options
	conn    *connection
	journal *journal
}

// Run returns what it has done, also with an error. A problem with one queue is none: it is in the tally.
func Run(ctx context.Context, o Options) (tallies []*Tally, err error) {
	m := &mover{Options: o, journal: &journal{timeout: o.Timeout}}
	m.To.ClientID = ClientID
	if err := m.onceFree(ctx, "Postbag", m.connectToPostbag); err != nil {
		return nil, err
	}
	defer m.journal.session.Close()
	if err := m.onceFree(ctx, "ActiveMQ", m.connectToActiveMQ); err != nil {
		return nil, fmt.Errorf("connect to ActiveMQ at %s: %w", o.From.Address, err)
	}
	defer m.conn.close()
	if _, err := m.list(); err != nil {
		return nil, err
	}
	if err := m.journal.open(ctx); err != nil {
		return nil, fmt.Errorf("open the importer's own queue, %s, which takes an admin: %w", NoteQueue, err)
	}
	// Scheduled messages go first: one that fires meanwhile is then found in its queue.
	scheduled, err := m.moveSchedules(ctx)
	if scheduled.Taken+scheduled.Stored+scheduled.Left > 0 {
		tallies = append(tallies, scheduled)
	}
	if err != nil {
		return tallies, fmt.Errorf("scheduled messages: %w", err)
	}
	// Dead letters go last: messages that have expired join them as the others are read.
	for _, dead := range []bool{false, true} {
		names, err := m.list()
		if err != nil {
			return tallies, err
		}
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return o.IsDead(name) != dead }) {
			tallies = append(tallies, &Tally{Queue: name, Dead: dead})
			if err := m.move(ctx, tallies[len(tallies)-1], tallies); err != nil {
				return tallies, fmt.Errorf("queue %q: %w", name, err)
			}
		}
	}
	m.warnOfUnlisted()
	return tallies, m.reconcile(ctx, tallies, scheduled)
}

func (m *mover) connectToPostbag(ctx context.Context) (busy bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, m.Timeout)
	defer cancel()
	m.journal.session, err = m.To.CreateSession(ctx, jms.ClientAcknowledge)
	return errors.Is(err, jms.ErrInUse), err
}

// loginTries is more than one because an ActiveMQ that refuses a login while it
// is still setting the connection up may close it before it has said why.
const loginTries = 5

func (m *mover) connectToActiveMQ(ctx context.Context) (busy bool, err error) {
	for range loginTries {
		m.conn, err = m.From.dial(ctx, m.Timeout)
		if !errors.Is(err, errLost) {
			break
		}
	}
	refusal, ok := errors.AsType[*openwire.Exception](err)
	return ok && strings.HasSuffix(refusal.Class, ".InvalidClientIDException"), err
}

// onceFree gives a broker the time to notice that the last importer has died.
func (m *mover) onceFree(ctx context.Context, broker string, connect func(context.Context) (busy bool, err error)) error {
	for deadline := time.Now().Add(m.Timeout); ; time.Sleep(100 * time.Millisecond) {
		if busy, err := connect(ctx); !busy {
			return err
		} else if time.Now().After(deadline) {
			return fmt.Errorf("another import is connected to %s, or --from and --url are one broker: %w", broker, err)
		}
	}
}

// listAll returns ActiveMQ's queues or topics. It names all to a new consumer of its advisories, before it answers that.
func (m *mover) listAll(advisoryTopic string) (names []string, err error) {
	advisories := openwire.Destination{Kind: openwire.Topic, Name: advisoryTopic}
	err = m.conn.consume(m.conn.unlimitedConsumer(advisories), func(advisory *openwire.Message) error {
		if advisory != nil {
			if info, ok := advisory.Advice.(*openwire.DestinationInfo); ok && !info.Remove {
				names = append(names, info.Destination.Name)
			}
		}
		return nil
	}, func() error { return nil })
	return names, err
}

// list returns the chosen queues.
func (m *mover) list() ([]string, error) {
	names, err := m.listAll(message.QueueAdvisories)
	const advice = "name each with --queue"
	switch {
	case len(m.Queues) == 0 && err != nil:
		return nil, fmt.Errorf("list ActiveMQ's queues: %w; %s", err, advice)
	case len(m.Queues) == 0 && len(names) == 0 && !m.hasAdvisories():
		return nil, errors.New("ActiveMQ lists no queue. If it has some, its advisorySupport is off: " + advice)
	case len(m.Queues) > 0:
		for _, name := range m.Queues {
			if len(names) > 0 && !slices.Contains(names, name) && !message.IsPattern(name) { // looking would create it
				return nil, fmt.Errorf("ActiveMQ has no queue %q", name)
			}
		}
		names = m.Queues
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	// The consumer of a queue whose name is a pattern also gets what the matching ones still hold.
	patterns := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !message.IsPattern(name) })
	return append(slices.DeleteFunc(names, message.IsPattern), patterns...), nil
}

// warnOfUnlisted is for the queue that a consumer of a pattern has made, of which ActiveMQ sends no advisory.
func (m *mover) warnOfUnlisted() {
	if len(m.Queues) > 0 {
		return
	}
	topics, _ := m.listAll(message.TopicAdvisories) // without the right to that, there is nothing to go by
	if slices.ContainsFunc(topics, func(name string) bool { return strings.HasPrefix(name, message.VirtualTopicPrefix) }) {
		m.Warn("ActiveMQ may not list a virtual topic's queue whose name is a pattern, such as Consumer.A.VirtualTopic.>: move each with --queue")
	}
}

// hasAdvisories asks for those of connections, of which the importer's own is one.
func (m *mover) hasAdvisories() (found bool) {
	advisories := openwire.Destination{Kind: openwire.Topic, Name: message.ConnectionAdvisories}
	err := m.conn.consume(m.conn.unlimitedConsumer(advisories), func(advisory *openwire.Message) error {
		found = found || (advisory != nil && advisory.Advice != nil)
		return nil
	}, func() error { return nil })
	return found && err == nil
}

// checkName reports why a queue cannot be read by its name. done holds the queues that have had their turn.
func (m *mover) checkName(name string, done []*Tally) error {
	if err := message.CheckName(name); err != nil {
		return err
	}
	isVirtual := message.VirtualTopicOf(name) != ""
	if name == NoteQueue || strings.Contains(name, ",") || (message.IsPattern(name) && !isVirtual) {
		return errors.New("the name is the importer's own, or stands for several queues")
	}
	if !message.IsPattern(name) {
		return nil
	}
	all, err := m.listAll(message.QueueAdvisories)
	if err == nil && len(all) == 0 && !m.hasAdvisories() {
		err = errors.New("its name stands for several queues, and ActiveMQ's advisorySupport is off, so they cannot be told apart")
	}
	for _, other := range all {
		isEmptied := slices.ContainsFunc(done, func(t *Tally) bool { return t.Queue == other && t.emptied && t.Left == 0 })
		if !message.IsPattern(other) && message.Selects(name, other) && !isEmptied {
			return fmt.Errorf("its name also stands for the queue %q, which must be moved with it", other)
		}
	}
	return err
}

// move returns an error only if no other queue can be tried.
func (m *mover) move(ctx context.Context, t *Tally, done []*Tally) error {
	q := &queueMove{mover: m, Tally: t, refused: map[string]bool{}}
	err := m.checkName(t.Queue, done)
	if err == nil {
		err = q.run(ctx)
		if err != nil {
			t.Left, _, _ = q.look(MostCounted)
		}
	}
	switch {
	case m.conn.ctx.Err() != nil:
		return context.Cause(m.conn.ctx)
	case errors.Is(err, jms.ErrUnavailable) || errors.Is(err, jms.ErrOutcomeUnknown):
		return err
	case err != nil:
		t.Problem = err.Error()
	case t.Left > 0:
		t.Problem = "Postbag cannot take them"
	}
	return nil
}

func (m *mover) reconcile(ctx context.Context, tallies []*Tally, scheduled *Tally) error {
	allEmptied := scheduled.emptied && !slices.ContainsFunc(tallies, func(t *Tally) bool { return !t.emptied })
	kept, err := m.journal.close(ctx, func(n note) bool {
		if n.Queue == scheduled.Queue {
			return n.From == m.From.Address && allEmptied && (len(m.Queues) == 0 || slices.Equal(n.Only, m.Queues))
		}
		return n.From == m.From.Address && slices.ContainsFunc(tallies, func(t *Tally) bool { return t.Queue == n.Queue && t.emptied })
	})
	if err != nil {
		return err
	}
	var warnings []string
	for _, n := range kept {
		warnings = append(warnings, fmt.Sprintf("an import of queue %q from %s is unfinished: keep the queue %s until it has been run again", n.Queue, n.From, NoteQueue))
	}
	slices.Sort(warnings)
	for _, warning := range slices.Compact(warnings) {
		m.Warn(warning)
	}
	queues, err := m.journal.queues(ctx)
	for _, t := range tallies {
		if t.Scheduled && err == nil {
			t.Depth, err = m.journal.countSchedules(ctx)
		} else if i := slices.IndexFunc(queues, func(q admin.Queue) bool { return (t.Dead && q.DMQ) || (!t.Dead && q.Name == t.Queue) }); i >= 0 {
			t.Depth = queues[i].Depth
		} else if err == nil && !t.Dead && t.Problem == "" {
			err = m.journal.createEmpty(ctx, t.Queue)
		}
	}
	return err
}
