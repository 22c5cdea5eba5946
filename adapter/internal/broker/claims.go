package broker

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
)

// absentee is a want whose way is lost, and which keeps its groups until a time.
type absentee struct {
	*draw
	until int64
}

// attachDraws gives each draw a reader. One that has judged groups starts afresh when
// those who claim them have changed.
func (b *Broker) attachDraws(m *demand, q *destination) {
	if m.attachedTo == q {
		return
	}
	m.attachedTo = q
	changed := false
	if slices.ContainsFunc(m.draws, func(d *draw) bool { return d.sawGroups }) {
		claims := m.claimsOn(q)
		changed, m.claims = !maps.Equal(claims, m.claims), claims
	} else {
		m.claims = nil
	}
	for _, d := range m.draws {
		if d.queue == q && (!changed || !d.sawGroups) {
			continue
		}
		d.attach(q, fmt.Sprintf("\x00%d %s", d.id, d.bridge.peer), func(it *queue.Item) bool {
			e := b.envelopeOf(q, it)
			return d.takes(it, e) && (!q.keepsTogether(it) || d.owns(it, e))
		})
	}
}

// claimsOn has no origin for the consumers here.
func (m *demand) claimsOn(q *destination) map[hunger]bool {
	claims := map[hunger]bool{}
	for _, c := range q.consumers {
		claims[hunger{selector: c.selector.source()}] = true
	}
	for _, d := range m.rivals() {
		claims[hunger{d.Origin, d.Selector}] = true
	}
	return claims
}

func (m *demand) rivals() []*draw {
	rivals := slices.Clip(m.draws)
	for _, a := range m.absent {
		rivals = append(rivals, a.draw)
	}
	return rivals
}

func (d *draw) takes(it *queue.Item, e *message.Envelope) bool {
	return uint64(it.Size) <= d.MaxSize && e.Death == nil && d.selector.accepts(e, it.Past().Deliveries+1)
}

// keepsTogether reports whether a message must be handled where its predecessors were.
func (q *destination) keepsTogether(it *queue.Item) bool { return q.Serial || it.Group() != "" }

// owns gives a group to the consumers here if there are any, and otherwise always
// to the same broker.
func (d *draw) owns(it *queue.Item, e *message.Envelope) bool {
	group := it.Group()
	if d.sawGroups = true; d.queue.Serial {
		group = ""
	}
	rank := func(d *draw) uint64 {
		sum := sha256.Sum256([]byte(d.Origin + "\n" + group))
		return binary.BigEndian.Uint64(sum[:])
	}
	own := rank(d)
	return !slices.ContainsFunc(d.queue.consumers, func(c *consumer) bool { return c.selector.accepts(e, it.Past().Deliveries+1) }) &&
		!slices.ContainsFunc(d.demand.rivals(), func(rival *draw) bool { return rank(rival) > own && rival.takes(it, e) })
}

// forgetAbsentees lets others have the groups of the wants that have not come back.
func (b *Broker) forgetAbsentees(m *demand) {
	for h, a := range m.absent {
		if b.uptime >= a.until {
			delete(m.absent, h)
			m.attachedTo = nil
			b.stirDemand(m)
		}
	}
}
