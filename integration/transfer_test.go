package integration

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// The rules whose messages must arrive out of order or damaged are tested in
// package adapter, which can put a relay between two brokers.

func TestT1_SendsSucceedWhileThePeerIsDownAndNobodyReceives(t *testing.T) {
	tokyo, osaka := twoSites(t, ownProcess, adapter.Config{})
	awaitLink(tokyo, "osaka", true)
	equal(t, "link_up", tokyo.metric(`postbag_link_up{peer="osaka"}`), 1)
	osaka.kill()
	awaitLink(tokyo, "osaka", false)
	texts := numbered(3000)
	tokyo.fill(toOsaka, texts)
	tokyo.sendWith(tokyo.producer().WithDeliveryMode(jms.NonPersistent), toOsaka, "last")
	fails(t, errorOf(tokyo.operator().CreateConsumer(tokyo.ctx, toOsaka)), jms.ErrInvalidDestination, "transfer queue", "osaka")
	equal(t, "link_up", tokyo.metric(`postbag_link_up{peer="osaka"}`), 0)
	equal(t, "backlog", tokyo.metric(`postbag_transfer_backlog{peer="osaka",queue="to.osaka"}`), 3001)
	if tokyo.metric(`postbag_transfer_oldest_age_seconds{peer="osaka",queue="to.osaka"}`) <= 0 {
		t.Error("the oldest message has no age")
	}
	tokyo.crash()
	osaka.start()
	tokyo.awaitDepth(toOsaka, 0)
	osaka.crash()
	equal(t, "what arrived", osaka.drain(orders), append(texts, "last"))
}

func TestT2_OnlyExactlyOnceLetsAHigherPriorityTravelFirst(t *testing.T) {
	for qos, want := range map[adapter.QoS]string{adapter.InOrder: "first", adapter.ExactlyOnce: "urgent"} {
		t.Run(string(qos), func(t *testing.T) {
			t.Parallel()
			queue := transferQueue(toOsaka, "osaka", orders)
			queue.Transfer.QoS = qos
			tokyo, osaka := linkedSites(t, inProcess, adapter.Config{Queues: []adapter.QueueConfig{queue}},
				adapter.Config{Queues: []adapter.QueueConfig{{Name: string(orders), MaxMessages: 1}}})
			ok(t, tokyo.command(&wire.StopTransfer{Name: "osaka", Send: true, Stopped: true}))
			tokyo.send(toOsaka, "first")
			tokyo.sendWith(tokyo.producer().WithPriority(9), toOsaka, "urgent")
			tokyo.restart()
			ok(t, tokyo.command(&wire.StopTransfer{Name: "osaka", Send: true}))
			_, consumer := osaka.consumer(jms.AutoAcknowledge, orders)
			osaka.expect(consumer, 1, want)
		})
	}
}

func TestT1_ASendToATransferQueueTakesPartInTransactions(t *testing.T) {
	tokyo, osaka := twoSites(t, overTCP, adapter.Config{})
	session := tokyo.session(jms.Transacted)
	tokyo.sendWith(session.CreateProducer(), toOsaka, "rolled back")
	ok(t, session.Rollback(tokyo.ctx))
	tokyo.sendWith(session.CreateProducer(), toOsaka, "committed")
	tokyo.send(toOsaka, "before the commit")
	equal(t, "before the commit", delivered(tokyo, osaka), []string{"before the commit"})
	ok(t, session.Commit(tokyo.ctx))
	equal(t, "after the commit", delivered(tokyo, osaka), []string{"committed"})
}

func TestAMessageKeepsEverythingAcrossATransferUpToTheLargestSize(t *testing.T) {
	tokyo, osaka := twoSites(t, inProcess, adapter.Config{})
	body := bytes.Repeat([]byte("0123456789abcdef"), 30<<20/16)
	m := jms.NewBytesMessage(body)
	m.CorrelationID, m.Type, m.ReplyTo = "相関", "order", jms.Topic("replies")
	properties := map[string]any{"small": int8(-3), "text": " a\r\nb ", "JMSXGroupID": "g", "long": strings.Repeat("x", 255<<10)}
	for name, value := range properties {
		ok(t, m.SetProperty(name, value))
	}
	receipt := tokyo.post(tokyo.producer().WithPriority(7).WithTimeToLive(time.Hour).WithDeliveryDelay(time.Second), toOsaka, m)
	_, consumer := osaka.consumer(jms.AutoAcknowledge, orders)
	got := osaka.receive(consumer)
	if time.Now().Before(receipt.Timestamp.Add(time.Second)) || !bytes.Equal(must(got.Bytes())(t), body) {
		t.Error("it came before its delivery time, or with another body")
	}
	equal(t, "the headers",
		[]any{got.ID(), got.Timestamp(), got.Expiration(), got.Priority(), got.CorrelationID, got.Type, got.ReplyTo, got.Destination(), got.DeliveryCount()},
		[]any{receipt.MessageID, receipt.Timestamp, receipt.Timestamp.Add(time.Hour), 7, "相関", "order", jms.Topic("replies"), orders, 1})
	for name, value := range properties {
		equal(t, name, got.Property(name), value)
	}
}

func TestT4_ALifetimeThatEndsBeforeTransmissionGoesToTheSendersDMQ(t *testing.T) {
	queue := transferQueue(toOsaka, "osaka", orders)
	queue.Transfer.Lifetime = 300 * time.Millisecond
	tokyo := parallelRig(t, inProcess, adapter.Config{
		Name: "tokyo", Queues: []adapter.QueueConfig{queue}, Link: adapter.LinkConfig{Listen: "127.0.0.1:0", Secret: linkSecret},
	})
	tokyo.sendWith(tokyo.producer().WithTimeToLive(time.Millisecond), toOsaka, "its own expiry")
	tokyo.sendWith(tokyo.producer().WithTimeToLive(time.Hour), toOsaka, "the lifetime")
	dead := tokyo.awaitDead(2)
	equal(t, "the causes", []dmq.Cause{dead[0].Cause, dead[1].Cause}, []dmq.Cause{dmq.Expired, dmq.TransferExpired})
	equal(t, "the expiry", dead[1].Message.Expiration(), dead[1].Message.Timestamp().Add(time.Hour))
}

func TestT6_WhatTheReceiverCanNeverAcceptGoesToTheSendersDMQ(t *testing.T) {
	t.Parallel()
	targets := map[jms.Queue]string{"missing": "does not exist", "tiny": "too large", "DMQ": "dead message queue", "back": "transfer queue"}
	sender := adapter.Config{Queues: []adapter.QueueConfig{transferQueue(toOsaka, "osaka", orders)}}
	for target := range targets {
		sender.Queues = append(sender.Queues, transferQueue("to."+target, "osaka", target))
	}
	tokyo, osaka := linkedSites(t, inProcess, sender, adapter.Config{NoAutoCreate: true, Queues: []adapter.QueueConfig{
		{Name: string(orders)}, {Name: "tiny", MaxBytes: 3}, transferQueue("back", "tokyo", orders),
	}})
	for target := range targets {
		tokyo.send("to."+target, string(target)+" ", string(target)+" ")
	}
	for _, entry := range tokyo.awaitDead(2 * len(targets)) {
		target := jms.Queue(strings.TrimSpace(textOf(entry.Message)))
		if entry.Cause != dmq.TransferFailed || entry.Origin != "to."+target || !strings.Contains(entry.Detail, targets[target]) {
			t.Errorf("the message for %s died as %+v", target, entry)
		}
	}
	tokyo.send(jms.Queue("to.tiny"), "ok")
	tokyo.send(toOsaka, "good")
	equal(t, "what arrived", delivered(tokyo, osaka), []string{"good"})
	osaka.awaitDepth("tiny", 1)
	osaka.awaitDead(0)
}

func (r *rig) awaitWaiting(reason string) {
	r.Helper()
	eventually(r, "the transfer waits: "+reason, func() bool { return strings.Contains(r.peer("osaka").Outbound[0].Waiting, reason) })
}

func TestT9_AFullOrStoppedQueueMakesTheTransferWait(t *testing.T) {
	t.Parallel()
	// Only the receiver's call can wake this sender in time.
	queue := transferQueue(toOsaka, "osaka", orders)
	queue.Transfer.ResendInterval = time.Hour
	tokyo, osaka := linkedSites(t, overTCP, adapter.Config{HTTP: "127.0.0.1:0", Queues: []adapter.QueueConfig{queue}},
		adapter.Config{Queues: []adapter.QueueConfig{{Name: string(orders), MaxMessages: 5}}})
	ok(t, osaka.command(&wire.StopQueue{Name: string(orders), Send: true, Stopped: true}))
	texts := numbered(200)
	tokyo.fill(toOsaka, texts)
	tokyo.awaitWaiting("stopped")
	if tokyo.metric(`postbag_transfer_in_doubt{peer="osaka",queue="to.osaka"}`) == 0 {
		t.Error("nothing is in doubt")
	}
	ok(t, osaka.command(&wire.StopQueue{Name: string(orders), Send: true}))
	tokyo.awaitWaiting("max_messages")
	osaka.awaitDepth(orders, 5)
	_, consumer := osaka.consumer(jms.AutoAcknowledge, orders)
	osaka.expect(consumer, 1, texts...)
	tokyo.awaitDead(0)
	osaka.awaitDead(0)
}

func TestT11_EitherDirectionCanBeStoppedAcrossARestart(t *testing.T) {
	tokyo, osaka := twoSites(t, overTCP, adapter.Config{})
	ok(t, osaka.command(&wire.CreateQueue{Name: "to.tokyo", Settings: wire.QueueSettings{Transfer: wire.TransferSettings{Peer: "tokyo", Queue: "replies"}}}))
	for i, c := range []struct {
		at   *rig
		stop wire.StopTransfer
	}{
		{tokyo, wire.StopTransfer{Name: "osaka", Send: true}},
		{tokyo, wire.StopTransfer{Name: string(toOsaka), Send: true}},
		{osaka, wire.StopTransfer{Name: "tokyo", Receive: true}},
	} {
		c.stop.Stopped = true
		ok(t, c.at.command(&c.stop))
		c.at.restart()
		text := fmt.Sprint("after stop ", i)
		tokyo.send(toOsaka, text)
		tokyo.awaitWaiting("stopped")
		osaka.send(jms.Queue("to.tokyo"), "the other way")
		osaka.awaitDepth("to.tokyo", 0)
		equal(t, "while stopped", osaka.drain(orders), nil)
		c.stop.Stopped = false
		ok(t, c.at.command(&c.stop))
		equal(t, "once started", delivered(tokyo, osaka), []string{text})
	}
}

func TestT12_AWipedOrRestoredSideNeverLosesANewMessageAsARepeat(t *testing.T) {
	for _, side := range []int{0, 1} {
		for _, fate := range []string{"wiped", "restored"} {
			t.Run([]string{"sender", "receiver"}[side]+" "+fate, func(t *testing.T) {
				tokyo, osaka := twoSites(t, ownProcess, adapter.Config{})
				victim, backup := []*rig{tokyo, osaka}[side], t.TempDir()
				transfer := func(texts ...string) {
					t.Helper()
					tokyo.send(toOsaka, texts...)
					// What was unsettled at the time of the backup may come again.
					got := slices.DeleteFunc(delivered(tokyo, osaka), func(text string) bool { return !slices.Contains(texts, text) })
					equal(t, "what arrived", got, texts)
				}
				transfer("a", "b")
				victim.kill()
				if fate == "restored" {
					ok(t, os.CopyFS(backup, os.DirFS(victim.config.DataDir)))
				}
				victim.start()
				transfer("c", "d", "e")
				tokyo.restart()
				transfer("f")
				victim.kill()
				victim.config.DataDir = backup
				victim.start()
				transfer("g", "h", "i", "j")
				tokyo.awaitDead(0)
				osaka.awaitDead(0)
			})
		}
	}
}

func TestD1_NamingATransferQueueAsTheDMQFailsStartUp(t *testing.T) {
	tokyo, _ := twoSites(t, inProcess, adapter.Config{})
	tokyo.stop()
	config := tokyo.config
	config.DeadMessageQueue = string(toOsaka)
	fails(t, errorOf(adapter.Start(tokyo.ctx, config)), jms.ErrInvalidArgument, "dead_message_queue", "transfer queue")
	config.Queues = nil // it is then known only to the store
	fails(t, errorOf(adapter.Start(tokyo.ctx, config)), jms.ErrInvalidArgument, "dead_message_queue", "transfer queue")
}

func TestD10_TheNonPersistentAdapterHasNoTransfer(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{NonPersistent: true})
	create := &wire.CreateQueue{Name: "x", Settings: wire.QueueSettings{Transfer: wire.TransferSettings{Peer: "osaka", Queue: "x"}}}
	fails(t, r.command(create), jms.ErrInvalidArgument, "non-persistent")
	config := r.config
	config.Link = adapter.LinkConfig{Listen: "127.0.0.1:0", Secret: linkSecret}
	fails(t, errorOf(adapter.Start(r.ctx, config)), jms.ErrInvalidArgument, "non-persistent")
}
