package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// These tests change the broker between a confirmation and the end of its job.

// The new queue numbers its messages from 1 again.
func TestAConfirmationDoesNotReachALaterQueueOfTheSameName(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	r.fill(invoices, numbered(900))
	v := r.visitor()
	confirmation := v.get("/queue?name=invoices").follow("Purge…").says(http.StatusOK, "Delete 900 messages?")
	rest := confirmation.submit("rate", "1").redirection().submit().outcome().link("Go on with the rest…")
	running := confirmation.submit("rate", "2")
	ok(t, r.administration().DeleteQueue(r.ctx, string(invoices)))
	r.fill(invoices, numbered(20))

	running.outcome().says(http.StatusOK, "failed", "does not exist")
	confirmation.submit().says(http.StatusNotFound, "created again")
	v.get(rest).says(http.StatusNotFound, "created again")
	equal(t, "the new queue", r.drain(invoices), numbered(20))
}

func TestAConfirmationDoesNotReachALaterDMQ(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	r.perish(orders, r.text("confirmed"))
	confirmation := r.visitor().get("/dmq").follow("Delete all…")
	ok(t, r.administration().DeleteQueue(r.ctx, string(deadQueue)))
	ok(t, r.administration().CreateQueue(r.ctx, string(deadQueue), admin.QueueSettings{}))
	r.perish(orders, r.text("later"))
	confirmation.submit().says(http.StatusNotFound, "created again")
	r.awaitDead(1)
}

func TestAConfirmationDoesNotReachAMessageThatComesToMatch(t *testing.T) {
	for name, choice := range map[string]string{"state": "state=in_flight", "selector": "selector=JMSXDeliveryCount+>+1"} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, inProcess, consoleConfig())
			for i, body := range numbered(4) {
				r.post(r.producer(), orders, r.text(body, "n", int32(i)))
			}
			take := func(n int) *jms.Session {
				session := r.sessionOf(r.factory(), jms.ClientAcknowledge)
				r.receive(must(session.CreateConsumer(r.ctx, orders, jms.WithSelector(fmt.Sprint("n = ", n))))(t))
				return session
			}
			makeMatch := func(n int) {
				if session := take(n); name == "selector" {
					ok(t, session.Close())
				}
			}
			makeMatch(0)
			makeMatch(3)
			confirmation := r.visitor().get("/messages/confirm?queue=orders&action=delete&"+choice).says(http.StatusOK, "Delete 2 messages?")
			makeMatch(1)
			confirmation.submit("force", "true").outcome().says(http.StatusOK, "Deleted 2 messages done")
			equal(t, "the depth", r.info(orders).Depth, 2)
		})
	}
}

func TestAConfirmedMessageThatHasGoneIsNoRefusal(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	r.fill(orders, numbered(3))
	confirmation := r.visitor().get("/messages/confirm?queue=orders&action=delete&state=ready")
	must(r.administration().ChangeMessages(r.ctx, admin.Source{Queue: string(orders)}, admin.MessageQuery{Through: 1}, admin.Change{Action: admin.Delete}))(t)
	confirmation.submit().outcome().says(http.StatusOK, "Deleted 2 of 3 messages done", "The others had gone")
}

func TestAConfirmationOfVeryManyInOneStateBoundsTheirNumber(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	r.send(orders, "first")
	r.post(r.producer().WithDeliveryDelay(time.Hour), orders, r.text("delayed"))
	r.fill(orders, numbered(1000))
	v := r.visitor()
	confirmation := v.get("/messages/confirm?queue=orders&action=delete&state=ready").says(http.StatusOK, "Delete 1,001 messages?")
	v.get("/messages/confirm?queue=orders&action=release").submit().outcome().says(http.StatusOK, "Released 1 message done")
	confirmation.submit().outcome().says(http.StatusOK, "Deleted 1,001 messages", "more messages match", "Go on with the rest…")
	equal(t, "the depth", r.info(orders).Depth, 1)
	confirmation.says(http.StatusOK, "matched when its turn comes")
}

func TestO4_AJobOfAStandbysConsoleCountsTrulyThroughAFailover(t *testing.T) {
	t.Parallel()
	g := replicated(t, 3, adapter.Config{})
	g.fill(orders, numbered(600))
	master, v := g.master(), g.standbys()[0].visitor()
	started := v.get("/messages/confirm?queue=orders&action=move").submit("to", "parked", "rate", "300")
	eventually(t, "some are moved", func() bool { return g.info(orders).Depth < 600 })
	master.stop()
	moved := must(strconv.Atoi(started.outcome().find(`id="outcome">Moved (\d+)`)))(t)
	equal(t, "the depths", []int{g.info("parked").Depth, g.info(orders).Depth}, []int{moved, 600 - moved})
}

// The copies of one publish have one message ID.
func TestTheConsoleListsEveryDeadCopyOfAMessageID(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	for _, name := range []string{"a", "b", "c"} {
		ok(t, r.administration().CreateSubscription(r.ctx, admin.DurableName{Name: name}, admin.SubscriptionTerms{Topic: string(news), Shared: true}))
	}
	r.sendWith(r.producer().WithTimeToLive(time.Nanosecond), news, "late")
	id := r.awaitDead(3)[0].Message.ID()
	r.perish(orders, r.text("other"))
	page := r.visitor().get("/dmq?selector="+url.QueryEscape(id)).says(http.StatusOK, "Dead messages 3 ")
	equal(t, "the rows", len(page.findAll(`href="./dmq/entry`)), 3)
	page.v.get("/dmq?selector=ID:o'clock").says(http.StatusOK, "No dead messages match.")
	page.follow("Delete all…").submit().outcome().says(http.StatusOK, "Deleted 3 messages done")
	r.awaitDead(1)
}

func TestTheConsoleOffersForceInItsOwnWords(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	r.send(orders, "stuck")
	r.hold(orders, "worker")
	job := r.visitor().get("/queue?name=orders").follow("Purge…").submit().outcome().says(http.StatusOK, "has not given it back", "Force…")
	equal(t, "it names a flag of the command line", strings.Contains(job.text(), "--force"), false)
}
