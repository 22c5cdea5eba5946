package main

import (
	"cmp"
	"strconv"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms/admin"
)

type peerObject struct {
	Peer           string           `json:"peer"`
	Up             bool             `json:"up"`
	Problem        string           `json:"problem"`
	SendStopped    bool             `json:"send_stopped"`
	ReceiveStopped bool             `json:"receive_stopped"`
	Outbound       []outboundObject `json:"outbound"`
	Inbound        []inboundObject  `json:"inbound"`
}

type outboundObject struct {
	channelObject
	Backlog int `json:"backlog"`
	InDoubt int `json:"in_doubt"`
}

type inboundObject struct {
	channelObject
	Held int `json:"held"`
}

type channelObject struct {
	Source string      `json:"source"`
	Target string      `json:"target"`
	QoS    adapter.QoS `json:"qos"`
	admin.Position
	Closed           bool            `json:"closed"`
	Waiting          string          `json:"waiting"`
	Stuck            int             `json:"stuck"`
	OldestAgeSeconds float64         `json:"oldest_age_seconds"`
	Messages         []transitObject `json:"messages"`
}

type transitObject struct {
	ID    string      `json:"id"`
	State admin.State `json:"state"`
	admin.Position
	Cause      dmq.Cause `json:"cause,omitempty"`
	Detail     string    `json:"detail,omitempty"`
	AgeSeconds float64   `json:"age_seconds"`
}

func qosOf(inOrder bool) adapter.QoS {
	if inOrder {
		return adapter.InOrder
	}
	return adapter.ExactlyOnce
}

func newPeerObject(p admin.Peer) peerObject {
	o := peerObject{p.Name, p.Up, p.Problem, p.SendStopped, p.ReceiveStopped, []outboundObject{}, []inboundObject{}}
	for _, c := range p.Outbound {
		o.Outbound = append(o.Outbound, outboundObject{newChannelObject(c.Channel), c.Backlog, c.InDoubt})
	}
	for _, c := range p.Inbound {
		o.Inbound = append(o.Inbound, inboundObject{newChannelObject(c.Channel), c.Held})
	}
	return o
}

func newChannelObject(c admin.Channel) channelObject {
	o := channelObject{c.Source, c.Target, qosOf(c.InOrder), c.Position, c.Closed, c.Waiting, c.Stuck, c.OldestAge.Seconds(), []transitObject{}}
	for _, m := range c.Messages {
		o.Messages = append(o.Messages, transitObject{m.ID, m.State, m.Position, m.Cause, m.Detail, m.Age.Seconds()})
	}
	return o
}

func printPeers(out *console, peers []admin.Peer) error {
	if out.asJSON {
		for _, p := range peers {
			if err := out.printJSON(newPeerObject(p)); err != nil {
				return err
			}
		}
		return nil
	}
	if len(peers) == 0 {
		out.note("no peers")
		return nil
	}
	return out.printTables(peerTables(peers))
}

func peerTables(peers []admin.Peer) [][][]string {
	links := [][]string{{"PEER", "LINK", "SEND", "RECEIVE", "PROBLEM"}}
	outbound := [][]string{{"QUEUE", "TO PEER", "TARGET", "QOS", "POSITION", "BACKLOG", "IN DOUBT", "STUCK", "OLDEST", "WAITING"}}
	inbound := [][]string{{"FROM PEER", "QUEUE", "TARGET", "QOS", "POSITION", "HELD", "STUCK", "OLDEST", "WAITING"}}
	messages := [][]string{{"PEER", "QUEUE", "POSITION", "STATE", "AGE", "MESSAGE ID", "DETAIL"}}
	list := func(peer string, c admin.Channel) {
		for _, m := range c.Messages {
			messages = append(messages, []string{peer, c.Source, formatPosition(m.Position, false), string(m.State), formatAge(m.Age), m.ID, m.Detail})
		}
	}
	for _, p := range peers {
		links = append(links, []string{p.Name, formatChoice(p.Up, "up", "down"), formatStopped(p.SendStopped), formatStopped(p.ReceiveStopped), p.Problem})
		for _, c := range p.Outbound {
			outbound = append(outbound, []string{
				c.Source, p.Name, c.Target, string(qosOf(c.InOrder)), formatPosition(c.Position, false),
				strconv.Itoa(c.Backlog), strconv.Itoa(c.InDoubt), strconv.Itoa(c.Stuck), formatAge(c.OldestAge), cmp.Or(c.Waiting, "-"),
			})
			list(p.Name, c.Channel)
		}
		for _, c := range p.Inbound {
			inbound = append(inbound, []string{
				p.Name, c.Source, c.Target, string(qosOf(c.InOrder)), formatPosition(c.Position, c.Closed),
				strconv.Itoa(c.Held), strconv.Itoa(c.Stuck), formatAge(c.OldestAge), cmp.Or(c.Waiting, "-"),
			})
			list(p.Name, c.Channel)
		}
	}
	return [][][]string{links, outbound, inbound, messages}
}

func formatPosition(at admin.Position, closed bool) string {
	switch {
	case at.Group == 0:
		return "-"
	case closed:
		return at.String() + " (closed)"
	}
	return at.String()
}

func formatAge(age time.Duration) string {
	if age == 0 {
		return "-"
	}
	return age.Round(time.Second).String()
}
