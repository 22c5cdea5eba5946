package relocate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

var jmsHook = hook.Open(jms.Session{})

// NoteQueue holds a note of each batch that Postbag has stored and ActiveMQ may still have.
// A note is committed with its batch, and removed when ActiveMQ has let the batch go.
const NoteQueue = message.ImportQueue

// note is stored, as JSON.
type note struct {
	From     string   `json:"from"`
	Queue    string   `json:"queue"`
	Messages []string `json:"messages"`
	// A note of scheduled messages has the scheduler as its Queue. Once lists those of them that fire only
	// once, and Only the queues to which the import was limited. It stays until those queues are empty.
	Once []string `json:"once,omitempty"`
	Only []string `json:"only,omitempty"`
}

// place has the queue too, because a composite destination puts one ID in several.
type place struct{ queue, message string }

// nameOf is what ActiveMQ's store knows a message by.
func nameOf(id openwire.MessageID) string {
	if id.Producer != (openwire.ProducerID{}) {
		id.Text = ""
	}
	return id.String()
}

// journal is Postbag's side of a move.
type journal struct {
	session *jms.Session
	timeout time.Duration
	// kept holds the notes of earlier runs and of scheduled messages by their IDs, and inDoubt their messages.
	kept    map[string]note
	inDoubt map[place]bool
	// firesOnce holds the jobs whose only message Postbag will send.
	firesOnce map[string]bool
}

// ask allows for a large request on top of the timeout.
func (j *journal) ask(ctx context.Context, command wire.Command, bytes int) error {
	const slowestRate = 1 << 20
	ctx, cancel := context.WithTimeout(ctx, j.timeout+time.Duration(bytes)*time.Second/slowestRate)
	defer cancel()
	_, err := jmsHook.Session(j.session).Ask(ctx, command)
	return err
}

func (j *journal) queues(ctx context.Context) ([]admin.Queue, error) {
	ctx, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	return admin.New(j.session).Queues(ctx)
}

func (j *journal) open(ctx context.Context) error {
	j.kept = map[string]note{}
	j.inDoubt = map[place]bool{}
	j.firesOnce = map[string]bool{}
	queues, err := j.queues(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(queues, func(q admin.Queue) bool { return q.Name == NoteQueue })
	if i < 0 {
		return j.ask(ctx, &wire.CreateQueue{Name: NoteQueue, Settings: wire.QueueSettings{MaxDeliveryNum: wire.NoDeliveryLimit}}, 0)
	}
	ctx, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	for stored, err := range jmsHook.Session(j.session).Browse(ctx, wire.Browse{Queue: NoteQueue}) {
		var n note
		if err == nil {
			err = json.Unmarshal(stored.Body, &n)
		}
		if err != nil {
			return err
		}
		j.keep(stored.ID, n)
	}
	if len(j.kept) != queues[i].Depth {
		return errors.New("something else is using it")
	}
	return nil
}

func (j *journal) keep(id string, n note) {
	j.kept[id] = n
	for _, name := range n.Messages {
		j.inDoubt[place{n.Queue, name}] = true
	}
	for _, job := range n.Once {
		j.firesOnce[job] = true
	}
}

// now returns the time by the broker's clock, from which a schedule runs.
func (j *journal) now(ctx context.Context) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	return jmsHook.Session(j.session).BrokerTime(ctx, time.Now())
}

// countSchedules returns how many Postbag has.
func (j *journal) countSchedules(ctx context.Context) (count int, err error) {
	ctx, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	for _, err := range admin.New(j.session).Schedules(ctx) {
		if err != nil {
			return count, err
		}
		count++
	}
	return count, nil
}

// createEmpty gives dead letters a queue to return to, if a send would have created it.
func (j *journal) createEmpty(ctx context.Context, name string) error {
	if err := j.ask(ctx, &wire.CheckSend{Destination: message.Destination{Name: name}}, 0); errors.Is(err, jms.ErrInvalidDestination) {
		return nil
	}
	return j.ask(ctx, &wire.CreateQueue{Name: name}, 0)
}

// has reports whether an earlier run stored a message. One that has expired since comes from the dead letters.
// One whose job fired in ActiveMQ after it was stored here counts as stored too.
func (j *journal) has(queue string, m *openwire.Message, dead bool) bool {
	if len(j.firesOnce) > 0 && j.firesOnce[jobID(m)] {
		return true
	}
	name := nameOf(m.MessageID)
	return j.inDoubt[place{queue, name}] || (dead && j.inDoubt[place{m.Origin.Name, name}])
}

func (j *journal) hasJob(id string) bool { return j.inDoubt[place{message.SchedulerDestination, id}] }

// store commits a batch with its note, and returns the note's ID.
func (j *journal) store(ctx context.Context, commit *wire.Commit, bytes int, n note) (string, error) {
	e := &message.Envelope{
		ID: message.NewID(), Timestamp: time.Now().UnixNano(), Destination: message.Destination{Name: NoteQueue},
		Kind: message.TextBody, Body: wire.Result(n),
	}
	commit.Sends = append(commit.Sends, e.Encode())
	return e.ID, j.ask(ctx, commit, bytes)
}

func (j *journal) remove(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	consumer, err := j.session.CreateConsumer(ctx, jms.Queue(NoteQueue), jms.WithSelector("JMSMessageID = '"+id+"'"))
	if err != nil {
		return err
	}
	defer consumer.Close()
	if _, err := consumer.Receive(ctx); err != nil {
		return fmt.Errorf("take a note from the queue %s: %w", NoteQueue, err)
	}
	return j.session.Acknowledge(ctx)
}

// close removes the kept notes that are spent, and the queue with the last. It returns the others.
func (j *journal) close(ctx context.Context, spent func(note) bool) (kept []note, err error) {
	for id, n := range j.kept {
		if !spent(n) {
			kept = append(kept, n)
		} else if err := j.remove(ctx, id); err != nil {
			return nil, err
		}
	}
	queues, err := j.queues(ctx)
	if err == nil && slices.ContainsFunc(queues, func(q admin.Queue) bool { return q.Name == NoteQueue && q.Depth == 0 }) {
		err = j.ask(ctx, &wire.DeleteQueue{Name: NoteQueue}, 0)
	}
	return kept, err
}
