package broker

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const (
	bridgeValuePrefix = "bridge:"
	// bridgeQueue stands where a transfer names its queues.
	bridgeQueue = "network"
)

// bridge is one transfer to a neighbour and one from it, for all destinations. A
// message stays in its own queue, as if a consumer had it, until its verdict.
type bridge struct {
	peer string
	// link is nil while the bridge is down.
	link     *Link
	channel  uint64
	joined   int64
	sender   *transfer.Sender[forwarded]
	incoming []*incoming
	// draws are the neighbour's wants and asks ours, by their IDs on this link.
	draws   map[uint64]*draw
	asks    map[uint64]*ask
	lastAsk uint64
	// loaded is what this turn has numbered, and blocked the queues that wait for the window.
	loaded      []numbered
	loadedBytes int
	blocked     map[*destination]bool

	forwarded, received uint64
}

// forwarded is a message on a bridge.
type forwarded struct {
	queue *destination
	item  *queue.Item
	// draw is nil after a restart.
	draw *draw
}

type numbered struct {
	transfer.Parcel
	network.Label
}

// bridgeRecord is what the store keeps about a bridge, as JSON.
type bridgeRecord struct {
	// Self is the name under which the peer remembers the verdicts.
	Self     string         `json:"self"`
	Channel  uint64         `json:"channel"`
	Group    transfer.Group `json:"group"`
	Incoming []*incoming    `json:"incoming"`
	// Joined is when it last came up.
	Joined int64 `json:"joined"`
}

func (b *Broker) addBridge(peer string, r bridgeRecord) *bridge {
	settings := wire.TransferSettings{Queue: bridgeQueue, LongResendInterval: 5 * time.Second}
	b.net.bridges[peer] = &bridge{
		peer: peer, channel: r.Channel, joined: r.Joined, sender: transfer.NewSender[forwarded](settings, r.Group), incoming: r.Incoming,
		draws: map[uint64]*draw{}, asks: map[uint64]*ask{}, blocked: map[*destination]bool{},
	}
	return b.net.bridges[peer]
}

func (b *Broker) keepBridge(br *bridge) {
	record := bridgeRecord{b.Peering.Self, br.channel, br.sender.Group, br.incoming, br.joined}
	b.journal(&store.SetValue{Name: bridgeValuePrefix + br.peer, Value: wire.Result(record)})
}

func (l *loader) loadBridge(peer string, value []byte) error {
	var r bridgeRecord
	err := json.Unmarshal(value, &r)
	for _, in := range r.Incoming {
		if err == nil {
			in.sequencer.Memory, err = transfer.DecodeMemory(in.Memory)
		}
	}
	if err != nil {
		return fmt.Errorf("the bridge to %q: %w", peer, err)
	}
	l.addBridge(peer, r)
	l.forwardedAs[peer] = r.Self
	return nil
}

// offerTo returns what this broker says to a peer, if it would have a bridge to it.
// One that is listed may be there for transfers alone, so it must ask as well.
func (b *Broker) offerTo(peer string) (offer network.Join, willing bool) {
	_, listed := b.Peering.Listed[peer]
	return network.Join{Active: b.Network.Active, Invites: b.Network.Active && !listed},
		b.Network.Member && !slices.Contains(b.Network.Outsiders, peer)
}

func (b *Broker) join(l *Link, theirs network.Join) error {
	peer, br := l.site.name, b.net.bridges[l.site.name]
	ours, willing := b.offerTo(peer)
	switch {
	case !willing || !ours.Agrees(theirs) || (br != nil && br.link == l):
		return nil
	case br == nil && len(b.net.bridges) >= network.MaxBrokers && !b.evictBridge():
		return fmt.Errorf("this broker has messages in doubt with its maximum of %d neighbours", network.MaxBrokers)
	case br == nil:
		br = b.addBridge(peer, bridgeRecord{Channel: rand.Uint64()})
	}
	if !ours.Active {
		l.send(network.Packet{Join: &ours}.Encode())
	}
	b.spreadNews()
	for a := range b.net.Everything() {
		l.send(network.Packet{Advert: a}.Encode())
	}
	br.link, br.joined = l, b.now
	br.sender.Connect(b.uptime)
	b.setNeighbours()
	b.Logger.Info("a bridge is up", "peer", peer)
	return nil
}

// evictBridge forgets the verdicts of the neighbour that has been gone longest.
func (b *Broker) evictBridge() bool {
	var oldest *bridge
	for _, br := range b.net.bridges {
		if br.link == nil && br.sender.InDoubt() == 0 && (oldest == nil || br.joined < oldest.joined) {
			oldest = br
		}
	}
	if oldest != nil {
		delete(b.net.bridges, oldest.peer)
		b.journal(&store.SetValue{Name: bridgeValuePrefix + oldest.peer})
	}
	return oldest != nil
}

// dropBridge forgets what belonged to a peer's link. What is in doubt stays so.
func (b *Broker) dropBridge(peer string) {
	br := b.net.bridges[peer]
	if br == nil || br.link == nil {
		return
	}
	br.link = nil
	for _, d := range br.draws {
		b.dropDraw(d, true)
	}
	for _, a := range br.asks {
		b.withdraw(a)
	}
	clear(br.blocked)
	b.setNeighbours()
}

// hasRoom reports whether one more message can be numbered now. If not, the
// queue is tended again when that changes.
func (br *bridge) hasRoom(q *destination) bool {
	if br.isOpen() {
		return true
	}
	br.blocked[q] = true
	return false
}

func (br *bridge) isOpen() bool {
	return !br.link.site.SendStopped && br.sender.MayNumber() && br.link.backlog()+br.loadedBytes < maxLinkBacklog
}

// put numbers a ready message whose body is in memory.
func (b *Broker) put(d *draw, it *queue.Item) {
	br, q := d.bridge, d.queue
	group := br.sender.Group
	number := br.sender.Number(forwarded{q, it, d}, int(it.Size), b.uptime, rand.Uint64)
	if br.sender.Group != group {
		b.keepBridge(br)
	}
	q.Take(it, d.reader)
	past := it.Past()
	past.Transit = &queue.Transit{ID: b.envelopeOf(q, it).ID, Number: number, Peer: br.peer}
	it.History = &past
	b.note(q, it)
	d.sent++
	b.loadOnto(br, number, forwarded{q, it, d}, d.id)
}

func (b *Broker) loadOnto(br *bridge, number uint64, f forwarded, want uint64) {
	it := f.item
	label := network.Label{Want: want, To: f.queue.Outbox, Age: time.Duration(max(b.now-it.Arrived, 0))}
	if past := it.Past(); past.Deliveries > 0 {
		c := codec.Writer(nil)
		past.Transit = nil
		codeHistory(&past, c)
		label.History = c.Data()
	}
	envelope := b.bodyFor(br.link.line.EnvelopeVersion(), f.queue, it)
	br.loaded = append(br.loaded, numbered{transfer.Parcel{Number: number, Expires: it.Expires, Envelope: envelope}, label})
	br.loadedBytes += len(envelope)
	b.net.stirred = true
}

// ship sends what the turn has loaded, and whatever is due to be sent again.
func (b *Broker) ship(br *bridge) {
	if !br.link.site.SendStopped && !b.closing {
		b.reload(br)
	}
	for {
		s := &network.Shipment{Batch: &transfer.Batch{Channel: br.channel, Source: bridgeQueue}}
		for size := 0; len(br.loaded) > 0 && size < maxBatchBytes && len(s.Parcels) < transfer.MaxParcels; br.loaded = br.loaded[1:] {
			s.Parcels, s.Labels = append(s.Parcels, br.loaded[0].Parcel), append(s.Labels, br.loaded[0].Label)
			size += len(br.loaded[0].Envelope)
		}
		if !br.sender.Address(s.Batch) {
			break
		}
		br.link.send(network.Packet{Shipment: s}.Encode())
	}
	if br.loaded, br.loadedBytes = nil, 0; len(br.blocked) > 0 && br.isOpen() {
		for q := range br.blocked { // in no fixed order, so that none has the bridge to itself
			b.stir(q)
		}
		clear(br.blocked)
	}
}

func (b *Broker) reload(br *bridge) {
	for br.link.backlog()+br.loadedBytes < maxLinkBacklog {
		number, f, due := br.sender.NextResend()
		if !due {
			return
		}
		if f.item.Body == nil {
			b.load(f.queue, func(yield func(*queue.Item) bool) {
				br.sender.Unsent()(func(_ uint64, later forwarded) bool { return later.queue != f.queue || yield(later.item) })
			})
			return
		}
		br.sender.Resent(number)
		b.loadOnto(br, number, f, 0)
	}
}

func (b *Broker) hearReport(br *bridge, r *transfer.Report) {
	if r.Channel != br.channel {
		return
	}
	br.sender.Hear(r, b.uptime, func(f forwarded, verdict transfer.Verdict, reason string) {
		q, it := f.queue, f.item
		switch {
		case verdict == transfer.Taken:
			br.forwarded++
			b.settle(q, it)
		case verdict == transfer.Forgotten:
			b.failTransfer(q, it, message.InDoubt, fmt.Sprintf("broker %q no longer remembers the verdict, so the message was possibly delivered", br.peer))
		case verdict == transfer.Unacceptable && q.Outbox != "" && !strings.HasPrefix(reason, network.NoRoom):
			b.failTransfer(q, it, message.TransferFailed, fmt.Sprintf("broker %q did not take it: %s", br.peer, reason))
		default: // it is no worse off in its queue than before it was wanted
			if verdict == transfer.Unacceptable && f.draw != nil {
				f.draw.restUntil = b.after(retryEvery)
			}
			past := it.Past()
			past.Transit = nil
			it.History = &past
			q.Return(it, b.now)
			b.note(q, it)
			b.stir(q)
		}
	})
}
