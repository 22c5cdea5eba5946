package migrate

import (
	"cmp"
	"fmt"
	"net"
	"slices"

	"github.com/postbag/postbag/internal/schema"
)

const (
	defaultBrokerName  = "postbag"
	defaultDMQ         = "DMQ"
	activeMQDeliveries = 7
	maxPeers           = 256
	loopback           = "127.0.0.1"
	linkPort           = 7422
	dsnFromEnvironment = "${HA_DSN}"
)

// settle turns the plan into a configuration that the broker accepts.
func (im *importer) settle() schema.File {
	c := schema.File{
		Name:              orZero(im.name.settle(im, "name")),
		Data:              settleOrStop(im, &im.data, "data"),
		OpenWire:          orZero(im.openWire.settle(im, "openwire")),
		Stomp:             orZero(im.stomp.settle(im, "stomp")),
		StompWebSocket:    orZero(im.stompWebSocket.settle(im, "stomp_websocket")),
		Sync:              orZero(im.sync.settle(im, "sync")),
		MaxDeliveryNum:    im.maxDeliveries.settle(im, "max_delivery_num"),
		MaxMemory:         im.maxMemory.settle(im, "max_memory"),
		AutoDeleteMessage: im.autoDelete.settle(im, "auto_delete_message"),
		Users:             im.settleUsers(),
	}
	if im.memoryOnly {
		c.Persistent = new(false)
		im.dmq.withdraw(needsStore)
		for _, n := range im.needStore {
			n.walk(func(d *node) { d.unsupported(needsStore) })
			n.needsAction()
		}
	} else {
		c.DeadMessageQueue = im.settleDMQ()
		c.Link, c.Network, c.HA = im.settleLink(c.Name), im.settleNetwork(), im.settleHA()
	}
	dmq := *cmp.Or(c.DeadMessageQueue, new(defaultDMQ))
	c.Queues = im.settleQueues(dmq)
	im.settleForwards(dmq)
	c.Policies = im.settlePolicies()

	if im.sawActiveMQ && !im.sawHitachi && !im.maxDeliveries.claimed() && !im.isOpen("max_delivery_num") {
		c.MaxDeliveryNum = new(activeMQDeliveries)
		im.note("max_delivery_num is %d, as with ActiveMQ's default of 6 redeliveries.", activeMQDeliveries)
	}
	if im.sawStatements && !im.sawActiveMQ {
		c.AutoCreate = new(false)
		im.note("auto_create is false, because Reliable Messaging has only the queues that were created.")
	}
	return c
}

func (im *importer) settleDMQ() *string {
	if im.sawHitachi && !im.sawActiveMQ && !im.dmq.claimed() {
		im.act(nil, "There is no dead message queue, because no RMDeadMessageQueueName names one. Remove dead_message_queue to have Postbag's.")
		return new("")
	}
	if im.sawActiveMQ && !im.dmq.claimed() {
		im.act(nil, "Dead messages go to the queue DMQ, not to ActiveMQ.DLQ. For clients that read the old name, declare it and set dead_message_queue.")
	}
	name := im.dmq.settle(im, "dead_message_queue")
	if orZero(name) != "" && im.queues.byName[*name] == nil {
		im.queues.declare(*name)
		im.note("The dead message queue %q is declared without limits, because no file creates it.", *name)
	}
	return name
}

func (im *importer) settleQueues(dmq string) (queues []schema.Queue) {
	if im.memoryOnly || !slices.ContainsFunc(im.queues.names, func(name string) bool { return im.queues.byName[name].transfer.Peer != "" }) {
		const noTransferQueue = "it is a setting of each transfer queue, and none is imported: give the hrmmkque statements too"
		im.resendCount.withdraw(noTransferQueue)
		im.resendInterval.withdraw(noTransferQueue)
		im.longResendInterval.withdraw(noTransferQueue)
	}
	resendCount := orZero(im.resendCount.settle(im, "transfer.resend_count"))
	resendInterval := orZero(im.resendInterval.settle(im, "transfer.resend_interval"))
	longResendInterval := orZero(im.longResendInterval.settle(im, "transfer.long_resend_interval"))
	for _, name := range im.queues.names {
		q := im.queues.byName[name]
		of := fmt.Sprintf(" of queue %q", name)
		transfer := q.transfer
		if transfer.Peer != "" {
			if im.memoryOnly {
				continue
			}
			if name == dmq {
				q.createdBy.invalid("%q is the dead message queue, which must be a local one", name)
			}
			const nobodyReceives = "it is a transfer queue, from which nobody receives"
			q.mode.withdraw(nobodyReceives)
			q.maxDeliveries.withdraw(nobodyReceives)
			transfer.ResendCount = resendCount
			transfer.ResendInterval = resendInterval
			transfer.LongResendInterval = longResendInterval
			for _, setting := range im.resendSettings {
				im.leaveOpen(setting.node, "queues", name, "transfer", setting.key)
			}
		}
		queues = append(queues, schema.Queue{
			Name:           name,
			MaxMessages:    q.maxMessages.settle(im, "max_messages"+of),
			MaxBytes:       q.maxBytes.settle(im, "max_bytes"+of),
			TTL:            q.ttl.settle(im, "ttl"+of),
			MaxDeliveryNum: q.maxDeliveries.settle(im, "max_delivery_num"+of),
			Mode:           orZero(q.mode.settle(im, "mode"+of)),
			Transfer:       transfer,
		})
	}
	return queues
}

func (im *importer) settleLink(ownName string) (link schema.Link) {
	if len(im.peers.names) == 0 && len(im.network.Discovery) == 0 && !im.takesTransfer {
		return link
	}
	link.Secret = "${LINK_SECRET}"
	im.act(nil, "Set LINK_SECRET to one long random text on all linked brokers. They must all be Postbag, each with a name of its own.")
	link.Listen = orZero(im.linkListen.settle(im, "link.listen"))
	if link.Listen == "" {
		link.Listen = joinAddress(loopback, linkPort)
	}
	if host, _, _ := net.SplitHostPort(link.Listen); plainPlaceholder.MatchString(link.Listen) {
		im.act(nil, "Complete link.listen in the YAML, with a port other than openwire's: the broker does not start until then.")
	} else if isLoopback(host) {
		im.act(nil, "For brokers on other machines, give link.listen an address that they can reach.")
	} else {
		im.act(nil, "link.listen opens %s to whoever knows LINK_SECRET, with or without users.", link.Listen)
	}
	for i, name := range im.peers.names {
		peer := im.peers.byName[name]
		switch {
		case name == cmp.Or(ownName, defaultBrokerName):
			peer.namedBy.invalid("the peer %q has this broker's own name", name)
		case i == maxPeers:
			peer.namedBy.invalid("a broker has at most %d peers", maxPeers)
		case !peer.address.claimed():
			im.act(nil, "Give the peer %q its address, or have it dial in.", name)
		}
		link.Peers = append(link.Peers, schema.Peer{Name: name, Address: orZero(peer.address.settle(im, fmt.Sprintf("the address of peer %q", name)))})
	}
	if len(link.Peers) > 0 {
		im.act(nil, "Each peer's name must be that broker's name setting. Add the brokers that only send to this one to link.peers.")
	}
	return link
}

func (im *importer) settleNetwork() schema.Network {
	if len(im.network.Discovery) == 0 {
		return schema.Network{}
	}
	im.network.MaxHops = orZero(im.maxHops.settle(im, "network.max_hops"))
	im.act(nil, "Whoever knows LINK_SECRET can take messages from every queue that the network's filter lets through.")
	im.act(nil, "Links have a port of their own: 7422 stands for 61616, 7423 for 61617, and so on. A broker that is only dialled needs link.listen and link.secret too.")
	return im.network
}

func (im *importer) settleHA() schema.HA {
	ha := schema.HA{Mode: settleOrStop(im, &im.haMode, "ha.mode")}
	if ha.Mode == databaseStore {
		return im.settleDatabase()
	}
	if ha.Mode != "" {
		im.act(nil, "Run postbag init --config postbag.yaml once, on one node, with data on the volume that all nodes share. No node creates that store by itself.")
	}
	if ha.Mode != databaseLease {
		im.lease.withdraw("ha.mode is not " + databaseLease)
		return ha
	}
	ha.DSN, ha.Lease = dsnFromEnvironment, orZero(im.lease.settle(im, "ha.lease"))
	im.act(nil, "Set HA_DSN to a PostgreSQL connection string, and put data on a volume that all nodes share: the database holds only the lease.")
	return ha
}

func (im *importer) settleDatabase() schema.HA {
	dsn := cmp.Or(orZero(im.dsn.settle(im, "ha.dsn")), dsnFromEnvironment)
	if dsn == dsnFromEnvironment {
		im.act(nil, "Set HA_DSN to a PostgreSQL connection string: the broker does not start until then. For one node without a database, remove ha and set data.")
	}
	im.act(nil, "Run postbag init --config postbag.yaml once, on one node, to create the tables postbag_store*. They need PostgreSQL 13 or later.")
	im.act(nil, "Move the messages with postbag import messages, while ActiveMQ still runs. Postbag neither reads nor changes ActiveMQ's tables.")
	return schema.HA{Mode: databaseStore, DSN: dsn, Lease: orZero(im.lease.settle(im, "ha.lease"))}
}
