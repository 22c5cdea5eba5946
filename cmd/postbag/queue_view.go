package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms/admin"
)

type queueObject struct {
	Name               string  `json:"name"`
	DMQ                bool    `json:"dmq"`
	Depth              int     `json:"depth"`
	InFlight           int     `json:"in_flight"`
	Delayed            int     `json:"delayed"`
	WaitingForRoom     int     `json:"waiting_for_room,omitempty"`
	WaitingProducers   int     `json:"waiting_producers,omitempty"`
	Bytes              int64   `json:"bytes"`
	Consumers          int     `json:"consumers"`
	OldestAgeSeconds   float64 `json:"oldest_age_seconds"`
	LongestHoldSeconds float64 `json:"longest_hold_seconds,omitempty"`
	SendStopped        bool    `json:"send_stopped"`
	ReceiveStopped     bool    `json:"receive_stopped"`
	limitsObject
	Transfer *transferObject `json:"transfer,omitempty"`
}

// limitsObject has the limits in force, where 0 is none.
type limitsObject struct {
	Mode           adapter.QueueMode `json:"mode"`
	MaxMessages    int               `json:"max_messages"`
	MaxBytes       int64             `json:"max_bytes"`
	TTLSeconds     float64           `json:"ttl_seconds"`
	MaxDeliveryNum int               `json:"max_delivery_num"`
}

func newLimitsObject(q admin.Queue) limitsObject {
	return limitsObject{modeOf(q), q.Settings.MaxMessages, q.Settings.MaxBytes, q.Settings.TTL.Seconds(), q.DeliveryLimit}
}

type transferObject struct {
	Peer            string      `json:"peer"`
	Queue           string      `json:"queue"`
	QoS             adapter.QoS `json:"qos"`
	LifetimeSeconds float64     `json:"lifetime_seconds"`
}

type purgeObject struct {
	Name   string `json:"name"`
	Purged *int   `json:"purged"`
}

type deletedObject struct {
	Name    string `json:"name"`
	Deleted bool   `json:"deleted"`
}

func newQueueObject(q admin.Queue) queueObject {
	o := queueObject{
		Name: q.Name, DMQ: q.DMQ, Depth: q.Depth, InFlight: q.InFlight, Delayed: q.Delayed, Bytes: q.Bytes,
		WaitingForRoom: q.WaitingForRoom, WaitingProducers: q.WaitingProducers,
		Consumers: q.Consumers, OldestAgeSeconds: q.OldestAge.Seconds(),
		SendStopped: q.SendStopped, ReceiveStopped: q.ReceiveStopped, LongestHoldSeconds: q.LongestHold.Seconds(), limitsObject: newLimitsObject(q),
	}
	if t := q.Settings.Transfer; q.Settings.IsTransfer() {
		o.Transfer = &transferObject{t.Peer, t.Queue, qosOf(!t.Unordered), t.Lifetime.Seconds()}
	}
	return o
}

var queueListing = listing[admin.Queue, queueObject]{
	header: []string{"NAME", "DEPTH", "IN FLIGHT", "DELAYED", "SIZE", "CONSUMERS", "OLDEST", "SEND", "RECEIVE"},
	object: func(q admin.Queue) (queueObject, error) { return newQueueObject(q), nil },
	row: func(q admin.Queue) ([]string, error) {
		return []string{
			q.Name, strconv.Itoa(q.Depth), strconv.Itoa(q.InFlight), strconv.Itoa(q.Delayed), formatSize(q.Bytes),
			strconv.Itoa(q.Consumers), formatOldest(q), formatStopped(q.SendStopped), formatStopped(q.ReceiveStopped),
		}, nil
	},
}

func queueDetails(q admin.Queue) [][]string {
	name, leaving := q.Name, "Receive"
	if q.Settings.IsTransfer() {
		leaving = "Transmit"
	}
	if q.DMQ {
		name += " (the dead message queue)"
	}
	stops := [][]string{{"Send", formatStopped(q.SendStopped)}, {leaving, formatStopped(q.ReceiveStopped)}}
	rows := slices.Concat([][]string{{"Name", name}}, figureRows(q), stops, limitRows(q), waitingRows(q))
	if t := q.Settings.Transfer; q.Settings.IsTransfer() {
		return append(rows, []string{"Transfer to", fmt.Sprintf("queue %q of peer %q", t.Queue, t.Peer)},
			[]string{"QoS", string(qosOf(!t.Unordered))}, []string{"Lifetime", formatLimit(t.Lifetime, time.Duration.String)})
	}
	return append(rows, deliveryRows(q)...)
}

func figureRows(q admin.Queue) [][]string {
	rows := [][]string{
		{"Depth", strconv.Itoa(q.Depth)},
		{"In flight", strconv.Itoa(q.InFlight)},
		{"Delayed", strconv.Itoa(q.Delayed)},
		{"Size", formatSize(q.Bytes)},
		{"Consumers", strconv.Itoa(q.Consumers)},
		{"Oldest", formatOldest(q)},
	}
	if q.LongestHold > 0 {
		rows = append(rows, []string{"Longest hold", formatSpan(q.LongestHold) + " (postbag consumer list names the holder)"})
	}
	return rows
}

func limitRows(q admin.Queue) [][]string {
	return [][]string{
		{"Max messages", formatLimit(q.Settings.MaxMessages, strconv.Itoa)},
		{"Max bytes", formatLimit(q.Settings.MaxBytes, formatSize)},
		{"TTL", formatLimit(q.Settings.TTL, time.Duration.String)},
	}
}

func waitingRows(q admin.Queue) (rows [][]string) {
	if q.WaitingProducers > 0 {
		rows = append(rows, []string{"Waiting producers", strconv.Itoa(q.WaitingProducers)})
	}
	if q.WaitingForRoom > 0 {
		rows = append(rows, []string{"Waiting for room", strconv.Itoa(q.WaitingForRoom) + " (their handler sends to a full or stopped destination)"})
	}
	return rows
}

func deliveryRows(q admin.Queue) [][]string {
	return [][]string{{"Mode", string(modeOf(q))}, {"Max delivery num", formatLimit(q.DeliveryLimit, strconv.Itoa)}}
}

func modeOf(q admin.Queue) adapter.QueueMode {
	if q.Settings.Serial {
		return adapter.Serial
	}
	return adapter.Parallel
}

func formatSize(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func formatOldest(q admin.Queue) string {
	if q.Depth == 0 {
		return "-"
	}
	return formatSpan(q.OldestAge)
}

func formatStopped(stopped bool) string {
	if stopped {
		return "stopped"
	}
	return "open"
}

func formatLimit[T ~int | ~int64](limit T, format func(T) string) string {
	if limit == 0 {
		return "no limit"
	}
	return format(limit)
}
