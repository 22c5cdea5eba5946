package bridge

import (
	"math"
	"slices"
	"strconv"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
)

// maxApart bounds the destinations of one outbox that pause alone. Further ones pause together.
const maxApart = 16

func (o *outbox) dropRoutes() {
	for _, c := range o.routes {
		c.detach()
	}
	o.routes = nil
}

func (o *outbox) updateRoutes() {
	m := o.network.topology()
	if o.routedVersion == m.TopologyVersion && len(o.routes) > 0 {
		return
	}
	o.dropRoutes()
	o.routedVersion = m.TopologyVersion
	usual := m.RouteTo(o.broker, message.Destination{})
	for _, br := range o.network.up {
		if usual.Via != br.peer && (usual.Hops == 0 || !m.HasFilters()) {
			continue
		}
		o.addRoute(br, message.Destination{})
		for _, to := range o.apart {
			o.addRoute(br, to)
		}
	}
}

// addRoute adds a consumer for one destination, or with the zero one for all that are not apart.
func (o *outbox) addRoute(br *bridge, only message.Destination) {
	q, m := o.queue, o.network.topology()
	c := &remoteConsumer{bridge: br, upTo: math.MaxUint64, only: only}
	o.routes = append(o.routes, c)
	if len(o.apart) == 0 && !m.HasFilters() {
		c.attach(q, "", nil)
		return
	}
	c.attach(q, strconv.Itoa(len(o.routes)), func(it *queue.Item) bool {
		to := q.Envelope(it).Destination
		return o.routeOf(to) == only && m.RouteTo(o.broker, to).Via == br.peer
	})
}

func (o *outbox) routeOf(to message.Destination) message.Destination {
	if slices.Contains(o.apart, to) {
		return to
	}
	return message.Destination{}
}

// pause holds back the destination of a message that a neighbour has no room for, so that one full subscription stops no other topic.
func (o *outbox) pause(s *core.Step, br *bridge, it *queue.Item) {
	var to message.Destination
	if it.Body != nil { // it was sent a moment ago
		to = o.queue.Envelope(it).Destination
	}
	if it.Body != nil && len(o.apart) < maxApart && !slices.Contains(o.apart, to) {
		o.apart = append(o.apart, to)
		o.dropRoutes()
		o.updateRoutes()
	}
	for _, c := range o.routes {
		if c.bridge == br && (it.Body == nil || c.only == o.routeOf(to)) {
			c.pausedUntil = s.After(core.RetryEvery)
		}
	}
}
