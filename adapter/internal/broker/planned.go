package broker

import (
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
)

// noMessages is every planned queue's index. It is only read.
var noMessages = queue.New()

// planned stands for a queue that is created only once a message for it has been admitted.
func planned(d definition) *destination { return &destination{Queue: noMessages, definition: d} }

func (q *destination) isPlanned() bool { return q.Queue == noMessages }

func (b *Broker) queueOrPlanned(name string) *destination {
	if q := b.named[name]; q != nil {
		return q
	}
	return planned(definition{Name: name})
}

// roomForPlanned reports why the placements' planned queues cannot all be created.
func (b *Broker) roomForPlanned(placements []placement) error {
	queues, outboxes := map[string]bool{}, map[string]bool{}
	for _, p := range placements {
		switch q := p.queue; {
		case !q.isPlanned():
		case q.Outbox != "":
			outboxes[q.Outbox] = true
		default:
			queues[q.Name] = true
		}
	}
	if len(outboxes) > 0 && len(b.net.outboxes)+len(outboxes) > network.MaxBrokers {
		return fault.New(fault.LimitExceeded, "messages wait here for %d other brokers: forget those that are gone", network.MaxBrokers)
	}
	return b.roomForQueues(len(queues) + len(outboxes))
}

// createIfPlanned returns the real queue, which an earlier placement may have created.
func (b *Broker) createIfPlanned(q *destination) *destination {
	switch {
	case !q.isPlanned():
		return q
	case b.named[q.Name] != nil:
		return b.named[q.Name]
	case b.net.outboxes[q.Outbox] != nil:
		return b.net.outboxes[q.Outbox]
	}
	return b.createQueue(q.definition)
}
