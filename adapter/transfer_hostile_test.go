package adapter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/message"
)

// invented is a batch of one message on a channel that the sender never had.
func invented(channel, number uint64, target string, size int) []byte {
	e := message.Envelope{ID: message.NewID(), Timestamp: 1, Destination: message.Destination{Name: "to.osaka"}, Kind: message.BytesBody, Body: make([]byte, size)}
	return (&transfer.Batch{
		Channel: channel, Source: fmt.Sprint("invented ", channel), Target: target, InOrder: true, Group: transfer.Group{Number: 1}, Floor: 1,
		Messages: []transfer.Message{{Number: number, Envelope: e.Encode()}},
	}).Encode()
}

func (r *relay) inject(packet []byte) { r.with(func() { r.sessions["osaka"].SendBatch(packet) }) }

func (r *relay) awaitWait(t *testing.T, reason string) {
	t.Helper()
	becomes(t, "a report that says "+reason, func() (found bool) {
		r.with(func() {
			found = slices.ContainsFunc(r.waits, func(wait string) bool { return strings.Contains(wait, reason) })
		})
		return found
	}, true)
}

func TestAPeersInventedChannelsGetVerdictsAndAreBounded(t *testing.T) {
	_, osaka, relay := relayed(t, adapter.TransferConfig{})
	const limit = 1024
	for channel := range uint64(limit + 10) {
		relay.inject(invented(channel+1, 1, []string{"DMQ", "$TMP.x"}[channel%2], 1))
	}
	relay.awaitWait(t, "maximum of 1024 unfinished transfers")
	if kept := len(osaka.peer().Inbound); kept != limit || len(relay.heard()) != limit || relay.heard()[0].Verdict != transfer.Unacceptable {
		t.Errorf("%d channels are kept, and %d got a verdict", kept, len(relay.heard()))
	}
	osaka.hasDead()
}

func TestWhatIsHeldForAPeerIsBounded(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{})
	for channel := range uint64(3) {
		relay.inject(invented(channel+1, 2, "elsewhere", 22<<20))
	}
	relay.awaitWait(t, "maximum of 64 MiB")
	if taken := len(relay.heard()); taken != 2 {
		t.Errorf("%d were taken", taken)
	}
	tokyo.send(toOsaka, "in order")
	osaka.holds(orders, "in order")
}

func TestAMalformedPacketClosesTheLinkAndNothingElse(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{})
	for i, c := range []struct {
		to     string
		packet []byte
		cause  string
	}{
		{"osaka", []byte("\xff\xff\xff"), "malformed batch"},
		{"osaka", invented(1, 1, "x", 33<<20), "more than 32 MiB"},
		{"tokyo", []byte("\x01"), "malformed report"},
	} {
		relay.with(func() {
			if c.to == "osaka" {
				relay.sessions[c.to].SendBatch(c.packet)
			} else {
				relay.sessions[c.to].SendReport(c.packet)
			}
			delete(relay.sessions, c.to)
		})
		becomes(t, "the link is closed and made again after a "+c.cause, func() (ok bool) {
			relay.with(func() { ok = len(relay.ends) > i && len(relay.sessions) == 2 })
			return ok
		}, true)
	}
	tokyo.send(toOsaka, "a")
	osaka.holds(orders, "a")
}
