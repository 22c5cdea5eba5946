package bridge

import (
	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/network"
)

// remoteSubscription is another broker's subscription, or the pattern of its consumers.
type remoteSubscription struct {
	broker   string
	interest network.Interest
}

// followInterests acts on what other brokers have newly announced or withdrawn.
func (n *Network) followInterests(s *core.Step) {
	for _, change := range n.topology().TakeChanges() {
		d, key := change.Destination, remoteSubscription{change.Broker, change.Interest}
		if change.Served && !d.Topic {
			n.answerWildcard(s, d.Name)
		}
		if !d.Topic && !d.IsPattern() { // the consumers of one queue are known by their demands
			continue
		}
		if change.Served {
			n.advised[key] = n.core.AdviseOfRemote(s, change.Broker, d)
		} else {
			n.core.AdviseOfRemoteEnd(n.advised[key])
			delete(n.advised, key)
		}
	}
	for _, name := range n.deletedQueues {
		n.answerWildcard(s, name)
	}
	n.deletedQueues = nil
}
