//go:build java && postgres

package integration

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// booking is the application of Booking.java, with its broker and its database.
type booking struct {
	*rig
	java        java
	database    *database
	journal     string
	url, first  string
	application *process
	appLog      logBuffer
}

// bookingStage is where a transaction is stopped, and which of its branches are prepared there.
type bookingStage struct {
	name     string
	prepared []string
}

// bookingStages are those of a manager that prepares one resource first, and commits it last.
func bookingStages(first, second string) []bookingStage {
	return []bookingStage{
		{"after receiving", nil},
		{"after invoicing", nil},
		{"before " + first + " prepare", nil},
		{"after " + first + " prepare", []string{first}},
		{"after " + second + " prepare", []string{"broker", "database"}},
		{"before " + second + " commit", []string{"broker", "database"}}, // the decision is in the journal
		{"after " + second + " commit", []string{first}},
		{"after " + first + " commit", nil},
	}
}

func TestXA_OrdersAreBookedAndInvoicedOnceThroughKillsAtEveryStage(t *testing.T) {
	t.Parallel()
	const total, perKill = 2000, 41
	config := likeActiveMQ(t)
	config.MaxDeliveryNum = adapter.Unlimited // each kill charges whichever orders are in hand
	b := &booking{rig: newRig(t, ownProcess, config), java: compileJava(t), database: newDatabase(t, "max_prepared_transactions=50"), journal: t.TempDir()}
	t.Cleanup(func() {
		if log := b.appLog.String(); t.Failed() {
			t.Logf("the application's log ends:\n%s", log[max(len(log)-8<<10, 0):])
		}
	})
	b.database.Column("CREATE TABLE bookings (id text)")

	const options = "jms.prefetchPolicy.all=2&jms.redeliveryPolicy.maximumRedeliveries=-1&jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0"
	want, sent := numbered(total), 0
	for _, round := range []struct{ url, first, second string }{
		{b.javaURL() + "?" + options, "broker", "database"},
		{"failover:(" + b.javaURL() + ")?maxReconnectDelay=50&" + options, "database", "broker"},
	} {
		b.url, b.first = round.url, round.first
		b.restartApplication()
		for _, stage := range bookingStages(round.first, round.second) {
			for _, victim := range []string{"broker", "database", "application"} {
				b.killAt(stage, victim, want[sent:sent+perKill])
				sent += perKill
			}
		}
	}
	b.order(want[sent:])

	b.awaitDepth(orders, 0)
	eventually(t, "the broker has no branch", func() bool { return len(b.transactions()) == 0 })
	b.database.Await("SELECT count(*) FROM pg_prepared_xacts", "0")
	b.awaitDepth(orders, 0)
	must(fmt.Fprintln(b.application.stdin, "count branches"))(t)
	equal(t, "the branches that recover lists", b.application.expect("branches"), "0")
	equal(t, "dead", len(b.dead(dmq.Filter{})), 0)
	equal(t, "bookings", sorted(b.database.Column("SELECT id FROM bookings")), want)
	equal(t, "invoices", sorted(b.drain(invoices)), want)
}

// killAt also checks that the stopped transaction is where the stage says, and that the kill leaves it there.
func (b *booking) killAt(stage bookingStage, victim string, texts []string) {
	when := stage.name + ", at the kill of the " + victim
	defer func(began time.Time) { b.Log(when, time.Since(began).Round(time.Millisecond)) }(time.Now())
	b.tell(stage.name)
	b.order(texts)
	globalID := b.application.expect("stopped")
	equal(b, "prepared "+when, b.preparedAt(globalID), stage.prepared)
	switch victim {
	case "broker":
		b.crash()
	case "database":
		b.database.Kill()
		b.database.Start()
	default:
		b.application.kill()
	}
	equal(b, "still prepared "+when, b.preparedAt(globalID), stage.prepared)
	if victim == "application" {
		b.restartApplication()
	} else {
		b.tell("resume")
	}
}

func (b *booking) restartApplication() {
	if b.application != nil {
		b.application.kill()
	}
	jdbc := "jdbc:postgresql://" + b.database.Address + "/postgres?user=postbag&sslmode=disable"
	b.application = b.java.start(b, &b.appLog, "Booking", b.url, jdbc, b.journal, b.first)
}

func (b *booking) tell(command string) {
	must(fmt.Fprintln(b.application.stdin, command))(b)
	b.application.expect("done")
}

func (b *booking) order(texts []string) {
	producer := b.operator().CreateProducer()
	for _, text := range texts {
		b.post(producer, orders, jms.NewTextMessage(text))
	}
}

// preparedAt returns the resources that have a prepared branch of a transaction.
func (b *booking) preparedAt(globalID string) (resources []string) {
	if slices.ContainsFunc(b.transactions(), func(tx admin.Transaction) bool { return strings.Contains(tx.XID, ":"+globalID+":") }) {
		resources = append(resources, "broker")
	}
	inGID := "_" + base64.StdEncoding.EncodeToString(must(hex.DecodeString(globalID))(b)) + "_"
	if strings.Contains(b.database.Value("SELECT gid FROM pg_prepared_xacts"), inGID) {
		resources = append(resources, "database")
	}
	return resources
}
