package bridge

import (
	"cmp"
	"maps"
	"slices"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// maxRequests bounds the demands on one bridge, each way.
	maxRequests = 200_000
	// maxCredit bounds what one demand has on its way.
	maxCredit = wire.MaxPrefetch
)

// queueDemand is the demand for one queue's name: the neighbours' as remote consumers,
// and this broker's as requests. A broker on the route has it before it has the queue.
type queueDemand struct {
	network   *Network
	name      string
	consumers []*remoteConsumer
	// exclusives may also hold lost and removed ones. withPriority counts the consumers that have one.
	exclusives   []*remoteConsumer
	withPriority int
	requests     map[requestKey]*request
	lost         map[demandKey]lostConsumer
	// attachedTo is the queue that the consumers' readers are up to date with, or nil.
	attachedTo *core.Queue
	// attachedSerial is the mode that the queue had then.
	attachedSerial bool
	// competitors is who wanted its messages then, if that matters.
	competitors map[demandKey]bool
	rotation    int
	dirty       bool
}

// demandKey is the consumers of one broker that have one selector and one standing.
type demandKey struct {
	origin, selector string
	standing         network.Standing
}

type requestKey struct {
	bridge *bridge
	demand demandKey
}

// request is one of this broker's demands on a neighbour.
type request struct {
	key            requestKey
	demand         *queueDemand
	id             uint64
	terms          network.Terms
	upTo, received uint64
}

func (n *Network) demandFor(name string) *queueDemand {
	if n.demands[name] == nil {
		n.demands[name] = &queueDemand{network: n, name: name, requests: map[requestKey]*request{}, lost: map[demandKey]lostConsumer{}}
	}
	return n.demands[name]
}

// markDirty has the requests updated at the end of this step.
func (d *queueDemand) markDirty() {
	d.network.dirty = true
	if !d.dirty {
		d.dirty = true
		d.network.dirtyDemands = append(d.network.dirtyDemands, d)
	}
}

// changed also has the queue dispatched, if it exists.
func (d *queueDemand) changed(s *core.Step) {
	d.markDirty()
	if q := d.network.core.Catalog.Named(d.name); q != nil {
		q.MarkDirty(s)
	}
}

// ConsumersChanged has the remote consumers of a queue matched afresh.
func (n *Network) ConsumersChanged(s *core.Step, q *core.Queue) {
	if q.IsDeleted() {
		n.queueDeleted(q)
	}
	if d := n.demands[q.Def.Name]; d != nil {
		d.attachedTo = nil
		d.changed(s)
	}
}

// credits returns how many messages each kind of consumer could take now that the
// queue, which may be nil, has none for. It is empty if the queue is to be sent nothing.
func (d *queueDemand) credits(q *core.Queue) map[demandKey]uint64 {
	n := d.network
	if n.core.Closing() || !n.mayForward(d.name) || (q != nil && (q.Def.SendStopped || q.Def.ReceiveStopped)) {
		return nil
	}
	credits := map[demandKey]uint64{}
	for _, c := range d.consumers {
		if !c.isOnRoute() {
			continue // the routes have changed, and it is about to be withdrawn
		}
		var credit uint64
		if (q == nil || c.idle) && c.upTo > c.sent {
			credit = min(c.upTo-c.sent, maxCredit)
		}
		credits[c.key()] += credit
	}
	if q == nil {
		return credits
	}
	local := q.Consumers()
	if first := q.Exclusive(); first != nil {
		local = []*core.Attachment{first}
	}
	for _, c := range local {
		credits[d.keyOf(c)] += c.Credit()
	}
	room := roomIn(q)
	for key, credit := range credits {
		credits[key] = min(credit, room)
	}
	return credits
}

// roomIn returns how many messages a queue should be sent at once.
func roomIn(q *core.Queue) uint64 {
	switch limit := q.Policy.MaxMessages; {
	case q.IsFetching() || q.IsScanning() || q.IsRecalling() || q.Messages.IsHeldUp() || !q.Fits(1, 1):
		return 0
	case q.Messages.Serial:
		return 1
	case limit > 0:
		return min(maxCredit, uint64(limit-q.Messages.Counts().Depth))
	}
	return maxCredit
}

// updateRequests brings this broker's requests up to date with its consumers, and with the demands that it passes on.
func (d *queueDemand) updateRequests(s *core.Step) {
	n := d.network
	q := n.core.Catalog.Named(d.name)
	credits := d.credits(q)
	var outdated []*request
	for key, r := range d.requests {
		_, wanted := credits[key.demand]
		if terms, valid := d.termsFor(key, q); !wanted || !valid || terms != r.terms {
			outdated = append(outdated, r)
		}
	}
	slices.SortFunc(outdated, func(x, y *request) int {
		return cmp.Or(cmp.Compare(x.key.bridge.peer, y.key.bridge.peer), cmp.Compare(x.id, y.id))
	})
	// An exclusive consumer's successor is announced before it is withdrawn, or another's could slip in between.
	var succeeded []*request
	for _, r := range outdated {
		if _, wanted := credits[r.key.demand]; !wanted && r.terms.Standing.Exclusive {
			succeeded = append(succeeded, r)
		} else {
			r.withdraw(s)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(credits), demandKey.compare) {
		for _, br := range n.up {
			d.ask(s, requestKey{br, key}, q, credits[key])
		}
	}
	for _, r := range succeeded {
		r.withdraw(s)
	}
	if len(d.requests)+len(d.consumers)+len(d.lost) == 0 {
		delete(n.demands, d.name)
	}
}

// termsFor is not valid if the neighbour's messages are not to come this way.
func (d *queueDemand) termsFor(key requestKey, q *core.Queue) (terms network.Terms, valid bool) {
	n := d.network
	maxSize := uint64(n.core.Sending.MaxMessage())
	if q != nil && q.Policy.MaxBytes > 0 {
		maxSize = min(maxSize, uint64(q.Policy.MaxBytes))
	}
	hops := n.topology().Feeds(key.bridge.peer, key.demand.origin, message.Destination{Name: d.name})
	terms = network.Terms{Queue: d.name, Selector: key.demand.selector, Origin: key.demand.origin, Hops: uint64(hops), MaxSize: maxSize}
	terms.Standing = key.demand.standing
	return terms, hops > 0 && !key.bridge.link.Peer.Stops.Receive
}

// ask makes a request, or gives it more credit once half is used up.
func (d *queueDemand) ask(s *core.Step, key requestKey, q *core.Queue, credit uint64) {
	br := key.bridge
	if r := d.requests[key]; r != nil {
		if left := r.upTo - min(r.received, r.upTo); credit > 0 && left <= credit/2 {
			r.upTo = r.received + credit
			br.sendDemand(s, &network.Demand{ID: r.id, UpTo: r.upTo})
		}
		return
	}
	terms, valid := d.termsFor(key, q)
	if !valid || len(br.requests) >= maxRequests {
		return
	}
	br.lastRequest++
	r := &request{key: key, demand: d, id: br.lastRequest, terms: terms, upTo: credit}
	br.requests[r.id] = r
	d.requests[key] = r
	br.sendDemand(s, &network.Demand{ID: r.id, UpTo: r.upTo, Terms: &terms})
}

func (r *request) withdraw(s *core.Step) {
	br := r.key.bridge
	delete(r.demand.requests, r.key)
	delete(br.requests, r.id)
	if br.link != nil {
		br.sendDemand(s, &network.Demand{ID: r.id, Withdrawn: true})
	}
}

func (br *bridge) sendDemand(s *core.Step, d *network.Demand) {
	br.link.SendBatch(s, network.Packet{Demand: d}.Encode())
}
