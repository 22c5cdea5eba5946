package migrate

import (
	"cmp"
	"math"
	"regexp"
	"time"

	"github.com/postbag/postbag/internal/schema"
)

func (im *importer) hitachiStatements(all *node) {
	for _, s := range all.below(statement) {
		im.sawHitachi = true
		im.sawStatements = true
		switch s.name {
		case makeQueue:
			im.queueStatement(s)
		case makeAddress:
			im.addressStatement(s)
		default:
			s.breaks("only hrmmkque and hrmmkaddr are imported: make this change in the YAML, or with postbag queue")
		}
	}
}

func (im *importer) queueStatement(s *node) {
	// Without one of these it is not known which queue to declare.
	for _, n := range []*node{s, s.flag("-t"), s.flag("-a"), s.flag("-v")} {
		im.leaveQueueOpen(n)
	}
	name, ok := s.identifier()
	kind := "local"
	if t := s.flag("-t"); t != nil && ok {
		kind, ok = t.oneOf("local", "transmit", "shr_send", "shr_receive")
	}
	var transfer schema.Transfer
	switch {
	case !ok:
	case kind == "transmit":
		transfer, ok = im.transferOptions(s)
	case kind != "local":
		s.breaks(noSharedQueues)
		return
	case cmp.Or(s.flag("-a"), s.flag("-v")) != nil:
		s.invalid("-a and -v need -t transmit")
	}
	if !ok {
		s.judgeRest(Unsupported, "the queue is left out, since its name, kind or target is not known")
		s.needsAction()
		return
	}
	q := im.queues.declare(name)
	if q.createdBy != nil && q.transfer != transfer {
		s.invalid("%s creates %q too, as another kind of queue or with another target", q.createdBy.place(), name)
	}
	q.createdBy = s
	q.transfer = transfer
	s.mapped("queues")
	s.flag("-t").mapped("the kind of queue")
	im.systemName(s.flag("-S"))
	im.leaveOpen(s.flag("-n"), "queues", name, "max_messages")
	im.leaveOpen(s.flag("-e"), "queues", name, "ttl")
	im.leaveOpen(s.flag("-d"), "queues", name, "mode")
	if kind == "transmit" {
		im.leaveOpen(s.flag("-j"), "queues", name, "transfer", "qos")
		im.leaveOpen(s.flag("-s"), "queues", name, "transfer", "lifetime")
	}

	if limit, ok := s.flag("-n").number(1, math.MaxInt32); ok {
		s.flag("-n").mapped("max_messages")
		q.maxMessages.propose(s.flag("-n"), limit)
	} else if s.flag("-n") == nil {
		s.mapped("queues, with Hitachi's default max_messages: %d", hitachiMaxMessages)
		q.maxMessages.propose(s, hitachiMaxMessages)
	}
	if ttl, ok := s.flag("-e").duration(time.Second, 0); ok {
		s.flag("-e").mapped("ttl: %v, where 0 means no limit", ttl)
		q.ttl.propose(s.flag("-e"), ttl)
	}
	switch mode, _ := s.flag("-d").oneOf("serial", "parallel", "parallel_unit_order"); mode {
	case "serial", "parallel":
		s.flag("-d").mapped("mode")
		q.mode.propose(s.flag("-d"), mode)
	case "parallel_unit_order":
		s.flag("-d").changed("mode: parallel; senders must put the unit's identifier in JMSXGroupID, which keeps its order")
		s.flag("-d").needsAction()
		q.mode.propose(s.flag("-d"), "parallel")
	}
	switch persistence, _ := s.flag("-m").oneOf("persistent", "non_persistent"); persistence {
	case "persistent":
		s.flag("-m").mapped("messages are persistent by default")
	case "non_persistent":
		s.flag("-m").changed("persistence belongs to a message: send with jms.NonPersistent")
	}
	s.flag("-c").unsupported("Postbag chooses by itself which messages are in memory")
	s.flag("-x").unsupported("a queue has one name, and no display name")
	s.flag("-r").unsupported("messages are in the data directory, not in a database")
}

func (im *importer) transferOptions(s *node) (t schema.Transfer, ok bool) {
	a := s.flag("-a")
	v := s.flag("-v")
	j := s.flag("-j")
	if a == nil || v == nil && s.flag("-y") == nil {
		s.invalid("-t transmit needs -a for the peer, and -v for its queue")
		return t, false
	}
	if v == nil {
		s.flag("-y").unsupported("a transfer queue must name the peer's queue: give -v instead")
	}
	peer, hasPeer := a.identifier()
	queue, hasQueue := v.identifier()
	if !hasPeer || !hasQueue {
		return t, false
	}
	t = schema.Transfer{Peer: peer, Queue: queue, QoS: "exactly_once"}
	a.mapped("transfer.peer, and link.peers")
	v.mapped("transfer.queue")
	im.peers.declare(peer).namedBy = a
	im.needStore = append(im.needStore, s)
	if qos, ok := j.oneOf("exactly_once", "in_order"); ok {
		t.QoS = qos
		j.mapped("transfer.qos")
	} else if j == nil {
		im.note("A transfer queue without -j has qos: exactly_once, which keeps no order.")
	}
	t.Lifetime, ok = s.flag("-s").duration(time.Second, 0)
	if ok {
		s.flag("-s").mapped("transfer.lifetime: %v", t.Lifetime)
	}
	s.flag("-i").unsupported("Postbag does not speak the SOAP transfer protocol")
	s.flag("-g").unsupported("a group has no lifetime")
	return t, true
}

var webAddress = regexp.MustCompile(`^(?i)https?://`)

func (im *importer) addressStatement(s *node) {
	name, ok := s.identifier()
	if s.isUnresolved() {
		im.peers.declare(s.awaits("link.peers")).namedBy = s
	}
	if !ok {
		return
	}
	peer := im.peers.declare(name)
	peer.namedBy = s
	s.changed("link.peers; that system must be Postbag too, which does not speak the SOAP transfer protocol")
	s.needsAction()
	im.needStore = append(im.needStore, s)
	im.systemName(s.flag("-S"))
	for _, o := range s.children {
		if (o == s.flag("-u") || webAddress.MatchString(o.value)) && o.isUnresolvedURL() {
			peer.address.propose(o, o.awaits("that peer's address"))
			continue
		}
		if !webAddress.MatchString(o.value) {
			continue
		}
		if u, ok := o.url(); ok && u.host != "" {
			address := joinAddress(u.host, linkPort)
			o.changed("the peer's address: %s, which must be its link.listen", address)
			peer.address.propose(o, address)
			if u.scheme == "https" {
				im.act(o, "The peer %q was reached by HTTPS. Its link needs tls at both ends, with tls.ca for a private authority.", name)
				im.awaitTLS()
			}
		}
	}
	s.judgeRest(Unsupported, "a peer has only an address, and link.secret for a login")
}
