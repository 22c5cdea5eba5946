//go:build unix && torture

package integration

import (
	"flag"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

var transferMessages = flag.Int("torture.messages", 3000, "how many messages the torture of transfer moves at least")

var transferFaults = []fault{
	{"sender killed", 10, func(x *torture) { x.front.crash() }},
	{"receiver killed", 10, func(x *torture) { x.crash() }},
	{"receiver killed", 2, (*torture).crashDuringRecovery},
	{"both killed", 2, func(x *torture) { x.front.kill(); x.crash(); x.front.start() }},
	{"sender frozen", 1, func(x *torture) { x.freeze(x.front.child) }},
	{"receiver frozen", 1, func(x *torture) { x.freeze(x.child) }},
	{"client killed", 3, (*torture).killClient},
	{"link cut", 8, func(x *torture) { x.eachLink((*proxy).Cut) }},
	{"link cut", 4, func(x *torture) { x.spoilLinks((*proxy).LoseAnswers) }},
	{"link cut", 4, func(x *torture) { x.spoilLinks((*proxy).LoseRequests) }},
	{"link silenced for good", 1, func(x *torture) { x.eachLink((*proxy).LoseAnswers); x.eachLink((*proxy).LoseRequests) }},
}

func (x *torture) eachLink(do func(*proxy)) {
	do(x.front.linkProxy)
	do(x.linkProxy)
}

func (x *torture) spoilLinks(spoil func(*proxy)) {
	x.eachLink(spoil)
	x.linger(100 * time.Millisecond)
	x.eachLink((*proxy).Cut)
}

// The usual torture, with a transfer between its producers and the rest.
func TestTortureOfTransfer(t *testing.T) {
	var sender adapter.Config
	for q, qos := range map[jms.Queue]adapter.QoS{handled: adapter.InOrder, backlog: adapter.InOrder, batched: adapter.ExactlyOnce} {
		sender.Queues = append(sender.Queues, adapter.QueueConfig{
			Name: string(q), MaxMessages: 2000, Transfer: adapter.TransferConfig{Peer: "osaka", Queue: string(q), QoS: qos},
		})
	}
	tokyo, osaka := linkedSites(t, ownProcess, sender, tortureConfig(adapter.Config{}))
	x := beginTorture(t, *tortureSeed, tokyo, osaka, "")
	x.inflict(transferFaults, func() bool {
		// Each fault should find the transfer under way.
		awaitLink(tokyo, "osaka", true)
		kills := x.faults["sender killed"] + x.faults["receiver killed"] + x.faults["both killed"]
		return kills >= *tortureKills && x.ledger.Arrived() >= *transferMessages
	})
	x.pass()
}
