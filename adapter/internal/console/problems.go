package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms/admin"
)

// The limits are those of the alerts in deploy/alerts.yml.
const (
	tooOld          = 15 * time.Minute
	heldTooLong     = 10 * time.Minute
	preparedTooLong = 5 * time.Minute
	diskFillsIn     = 2 * time.Hour
	fullReserves    = 2
)

// rank orders problems, the most pressing last. Those of the whole broker are few, and so come before any queue's.
type rank int

const (
	queueWarning rank = iota
	queueBlocked
	queueGrowing
	brokerWarning
	brokerFault
)

// symptom is one thing that is wrong.
type symptom struct {
	rank rank
	// name is a word or two, and detail a sentence.
	name, detail string
}

func (s symptom) tag() tag {
	if s.rank == queueWarning || s.rank == brokerWarning {
		return tag{s.name, warning}
	}
	return tag{s.name, bad}
}

func tagsOf(symptoms []symptom) (tags []tag) {
	for _, s := range symptoms {
		tags = append(tags, s.tag())
	}
	return tags
}

// problem is all that is wrong with one queue, link, node or disk.
type problem struct {
	subject  cell
	symptoms []symptom
	// messages is how many are affected, if that is known.
	messages int
}

func (p problem) rank() (highest rank) {
	for _, s := range p.symptoms {
		highest = max(highest, s.rank)
	}
	return highest
}

func (p problem) details() string {
	var sentences []string
	for _, s := range p.symptoms {
		sentences = append(sentences, s.detail)
	}
	return strings.Join(sentences, " ")
}

func symptomsOf(q admin.Queue, t trend) (found []symptom) {
	add := func(r rank, name, format string, args ...any) {
		found = append(found, symptom{r, name, fmt.Sprintf(format, args...)})
	}
	if t.gain > 0 && !q.DMQ {
		add(queueGrowing, "growing", "It has grown by %s in %s.", formatCount(t.gain), formatAge(t.gainTime))
	}
	limits := q.Settings
	if (limits.MaxMessages > 0 && q.Depth >= limits.MaxMessages) || (limits.MaxBytes > 0 && q.Bytes >= limits.MaxBytes) {
		add(queueBlocked, "full", "It is at its limit, and takes no more messages.")
	}
	if q.WaitingProducers > 0 {
		add(queueBlocked, "producers wait", "It has no room for %s.", formatSome(q.WaitingProducers, "waiting producer"))
	}
	if q.LongestHold > heldTooLong {
		add(queueBlocked, "held too long", "A consumer has held a message for %s.", formatAge(q.LongestHold))
	}
	if q.WaitingForRoom > 0 {
		add(queueBlocked, "waiting for room", "The handler of %s sends to a full or stopped destination.", formatSome(q.WaitingForRoom, "message"))
	}
	if q.Unattended {
		add(queueWarning, "no consumer", "Messages are ready, and nobody receives them.")
	}
	if q.OldestAge > tooOld && !q.DMQ {
		add(queueWarning, "old messages", "The oldest has waited for %s.", formatAge(q.OldestAge))
	}
	return append(found, stopSymptoms(queueWarning, q.SendStopped, q.ReceiveStopped)...)
}

func stopSymptoms(r rank, sendStopped, receiveStopped bool) (found []symptom) {
	if sendStopped {
		found = append(found, symptom{r, "sending stopped", "An operator has stopped sending."})
	}
	if receiveStopped {
		found = append(found, symptom{r, "receiving stopped", "An operator has stopped receiving."})
	}
	return found
}

func (h *history) diskSymptoms(disk wire.DiskInfo, now time.Time) []symptom {
	free := formatSize(disk.Free)
	left, fills := h.timeToFill(disk, now)
	switch {
	case disk.Free <= disk.Reserve:
		return []symptom{{brokerFault, "disk full", fmt.Sprintf("Only %s is free, so sends are refused. Consumers can still drain.", free)}}
	case disk.Free < fullReserves*disk.Reserve:
		return []symptom{{brokerFault, "disk nearly full", fmt.Sprintf("Only %s is free. Sends are refused at %s.", free, formatSize(disk.Reserve))}}
	case fills && left < diskFillsIn:
		return []symptom{{brokerWarning, "disk filling", fmt.Sprintf("%s is free. At this rate, sends are refused in %s.", free, formatAge(left))}}
	}
	return nil
}

// clusterProblems is for a user that may see links and nodes.
func (h *history) clusterProblems(status wire.Serving, peers []admin.Peer, now time.Time) (found []problem) {
	add := func(kind, name, table string, messages int, symptoms ...symptom) {
		if len(symptoms) > 0 {
			found = append(found, problem{cell{Text: name, Link: "/links#" + table, Note: kind}, symptoms, messages})
		}
	}
	for _, disk := range status.Disks {
		add("disk of a node", disk.Node, "disks", 0, h.diskSymptoms(disk, now)...)
	}
	for _, r := range status.Replicas {
		switch {
		case r.Leader || r.Current:
		case r.Online:
			add("replica", r.Node, "replicas", 0, symptom{brokerWarning, "replica behind", "It lacks " + formatSome(int(r.Lag), "write") + ". Stop no other node."})
		default:
			add("replica", r.Node, "replicas", 0, symptom{brokerFault, "replica down", "It does not answer. Stop no other node."})
		}
	}
	for _, peer := range peers {
		symptoms, backlog := peerSymptoms(peer)
		add("peer", peer.Name, "peers", backlog, symptoms...)
	}
	isListed := func(name string) bool {
		return slices.ContainsFunc(peers, func(p admin.Peer) bool { return p.Name == name && !p.Up })
	}
	for _, b := range status.Bridges {
		switch {
		case !b.Up && !isListed(b.Peer):
			add("bridge", b.Peer, "bridges", b.InDoubt, symptom{brokerFault, "bridge down", "Nothing is forwarded to it or from it."})
		case b.Up && b.Waiting != "":
			add("bridge", b.Peer, "bridges", b.InDoubt, symptom{brokerWarning, "bridge waits", sentence(b.Waiting)})
		}
	}
	for _, b := range status.Brokers {
		if b.Hops == 0 && !isListed(b.Name) {
			add("broker of the network", b.Name, "brokers", b.Backlog, symptom{brokerWarning, "broker away", "There is no route to it."})
		}
	}
	return found
}

func peerSymptoms(peer admin.Peer) (found []symptom, backlog int) {
	if !peer.Up {
		found = append(found, symptom{brokerFault, "link down", strings.TrimSpace("Messages for it wait here. " + sentence(peer.Problem))})
	}
	stuck := 0
	var waiting string
	for _, t := range transfersOf(peer) {
		backlog += t.backlog
		stuck += t.Stuck
		if t.Waiting != "" && peer.Up {
			waiting = t.Waiting
		}
	}
	if stuck > 0 {
		found = append(found, symptom{brokerFault, "transfer stuck", "No dead message queue has taken " + formatSome(stuck, "failed message") + "."})
	}
	stops := stopSymptoms(brokerWarning, peer.SendStopped, peer.ReceiveStopped)
	if waiting != "" && len(stops) == 0 {
		found = append(found, symptom{brokerWarning, "transfer waits", sentence(waiting)})
	}
	return append(found, stops...), backlog
}

// sentence makes one of a broker's remark.
func sentence(remark string) string {
	if remark == "" {
		return ""
	}
	return capitalized(strings.TrimSuffix(remark, ".")) + "."
}
