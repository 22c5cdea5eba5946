package bridge

import (
	"slices"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/internal/message"
)

// RemoteVirtualQueues implements core.Network.
func (n *Network) RemoteVirtualQueues(topic string) []string {
	if !n.options.Member {
		return nil
	}
	return slices.DeleteFunc(n.topology().VirtualQueues(topic), func(name string) bool { return n.core.Catalog.IsDMQ(name) })
}

// RemoteQueues implements core.Network.
func (n *Network) RemoteQueues(pattern string) []string {
	if !n.options.Member {
		return nil
	}
	return n.topology().QueuesWithMessages(pattern)
}

// announceToWildcards names a queue to the network from its first message on, for as long as a pattern there stands for it.
func (n *Network) announceToWildcards(q *core.Queue) {
	name := q.Def.Name
	if !n.options.Member || name == "" {
		return
	}
	wanted := !q.IsDeleted() && n.topology().HasPatternFor(name) && q.MatchesPatterns()
	interest := network.Interest{Destination: message.Destination{Name: name}}
	switch {
	case wanted && !n.announcedQueues[name] && q.Messages.Counts().Depth > 0 && !n.topology().IsFull():
		n.announcedQueues[name] = true
		n.Announce(interest, 1)
	case !wanted && n.announcedQueues[name]:
		delete(n.announcedQueues, name)
		n.Announce(interest, -1)
	}
}

// queueDeleted has the queue come back if a pattern's consumer here still needs it, to ask for another broker's messages.
func (n *Network) queueDeleted(q *core.Queue) {
	n.announceToWildcards(q)
	if name := q.Def.Name; q.MatchesPatterns() && len(n.RemoteQueues(name)) > 0 {
		n.deletedQueues = append(n.deletedQueues, name)
		n.dirty = true
	}
}

// answerWildcard acts on a pattern, or a queue with messages, that another broker has announced.
func (n *Network) answerWildcard(s *core.Step, name string) {
	if !message.IsPattern(name) {
		n.core.AttachWildcards(s, name)
		return
	}
	for q := range n.core.Catalog.Matching(name) {
		n.announceToWildcards(q)
	}
}
