package console

import (
	"cmp"
	"fmt"

	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms/admin"
)

type linksPage struct {
	Search   searchForm
	Buttons  []button
	Sections []section
}

// section is a table under a heading.
type section struct {
	Title string
	Table table
}

// addSection leaves out a list that this broker has no use for.
func addSection[T any](p *pageRequest, page *linksPage, title string, l list[T], items []T) {
	if len(items) > 0 {
		l.below = true
		page.Sections = append(page.Sections, section{title, l.table(p, items)})
	}
}

// showLinks works on a standby too.
func (c *Console) showLinks(p *pageRequest) error {
	page := linksPage{Search: p.searchForm("search", "Search nodes and links")}
	if status := p.frame.Status; p.rights.SeesAll() && status.Ready {
		broker, err := p.connect()
		if err != nil {
			return err
		}
		peers, err := broker.Transfers(p.ctx, admin.TransferQuery{})
		if err != nil {
			return err
		}
		var transfers []transfer
		for _, peer := range peers {
			transfers = append(transfers, transfersOf(peer)...)
		}
		addSection(p, &page, "Replicas", replicaList, status.Replicas)
		addSection(p, &page, "Disks", p.diskList(), status.Disks)
		addSection(p, &page, "Peers", p.peerList(), peers)
		addSection(p, &page, "Transfers", transferList, transfers)
		addSection(p, &page, "Bridges", bridgeList, status.Bridges)
		addSection(p, &page, "Other brokers of the network", brokerList, status.Brokers)
		addSection(p, &page, "Discovered addresses", discoveryList, status.Discovered)
	}
	if p.rights.Admin && c.CanReload {
		page.Buttons = []button{{Text: "Reload the configuration…", Link: "/reload"}}
	}
	return p.showLive("links", "Cluster and links", page)
}

func upOrDown(up bool) cell {
	if up {
		return tagCell("up", good)
	}
	return tagCell("down", bad)
}

var replicaList = list[wire.ReplicaInfo]{
	id: "replicas", noun: "replicas", order: "node", key: func(r wire.ReplicaInfo) string { return r.Node },
	columns: []column[wire.ReplicaInfo]{
		{"Node", nameColumn, func(r wire.ReplicaInfo) cell { return textCell(r.Node) }},
		{"State", wordColumn, func(r wire.ReplicaInfo) cell {
			switch {
			case r.Leader:
				return tagCell("leader", good)
			case r.Current:
				return tagCell("current", good)
			case r.Online:
				return tagCell("behind", warning)
			}
			return tagCell("offline", bad)
		}},
		{"Writes behind", numberColumn, func(r wire.ReplicaInfo) cell { return countCell(r.Lag) }},
	},
}

func (p *pageRequest) diskList() list[wire.DiskInfo] {
	size := func(bytes int64) cell { return cell{Text: formatSize(bytes), order: float64(bytes)} }
	return list[wire.DiskInfo]{
		id: "disks", noun: "disks", order: "node", key: func(d wire.DiskInfo) string { return d.Node },
		columns: []column[wire.DiskInfo]{
			{"Node", nameColumn, func(d wire.DiskInfo) cell {
				return cell{Text: d.Node, Tags: tagsOf(p.console.history.diskSymptoms(d, p.now))}
			}},
			{"Free", numberColumn, func(d wire.DiskInfo) cell { return size(d.Free) }},
			{"Sends stop at", numberColumn, func(d wire.DiskInfo) cell { return size(d.Reserve) }},
			{"Full in", numberColumn, func(d wire.DiskInfo) cell { return ageCell(p.console.history.timeToFill(d, p.now)) }},
		},
	}
}

func (p *pageRequest) peerList() list[admin.Peer] {
	return list[admin.Peer]{
		id: "peers", noun: "peers", order: "peer", key: func(peer admin.Peer) string { return peer.Name },
		columns: []column[admin.Peer]{
			{"Peer", nameColumn, func(peer admin.Peer) cell {
				return cell{Text: peer.Name, Tags: tagsOf(stopSymptoms(brokerWarning, peer.SendStopped, peer.ReceiveStopped))}
			}},
			{"Link", wordColumn, func(peer admin.Peer) cell { return upOrDown(peer.Up) }},
			{"Problem", proseColumn, func(peer admin.Peer) cell { return textCell(peer.Problem) }},
			{"", buttonsColumn, func(peer admin.Peer) cell {
				if !p.rights.Admin {
					return cell{}
				}
				target := link("/links/switch", "name", peer.Name)
				return cell{Buttons: []button{p.switchButton(target, "send", peer.SendStopped), p.switchButton(target, "receive", peer.ReceiveStopped)}}
			}},
		},
	}
}

// transfer is a channel to or from a peer.
type transfer struct {
	admin.Channel
	peer       string
	isOutbound bool
	// backlog is what waits at this end: to be sent, or behind a missing message.
	backlog, inDoubt int
}

func transfersOf(peer admin.Peer) (transfers []transfer) {
	for _, out := range peer.Outbound {
		transfers = append(transfers, transfer{out.Channel, peer.Name, true, out.Backlog, out.InDoubt})
	}
	for _, in := range peer.Inbound {
		transfers = append(transfers, transfer{in.Channel, peer.Name, false, in.Held, 0})
	}
	return transfers
}

func (t transfer) direction() string {
	if t.isOutbound {
		return "to " + t.peer
	}
	return "from " + t.peer
}

var transferList = list[transfer]{
	id: "transfers", noun: "transfers", order: "transfer-queue", key: func(t transfer) string { return t.direction() + " " + t.Source },
	columns: []column[transfer]{
		{"Transfer queue", nameColumn, func(t transfer) cell {
			return cell{Text: t.Source, Link: textIf(t.isOutbound, link("/queue", "name", t.Source))}
		}},
		{"Direction", wordColumn, func(t transfer) cell { return textCell(t.direction()) }},
		{"Target", wordColumn, func(t transfer) cell { return textCell(t.Target) }},
		{"Position", timeColumn, func(t transfer) cell { return textCell(t.Position.String()) }},
		{"Backlog", numberColumn, func(t transfer) cell { return countIf(t.isOutbound, t.backlog) }},
		{"In doubt", numberColumn, func(t transfer) cell { return countIf(t.isOutbound, t.inDoubt) }},
		{"Held", numberColumn, func(t transfer) cell { return countIf(!t.isOutbound, t.backlog) }},
		{"Stuck", numberColumn, func(t transfer) cell { return countCell(t.Stuck) }},
		{"Waiting for", proseColumn, func(t transfer) cell { return textCell(t.Waiting) }},
	},
}

var bridgeList = list[wire.BridgeInfo]{
	id: "bridges", noun: "bridges", order: "to", key: func(b wire.BridgeInfo) string { return b.Peer },
	columns: []column[wire.BridgeInfo]{
		{"To", nameColumn, func(b wire.BridgeInfo) cell { return textCell(b.Peer) }},
		{"State", wordColumn, func(b wire.BridgeInfo) cell { return upOrDown(b.Up) }},
		{"Forwarded", numberColumn, func(b wire.BridgeInfo) cell { return countCell(b.Forwarded) }},
		{"Received", numberColumn, func(b wire.BridgeInfo) cell { return countCell(b.Received) }},
		{"In doubt", numberColumn, func(b wire.BridgeInfo) cell { return countCell(b.InDoubt) }},
		{"Waiting for", proseColumn, func(b wire.BridgeInfo) cell { return textCell(b.Waiting) }},
	},
}

var brokerList = list[wire.RemoteInfo]{
	id: "brokers", noun: "brokers", order: "broker", key: func(b wire.RemoteInfo) string { return b.Name },
	columns: []column[wire.RemoteInfo]{
		{"Broker", nameColumn, func(b wire.RemoteInfo) cell { return textCell(b.Name) }},
		{"Route", wordColumn, func(b wire.RemoteInfo) cell {
			if b.Hops == 0 {
				return tagCell("away", bad)
			}
			return cell{Text: fmt.Sprintf("%s, through %s", formatSome(b.Hops, "hop"), b.Via), order: float64(b.Hops)}
		}},
		{"Subscriptions", numberColumn, func(b wire.RemoteInfo) cell { return countCell(b.Subscriptions) }},
		{"Backlog", numberColumn, func(b wire.RemoteInfo) cell { return countCell(b.Backlog) }},
	},
}

var discoveryList = list[wire.DiscoveryInfo]{
	id: "discovered", noun: "addresses", order: "address", key: func(d wire.DiscoveryInfo) string { return d.Address },
	columns: []column[wire.DiscoveryInfo]{
		{"Address", nameColumn, func(d wire.DiscoveryInfo) cell { return textCell(d.Address) }},
		{"State", wordColumn, func(d wire.DiscoveryInfo) cell { return textCell(d.State) }},
		{"Problem", proseColumn, func(d wire.DiscoveryInfo) cell { return textCell(cmp.Or(d.Problem, none)) }},
	},
}
