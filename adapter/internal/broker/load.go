package broker

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// loader rebuilds a broker's memory from its store.
type loader struct {
	*Broker
	// declared holds the settings of the configuration, and redeclared the
	// earlier definitions of the queues that it changes.
	declared   map[string]wire.QueueSettings
	redeclared map[*destination]definition
	// forwardedAs holds this broker's name on each bridge, and wishes the durable
	// subscriptions at other brokers.
	forwardedAs map[string]string
	wishes      map[string][]network.Interest
	// conflict is why the configuration cannot apply to this store.
	conflict error
	// troubled holds the messages that were out, or had failed.
	troubled []troubled
	// plain holds most messages until all are read. It has no pointers, so the
	// collections that the reading causes need not walk through it.
	plain [][]plainItem
}

type plainItem struct {
	store.Key
	arrived, expires int64
	size             uint32
	priority         uint8
}

type troubled struct {
	queue *destination
	item  *queue.Item
	out   bool
}

func newLoader(b *Broker) *loader {
	l := &loader{
		Broker: b, declared: map[string]wire.QueueSettings{}, redeclared: map[*destination]definition{},
		forwardedAs: map[string]string{}, wishes: map[string][]network.Interest{},
	}
	for _, q := range b.Queues {
		l.declared[q.Name] = q.Settings
	}
	return l
}

func (l *loader) LoadValue(name string, value []byte) error {
	for prefix, load := range map[string]func(string, []byte) error{
		siteValuePrefix: l.loadStops, bridgeValuePrefix: l.loadBridge, wishesValuePrefix: l.loadWishes,
	} {
		if broker, found := strings.CutPrefix(name, prefix); found {
			return load(broker, value)
		}
	}
	if name != nameValue {
		return fmt.Errorf("the store holds the value %q, which this version does not know", name)
	}
	l.loadName(string(value))
	return nil
}

// LoadQueue applies the configuration at once, because it decides how the messages are indexed.
func (l *loader) LoadQueue(id uint64, encoded []byte, lastSeq uint64) (err error) {
	var d definition
	if err := json.Unmarshal(encoded, &d); err != nil {
		return fmt.Errorf("the definition of queue %d: %w", id, err)
	}
	before := d
	if settings, ok := l.declared[d.Name]; ok {
		d.Settings = settings
	}
	q := l.addQueue(id, d)
	if q.lastSeq = lastSeq; before.Settings != q.Settings || before.Sending != q.Sending {
		l.redeclared[q] = before
	}
	switch {
	case q.isDMQ && q.sender != nil:
		l.conflict = errTransferDMQ(q.Name)
	case d.Subscription != nil:
		err = l.loadSubscription(q)
	case d.Receiving != nil && len(d.Receiving.Memory) > 0:
		q.receiver.Memory, err = transfer.DecodeMemory(d.Receiving.Memory)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", q, err)
	}
	return nil
}

func (l *loader) LoadMessage(m *store.Message, history []byte, out bool) error {
	e, err := message.Decode(m.Envelope)
	if err != nil {
		return err
	}
	q := l.queues[m.Queue]
	q.lastSeq = max(q.lastSeq, m.Seq)
	if history == nil && !out && !q.isDMQ && q.sender == nil && e.Delay == 0 && e.Property(message.GroupProperty) == nil {
		const blockLength = 4096
		if len(l.plain) == 0 || len(l.plain[len(l.plain)-1]) == blockLength {
			l.plain = append(l.plain, make([]plainItem, 0, blockLength))
		}
		block := &l.plain[len(l.plain)-1]
		*block = append(*block, plainItem{m.Key, m.Arrived, m.Expires, uint32(e.Size()), e.Priority})
		return nil
	}
	it := &queue.Item{Seq: m.Seq, Arrived: m.Arrived, Expires: m.Expires, Stored: true}
	if history != nil {
		it.History = new(queue.History)
		c := codec.Reader(history)
		if codeHistory(it.History, c); c.Err() != nil {
			return fmt.Errorf("the delivery count of message %s: %w", e.ID, c.Err())
		}
	}
	if isForwarded(it) {
		if err := l.checkForwarded(q, it.History.Transit.Peer); err != nil {
			return err
		}
	} else if before, changed := l.redeclared[q]; changed && before.Sending != q.Sending && isInDoubt(it) {
		l.conflict = fault.New(fault.InvalidArgument, "%s has messages in doubt: until they have their verdicts, or postbag transfer abandon gives them up, "+
			"it must stay a transfer queue to peer %q, and this broker must keep the name %q", q, before.Sending.Peer, before.Sending.Self)
	}
	l.index(q, it, e)
	if out || history != nil {
		l.troubled = append(l.troubled, troubled{q, it, out})
	}
	return nil
}

func isInDoubt(it *queue.Item) bool {
	transit := it.Past().Transit
	return transit != nil && transit.Cause == ""
}

// isForwarded reports whether a message is in doubt on a bridge.
func isForwarded(it *queue.Item) bool { return isInDoubt(it) && it.History.Transit.Peer != "" }

func (l *loader) checkForwarded(q *destination, peer string) error {
	switch self, known := l.forwardedAs[peer]; {
	case !known:
		return fmt.Errorf("a message of %s is on a bridge to %q that the store does not know", q, peer)
	case self != l.Peering.Self:
		l.conflict = fault.New(fault.InvalidArgument, "%s has messages in doubt: until they have their verdicts, or postbag network forget gives up broker %q, "+
			"this broker must keep the name %q", q, peer, self)
	}
	return nil
}

func (l *loader) LoadConnection(id string, seen int64, done *ranges.Set) {
	l.addClient(id, seen, done)
}

func (l *loader) LoadLastQueue(id uint64) { l.lastQueue = id }

// resume treats the last run's end as the death of all its consumers, and
// checks every count against the limits that are in force now.
func (l *loader) resume() {
	for i, block := range l.plain {
		for _, p := range block {
			it := &queue.Item{Seq: p.Seq, Arrived: p.arrived, Expires: p.expires, Size: p.size, Priority: p.priority, Stored: true}
			l.queues[p.Queue].Add(it, "", l.now)
		}
		l.plain[i] = nil
	}
	for q := range l.redeclared {
		l.redefine(q)
	}
	for _, t := range l.troubled {
		l.resumeMessage(t.queue, t.item, t.out)
	}
	l.troubled = nil
	for _, q := range l.subscriptions {
		l.discardBacklog(q)
		l.awaitHandlers(q)
	}
	if !l.Peering.KeepName {
		l.recordName("")
	}
	for _, q := range l.queues {
		if l.stir(q); q.sender != nil && l.Peering.Check(q.Sending.Peer) != nil {
			l.Logger.Warn("a transfer queue's peer is not among link.peers, so its messages wait", "queue", q.Name, "peer", q.Sending.Peer)
		}
	}
}

func (l *loader) resumeMessage(q *destination, it *queue.Item, out bool) {
	switch transit := it.Past().Transit; {
	case transit != nil && transit.Cause != "":
		q.Doom(it)
		q.dying = append(q.dying, death{it, transit.Cause})
	case isForwarded(it):
		q.Take(it, new(queue.Reader))
		l.net.bridges[transit.Peer].sender.Restore(transit.Number, forwarded{queue: q, item: it}, int(it.Size))
	case transit != nil && q.receiver != nil:
		q.receiver.Restore(transit.Number, it)
	case transit != nil:
		q.Take(it, q.sender.reader)
		q.sender.Restore(transit.Number, it, int(it.Size))
	case q.sender != nil: // its history is of the time when the queue was a local one
	case out:
		q.keepUntil = l.after(reconnectGrace)
		l.lose(q, it, true)
	default:
		l.judge(q, it)
	}
}

func codeTransit(t *queue.Transit, c *codec.Coder) {
	codec.String(c, &t.ID)
	codec.Uint(c, &t.Number)
	codec.String(c, &t.Peer)
	codec.Int(c, &t.Expires)
	codec.String(c, &t.Cause)
}

func codeHistory(h *queue.History, c *codec.Coder) {
	codec.Int(c, &h.Due)
	codec.Uint(c, &h.Deliveries)
	codec.Uint(c, &h.Failures)
	c.Bool(&h.MaybeDelivered)
	c.Bool(&h.Excused)
	c.Bool(&h.Crashed)
	c.Bool(&h.Rejected)
	c.Bool(&h.Exhausted)
	codec.String(c, &h.Detail)
	codec.Optional(c, &h.Transit, codeTransit)
}
