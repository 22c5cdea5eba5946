package adapter_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// lifetime is long enough for a message that should arrive in time to do so on a busy machine.
const lifetime = 4 * time.Second

func (r *relay) awaitVerdicts(t *testing.T, more int) {
	t.Helper()
	before := len(r.heard())
	becomes(t, "more verdicts", func() bool { return len(r.heard()) >= before+more }, true)
}

func TestT2_AMessageIsResentUntilItsVerdictComesAndArrivesOnce(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{})
	relay.loseVerdicts(true)
	tokyo.send(toOsaka, "a", "b")
	osaka.holds(orders, "a", "b")
	relay.awaitVerdicts(t, 5)
	tokyo.restart()
	osaka.restart()
	relay.awaitVerdicts(t, 5)
	tokyo.holds(toOsaka, "a", "b")
	relay.loseVerdicts(false)
	tokyo.holds(toOsaka)
	osaka.holds(orders, "a", "b")
}

func TestT2_ARepeatIsDroppedHoweverLateItComes(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{})
	for _, text := range []string{"a", "b", "c"} { // each in a group of its own
		tokyo.send(toOsaka, text)
		tokyo.holds(toOsaka)
		tokyo.restart()
	}
	osaka.do(&wire.PurgeQueue{Name: string(orders)})
	osaka.restart()
	tokyo.send(toOsaka, "d")
	tokyo.holds(toOsaka)
	relay.replay(&relay.passed)
	tokyo.send(toOsaka, "e")
	osaka.holds(orders, "d", "e")
}

func TestT2_ExactlyOnceDoesNotWaitForALostMessage(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{QoS: adapter.ExactlyOnce})
	relay.lose("a")
	tokyo.send(toOsaka, "a", "b", "c")
	osaka.holds(orders, "b", "c")
	relay.lose()
	tokyo.holds(toOsaka)
	osaka.holds(orders, "b", "c", "a")
}

func TestT3_AnEarlyMessageIsHeldDurablyAndOutOfSight(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{})
	relay.lose("b")
	tokyo.send(toOsaka, "a", "b", "c", "d")
	osaka.hasHeld(2)
	tokyo.holds(toOsaka, "b")
	osaka.restart()
	osaka.hasHeld(2)
	osaka.holds(orders, "a")
	if queues := string(osaka.do(&wire.ListQueues{All: true})); strings.Count(queues, `"name"`) != 2 {
		t.Errorf("there is more to see than the DMQ and orders: %s", queues)
	}
	relay.lose()
	osaka.holds(orders, "a", "b", "c", "d")
	osaka.hasHeld(0)
}

func TestT3_HeldMessagesWaitForRoomInTheirOrder(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{}, func(_, osaka *adapter.Config) {
		osaka.Queues = []adapter.QueueConfig{{Name: string(orders), MaxMessages: 2}}
	})
	relay.lose("a")
	tokyo.send(toOsaka, "a", "b", "c", "d")
	osaka.hasHeld(3)
	relay.lose()
	osaka.holds(orders, "a", "b")
	tokyo.restart() // what follows is in a new group, which must wait for the last
	tokyo.send(toOsaka, "e")
	becomes(t, "the sender waits", func() bool { return tokyo.outbound().Waiting != "" }, true)
	osaka.do(&wire.PurgeQueue{Name: string(orders)})
	osaka.holds(orders, "c", "d")
	osaka.do(&wire.PurgeQueue{Name: string(orders)})
	osaka.holds(orders, "e")
}

func TestT4_ALateMessageIsRefusedAndGoesToTheSendersDMQ(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{Lifetime: lifetime})
	relay.lose("late")
	tokyo.send(toOsaka, "late")
	tokyo.hasInDoubt(1)
	becomes(t, "its lifetime is over", func() bool { return tokyo.outbound().OldestAge > lifetime+time.Second }, true)
	tokyo.hasDead()
	relay.lose()
	tokyo.hasDead("late transfer_expired")
	tokyo.send(toOsaka, "next")
	osaka.holds(orders, "next")
	osaka.hasDead()
}

func TestT4_ALifetimeThatEndsWhileTheQueueIsStoppedIsAFailure(t *testing.T) {
	tokyo, osaka, _ := relayed(t, adapter.TransferConfig{Lifetime: lifetime}, func(tokyo, osaka *adapter.Config) {
		osaka.Queues = []adapter.QueueConfig{{Name: string(orders)}}
	})
	osaka.do(&wire.StopQueue{Name: string(orders), Send: true, Stopped: true})
	tokyo.send(toOsaka, "a", "b")
	tokyo.hasDead("a transfer_expired", "b transfer_expired")
	osaka.holds(orders)
}

func TestT5_AHeldMessageWhoseLifetimeEndsGoesToTheReceiversDMQ(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{Lifetime: lifetime})
	relay.lose("a")
	tokyo.send(toOsaka, "a", "b")
	osaka.hasHeld(1)
	osaka.restart()
	osaka.hasDead("b transfer_expired")
	relay.lose()
	tokyo.hasDead("a transfer_expired")
	tokyo.send(toOsaka, "c")
	osaka.holds(orders, "c")

	// D8: it returns to the queue that it was bound for.
	entry := osaka.entries()[0]
	if entry.Origin != orders || !entry.Message.Expiration().IsZero() {
		t.Errorf("its origin is %v, and its expiry %v", entry.Origin, entry.Message.Expiration())
	}
	_, err := dmq.New(osaka.session).Reregister(t.Context(), entry.ID)
	osaka.check(err)
	osaka.holds(orders, "c", "b")
}

func TestT6_ADamagedMessageGoesToTheSendersDMQAndThoseHeldBehindItToTheReceivers(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{})
	relay.lose("b")
	tokyo.send(toOsaka, "a", "b", "c", "d")
	osaka.hasHeld(2)
	relay.damage("b")
	relay.lose()
	tokyo.hasDead("b transfer_failed")
	osaka.hasDead("c order_broken", "d order_broken")
	osaka.holds(orders, "a")
	if entry := tokyo.entries()[0]; entry.Origin != toOsaka || !strings.Contains(entry.Detail, "malformed") {
		t.Errorf("its origin is %v, and the detail %q", entry.Origin, entry.Detail)
	}

	relay.damage()
	_, err := dmq.New(tokyo.session).Reregister(t.Context(), tokyo.entries()[0].ID)
	tokyo.check(err)
	osaka.holds(orders, "a", "b")
}

// breakOrder has "b" fail while "c" is held.
func breakOrder(tokyo, osaka *site, relay *relay) {
	tokyo.Helper()
	relay.lose("b")
	tokyo.send(toOsaka, "b", "c")
	osaka.hasHeld(1)
	relay.damage("b")
	relay.lose()
}

func (s *site) hasStuck(count int) {
	s.Helper()
	becomes(s.T, "stuck", func() int {
		peer := s.peer()
		return append(peer.Outbound, wire.OutboundInfo{})[0].Stuck + append(peer.Inbound, wire.InboundInfo{})[0].Stuck
	}, count)
}

func TestT7_AFullDMQIsTriedUntilItHasRoom(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{}, func(tokyo, osaka *adapter.Config) {
		for _, c := range []*adapter.Config{tokyo, osaka} {
			c.Queues = append(c.Queues, adapter.QueueConfig{Name: "DMQ", MaxMessages: 1}, adapter.QueueConfig{Name: "brief", TTL: 1})
			c.AutoDeleteMessage = true // it is not for a DMQ that exists
		}
	})
	for _, s := range []*site{tokyo, osaka} {
		s.send("brief", "filler")
		s.hasDead("filler expired")
	}
	breakOrder(tokyo, osaka, relay)
	tokyo.send(toOsaka, "d")
	tokyo.hasStuck(1)
	tokyo.send(toOsaka, "e")
	becomes(t, "the link carries on", func() bool { return slices.Contains(osaka.browse(orders), "e") }, true)
	tokyo.restart()
	tokyo.hasStuck(1)
	tokyo.do(&wire.PurgeQueue{Name: "DMQ"})
	tokyo.hasDead("b transfer_failed")
	osaka.restart()
	osaka.do(&wire.PurgeQueue{Name: "DMQ"})
	osaka.hasDead("c order_broken")
}

func TestT7_WithNoDMQAMessageStaysInSightUnlessAutoDeleteIsOn(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{}, func(tokyo, osaka *adapter.Config) { tokyo.NoDMQ, osaka.NoDMQ = true, true })
	breakOrder(tokyo, osaka, relay)
	tokyo.hasStuck(1)
	osaka.hasStuck(1)
	tokyo.send(toOsaka, "d")
	osaka.holds(orders, "d")
	tokyo.holds(toOsaka, "b")
	if m := osaka.inbound().Messages[0]; m.State != wire.Stuck || m.Cause != "order_broken" || !strings.HasPrefix(m.ID, "ID:") {
		t.Errorf("it is listed as %+v", m)
	}
	for _, s := range []*site{tokyo, osaka} {
		s.config.AutoDeleteMessage = true
		s.restart()
	}
	tokyo.holds(toOsaka)
	becomes(t, "the age of what the receiver has left", func() time.Duration { return osaka.inbound().OldestAge }, 0)
	osaka.holds(orders, "d")
}

func TestT8_LaterMessagesTravelInANewGroupInTheirOrder(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{})
	relay.lose("a", "bad", "c", "d")
	tokyo.send(toOsaka, "a", "bad", "c", "d")
	tokyo.hasInDoubt(4)
	relay.damage("bad")
	relay.lose("a", "d")
	tokyo.hasDead("bad transfer_failed")
	tokyo.send(toOsaka, "e")
	tokyo.hasInDoubt(2)
	if at := tokyo.outbound().Position; at != (wire.Position{Group: 1, Number: 1}) {
		t.Fatalf("without a verdict, a message moved on to %v", at)
	}
	relay.lose()
	osaka.holds(orders, "a", "c", "d", "e")
	if at := osaka.inbound().Position; at != (wire.Position{Group: 2, Number: 5}) {
		t.Errorf("the position is %v", at)
	}
	relay.replay(&relay.lost)
	tokyo.send(toOsaka, "f")
	osaka.holds(orders, "a", "c", "d", "e", "f")
	osaka.hasDead()
}

func TestT10_ARepeatGetsItsOriginalVerdictEvenOnceItHasExpired(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{Lifetime: lifetime})
	relay.loseVerdicts(true)
	tokyo.send(toOsaka, "a")
	osaka.holds(orders, "a")
	becomes(t, "its lifetime is over", func() bool { return tokyo.outbound().OldestAge > lifetime+time.Second }, true)
	relay.loseVerdicts(false)
	tokyo.holds(toOsaka)
	tokyo.hasDead()
	osaka.holds(orders, "a")
}

func TestT10_OnlyAnOperatorSettlesAMessageInDoubt(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{})
	relay.lose("a", "b")
	tokyo.send(toOsaka, "a", "b", "c")
	osaka.hasHeld(1)
	tokyo.hasInDoubt(2)
	tokyo.do(&wire.PurgeQueue{Name: string(toOsaka)})
	if _, err := tokyo.ask(&wire.DeleteQueue{Name: string(toOsaka)}); !errors.Is(err, jms.ErrInUse) {
		t.Fatalf("deleting the queue gave %v", err)
	}
	tokyo.stop()
	local := tokyo.config
	local.Queues = []adapter.QueueConfig{{Name: string(toOsaka)}}
	if _, err := adapter.Start(t.Context(), local); err == nil || !strings.Contains(err.Error(), "in doubt") {
		t.Fatalf("making the queue local gave %v", err)
	}
	renamed := tokyo.config
	renamed.Name = "edo"
	if _, err := adapter.Start(t.Context(), renamed); err == nil || !strings.Contains(err.Error(), `keep the name "tokyo"`) {
		t.Fatalf("renaming the broker gave %v", err)
	}
	tokyo.restart()

	listed := tokyo.outbound().Messages
	if _, err := tokyo.ask(&wire.AbandonTransfer{Queue: string(toOsaka), Messages: []string{"1/1", "1/3"}}); !errors.Is(err, jms.ErrNoMessage) {
		t.Fatalf("abandoning a message that has its verdict gave %v", err)
	}
	tokyo.hasInDoubt(2)
	tokyo.do(&wire.AbandonTransfer{Queue: string(toOsaka), Messages: []string{listed[0].ID, listed[1].Position.String()}})
	tokyo.hasDead("a in_doubt", "b in_doubt")
	if detail := tokyo.entries()[0].Detail; !strings.Contains(detail, "possibly delivered") {
		t.Errorf("the detail is %q", detail)
	}
	osaka.holds(orders, "c")
}

func TestT11_AnOperatorSeesWhatIsHeldAndSkipsTheMissingNumber(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{})
	relay.lose("b", "d")
	tokyo.send(toOsaka, "a", "b", "c", "d", "e")
	osaka.hasHeld(2)
	in := osaka.inbound()
	if in.Position.String() != "1/2" || in.Messages[0].Position.String() != "1/3" || in.Messages[1].Position.String() != "1/5" {
		t.Fatalf("the status is %+v", in)
	}
	skip := func(number uint64) *wire.SkipTransfer {
		return &wire.SkipTransfer{Peer: "tokyo", Source: string(toOsaka), Position: wire.Position{Group: 1, Number: number}}
	}
	for _, number := range []uint64{1, 3, 4, 6} {
		if _, err := osaka.ask(skip(number)); !errors.Is(err, jms.ErrIllegalState) {
			t.Errorf("skipping number %d gave %v", number, err)
		}
	}
	osaka.do(skip(2))
	osaka.holds(orders, "a", "c")
	osaka.restart()
	relay.lose()
	tokyo.hasDead("b transfer_failed")
	osaka.holds(orders, "a", "c", "d", "e")
}

func TestT12_WhatIsHeldForAWipedSenderIsNotStranded(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{})
	relay.lose("a")
	tokyo.send(toOsaka, "a", "b")
	osaka.hasHeld(1)
	tokyo.stop()
	tokyo = newSite(t, tokyo.config)
	tokyo.send(toOsaka, "c", "d")
	osaka.holds(orders, "c", "d")
	osaka.hasDead("b order_broken")
}

func TestWhatIsHeldForADeletedTransferQueueIsNotStranded(t *testing.T) {
	tokyo, osaka, relay := relayed(t, adapter.TransferConfig{})
	relay.lose("a")
	tokyo.send(toOsaka, "a", "b")
	osaka.hasHeld(1)
	tokyo.hasInDoubt(1)
	osaka.stop()
	tokyo.do(&wire.AbandonTransfer{Queue: string(toOsaka), All: true})
	tokyo.hasDead("a in_doubt")
	tokyo.do(&wire.DeleteQueue{Name: string(toOsaka)})
	osaka.restart()
	osaka.hasDead("b order_broken")
}
