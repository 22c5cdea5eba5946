package broker

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
)

const (
	// localPatience is how long a message waits for a busy consumer here before it
	// may go to an idle one elsewhere.
	localPatience = time.Second
	// groupPatience outlasts a failover.
	groupPatience = 10 * time.Second
	endlessCredit = math.MaxUint64
)

// draw is a bridge as a queue's consumer: a neighbour's want, or an outbox's route.
type draw struct {
	bridge *bridge
	id     uint64
	network.Terms
	selector   *compiled
	demand     *demand
	sent, upTo uint64
	// starved says that it has credit, and the queue nothing for it.
	starved bool
	// restUntil is when it is next given a message, after one was refused.
	restUntil int64
	// sawGroups says that its reader has judged a message by who else wanted it.
	sawGroups bool

	queue  *destination
	reader *queue.Reader
}

func (d *draw) attach(q *destination, key string, match func(*queue.Item) bool) {
	d.detach()
	d.queue, d.reader, d.sawGroups = q, q.NewReader(key, match), false
}

func (d *draw) detach() {
	if d.queue != nil {
		d.queue.CloseReader(d.reader)
		d.queue = nil
	}
}

// mayForward reports whether a queue, which need not exist, is part of the network.
func (b *Broker) mayForward(name string) bool {
	q := b.named[name]
	return name != "" && name != b.DMQ && !message.IsTemporary(name) && (q == nil || q.sender == nil) &&
		b.Network.Filter.Allows(message.Destination{Name: name})
}

func (b *Broker) hearWant(br *bridge, w *network.Want, selector *compiled) error {
	d := br.draws[w.ID]
	if t := w.Terms; d == nil && t != nil && w.ID != 0 && t.Hops <= uint64(b.Network.MaxHops) && b.Network.Filter.Allows(message.Destination{Name: t.Queue}) {
		if len(br.draws) >= maxAsks {
			return fmt.Errorf("the neighbour has more than %d wants", maxAsks)
		}
		d = &draw{bridge: br, id: w.ID, Terms: *t, selector: selector, demand: b.demand(t.Queue)}
		br.draws[d.id], d.demand.draws, d.demand.attachedTo = d, append(d.demand.draws, d), nil
	}
	switch {
	case d == nil:
	case w.Withdrawn:
		b.dropDraw(d, b.net.WayTo(d.Origin, message.Destination{Name: d.Queue}).Via != br.peer)
	default:
		d.upTo = w.UpTo
		b.stirDemand(d.demand)
	}
	return nil
}

// dropDraw keeps its groups for it for a while, if only the way to its consumers is lost.
func (b *Broker) dropDraw(d *draw, wayLost bool) {
	if wayLost {
		d.demand.absent[hunger{d.Origin, d.Selector}] = absentee{d, b.after(groupPatience)}
	}
	d.detach()
	delete(d.bridge.draws, d.id)
	d.demand.draws, d.demand.attachedTo = slices.DeleteFunc(d.demand.draws, func(other *draw) bool { return other == d }), nil
	b.stirDemand(d.demand)
}

// forward follows the local consumers' turn at a queue. It returns when it next has work.
func (b *Broker) forward(q *destination, open bool) (wake int64) {
	if len(b.net.up) == 0 {
		return queue.Never
	}
	b.net.stirred = true // a bridge may have been waiting for this queue's bodies
	var draws []*draw
	if q.Outbox != "" {
		b.routeOutbox(q)
		draws = q.routes
	} else if (len(q.consumers) > 0 || b.net.demands[q.Name] != nil) && b.mayForward(q.Name) {
		demand := b.demand(q.Name)
		b.net.reviews[demand] = true
		b.attachDraws(demand, q)
		draws = demand.draws
	}
	if wake = queue.Never; !open || len(draws) == 0 {
		return wake
	}
	q.nextDraw++
	start := q.nextDraw % len(draws)
	for playing := slices.Concat(draws[start:], draws[:start]); len(playing) > 0; {
		playing = slices.DeleteFunc(playing, func(d *draw) bool {
			taken, again := b.supply(d)
			wake = min(wake, again)
			return !taken
		})
	}
	return min(wake, b.recallForAbroad(q, draws))
}

// supply forwards a draw's next message, or says when one will be due.
func (b *Broker) supply(d *draw) (taken bool, again int64) {
	q := d.queue
	if d.starved = false; d.sent >= d.upTo {
		return false, queue.Never
	}
	if d.restUntil > b.uptime {
		return false, d.restUntil
	}
	it := q.Next(d.reader)
	switch {
	case it == nil:
		d.starved = !q.scanning && !q.IsBlocked()
		return false, queue.Never
	case !d.bridge.hasRoom(q):
		return false, queue.Never
	case it.Body == nil:
		b.load(q, q.ReadyFrom(it))
		return false, queue.Never
	}
	if due := b.dueAbroad(q, it); due > b.uptime {
		return false, due
	}
	b.put(d, it)
	return true, queue.Never
}

// dueAbroad returns when the consumers here have had their chance at a message.
func (b *Broker) dueAbroad(q *destination, it *queue.Item) (due int64) {
	if it.Arrived <= b.now && slices.ContainsFunc(q.consumers, func(c *consumer) bool { return c.reader.MayMatch(it) }) {
		due = b.uptimeAt(it.Arrived) + int64(localPatience)
	}
	// Its last consumer may be about to come back with the acknowledgement.
	if it.Past().MaybeDelivered {
		due = max(due, q.keepUntil)
	}
	return due
}

// recallForAbroad takes back prefetch that has sat while a consumer elsewhere is
// idle. It returns when to look again.
func (b *Broker) recallForAbroad(q *destination, draws []*draw) (wake int64) {
	wake = queue.Never
	for _, c := range q.consumers {
		c.handovers.Ascend(c.taken+1, func(_ uint64, h *handover) bool {
			wanted := !q.keepsTogether(h.item) && slices.ContainsFunc(draws, func(d *draw) bool { return d.starved && d.reader.MayMatch(h.item) })
			if due := h.sharedAt(int64(localPatience)); wanted && due > b.uptime {
				wake = min(wake, due)
			} else if wanted {
				b.recall(c)
			}
			return false
		})
	}
	return min(wake, q.recallDeadline(b.uptime))
}
