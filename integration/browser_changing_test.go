//go:build browser

package integration

import (
	"fmt"
	"net/http"

	"github.com/chromedp/chromedp"
	"github.com/dustin/go-humanize"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// These steps of TestInABrowserAnOperatorWorksOnABigSite change messages.

func stuckMessageIsFoundAndFreed(s *site, b *browser) {
	b.open("/queue?name=orders")
	b.has("#consumers", "root client ID worker-7", "127.0.0.1:", "step = 'pack'", "integration")
	b.press("In flight", `//*[@class="tabs"]`)
	equal(b, "the messages in flight", b.texts("#messages td.name a"), []string{s.stuck})
	b.has("#messages", "in flight integration", "Held for", "127.0.0.1:")
	b.press(s.stuck)
	b.has("main", "Held by", "Held for")
	b.press("Move…")
	b.fill("to", "parked")
	b.confirm()
	equal(b, "the outcome", b.outcome(), "Moved 0 of 1 message 1 refused")
	b.has("main", `client ID "worker-7"`, "has not given it back")
	b.inspect("job-refused")
	b.press("Force…")
	equal(b, "the target", b.value("to"), "parked")
	b.confirm()
	equal(b, "the outcome", b.outcome(), "Moved 1 message done")
	b.open("/queue?name=parked")
	b.has("#messages", s.stuck, "possibly processed")
}

func connectionIsClosed(s *site, b *browser) {
	s.sendOrders("labels", 1)
	held := s.hold("labels", "printer-2")
	id := s.connectionOf("printer-2")
	b.open("/connections?search=printer-2")
	equal(b, "the status of its page", b.tryClick(rowOf("connections", "printer-2")+"//a"), http.StatusOK)
	b.has("main", "User root Client ID printer-2 Address 127.0.0.1:", "Protocol go", "In flight 1")
	b.has("#consumers", "labels")
	b.press(held)
	b.has("#messages", held, "in flight")
	b.press("Close…", within("consumers"))
	b.has("main", "It holds 1 message.")
	b.confirm()
	b.has("#done", "The connection is closed.")
	b.lacks("#connections", id)
	b.lacks("#connections", "console-page")
}

func messagesAreChangedInEveryState(s *site, b *browser) {
	const q = jms.Queue("returns")
	const page = "/queue?name=returns"
	s.fillWithStates(q, "worker-8")
	b.open(page)
	equal(b, "the states", b.texts("#messages .tag"), []string{"in flight", "retrying", "delayed", "ready", "ready"})
	b.has("#messages", "the ledger is locked", "delayed Until 20")
	equal(b, "a button works before any tick", b.script(`document.querySelector(".ticked button").disabled`), "true")
	b.tick("messages", "delayed")
	b.press("Release…", within("messages"))
	b.has("h1", "Release 1 message?")
	b.confirm()
	equal(b, "the outcome", b.outcome(), "Released 1 message done")
	equal(b, "ready messages", len(s.inState(q, admin.Ready)), 3)

	b.press("Back to returns")
	b.press("Retrying")
	b.press("Dead-letter all…", within("bulk"))
	b.has("main", "Dead-letter 1 message?", "State retrying")
	b.confirm()
	equal(b, "the outcome", b.outcome(), "Dead-lettered 1 message done")
	equal(b, "what an operator has sent to the DMQ", textOf(s.dead(dmq.Filter{Cause: dmq.ByOperator})[0].Message), orderText(1))

	b.open(page)
	b.search("selector", "n >= 3")
	b.press("Move all…", within("bulk"))
	b.fill("to", string(q))
	equal(b, "the status of a move to the same queue", b.tryClick(within("confirm")), http.StatusBadRequest)
	b.has("main", "Move 2 messages?", "already")
	b.fill("to", "returns.checked")
	b.confirm()
	equal(b, "the outcome", b.outcome(), "Moved 2 messages done")
	equal(b, "the target", s.drain("returns.checked"), []string{orderText(3), orderText(4)})

	b.open(page)
	b.do(chromedp.Click(within("messages") + "//thead//input"))
	b.has("#messages output", "2 ticked")
	b.press("Delete…", within("messages"))
	b.do(chromedp.Click(field("force")))
	b.confirm()
	equal(b, "the outcome", b.outcome(), "Deleted 2 messages done")
	equal(b, "the depth", s.info(q).Depth, 0)
}

func queueIsUpdatedAndPurged(s *site, b *browser) {
	const q = jms.Queue("exports")
	s.sendOrders(q, 120)
	b.open("/queue?name=exports")
	b.press("Settings…")
	b.fill("max_messages", "120")
	b.do(chromedp.Click(field("serial")))
	b.confirm()
	b.has("main", "The settings are saved.", "exports full", "Most messages 120 Mode serial")
	b.press("Purge…")
	b.has("h1", "Delete 120 messages?")
	b.confirm()
	equal(b, "the outcome", b.outcome(), "Deleted 120 messages done")
	equal(b, "the depth", s.info(q).Depth, 0)
}

func subscriptionAndScheduleAreManaged(s *site, b *browser) {
	b.open("/subscriptions")
	b.press("Create…")
	b.fill("name", "tax")
	b.fill("topic", "sales")
	b.fill("selector", "region =")
	equal(b, "the status of a mistyped selector", b.tryClick(within("confirm")), http.StatusBadRequest)
	equal(b, "what the form keeps", b.value("name")+" "+b.value("topic"), "tax sales")
	b.fill("selector", "region = 'EU'")
	b.confirm()
	b.has("main", "The subscription is created.", "Topic sales Selector region = 'EU'")
	b.press("Settings…")
	b.fill("selector", "region = 'JP'")
	b.fill("owner", "wide")
	b.fill("max_messages", "500")
	b.confirm()
	b.has("main", "Most messages 500")
	for _, region := range []string{"EU", "JP"} {
		s.post(s.producer(), jms.Topic("sales"), s.text("sold in "+region, "region", region))
	}
	b.press("Subscriptions")
	b.has("#subscriptions", "tax durable shared no consumer owner wide sales region = 'JP' 1")
	b.press("tax")
	equal(b, "its messages", b.texts("#messages code"), []string{"sold in JP"})
	b.press("Purge…")
	b.confirm()
	equal(b, "the outcome", b.outcome(), "Deleted 1 message done")
	b.press("Back to tax")
	b.press("Delete…")
	b.confirm()
	b.lacks("#subscriptions", "tax")

	b.press("Schedules", "//header")
	b.has("#schedules", "new-year reports.nightly", "0 0 1 1 * root")
	b.press("Cancel…")
	b.confirm()
	b.has("main", "The schedule is cancelled.", "No schedules.")
}

// It has no script, which would hold the second click back.
func doubleClickIsOneJob(s *site, b *browser) {
	b.allowScripts(false)
	defer b.allowScripts(true)
	s.sendOrders("twice", 3000)
	b.open("/queue?name=twice")
	b.press("Purge…")
	b.fill("rate", "3000")
	// To the console, a double click is a form whose answer nobody sees, and then the same form again.
	b.postUnseen("main form")
	b.confirm()
	eventually(b, "the page has loaded itself again", func() bool {
		heading, _ := chromedp.Run(b.tab, chromedp.Evaluate[string]("document.querySelector('h1').innerText")) // it fails during a load
		return heading == "Deleted 3,000 messages done"
	})
	s.sendOrders("twice", 1)
	equal(b, "the status after a reload", b.load(chromedp.Reload()), http.StatusOK)
	b.has("h1", "Deleted 3,000 messages")
	equal(b, "the depth", s.info("twice").Depth, 1)
	b.open("/jobs?search=twice")
	equal(b, "the jobs", len(b.texts("#jobs tbody tr")), 1)
}

func deadMessagesAreRepaired(s *site, b *browser) {
	b.open("/dmq?cause=rejected&origin=payments")
	b.press("Re-register…", rowOf("errors", "teapot"))
	b.has("main", "Re-register 900 dead messages?", `unknown product "teapot-XL"`)
	b.fill("to", "payments.manual")
	b.confirm()
	equal(b, "the outcome", b.outcome(), "Re-registered 900 messages done")
	equal(b, "the other queue's depth", s.info("payments.manual").Depth, 900)

	b.open("/dmq?origin=payments")
	b.tick("entries", "negative")
	b.tick("entries", "has expired")
	b.press("Delete…", within("entries"))
	b.confirm()
	equal(b, "the outcome", b.outcome(), "Deleted 2 messages done")

	b.open("/dmq?origin=payments")
	equal(b, "the status of an entry", b.tryClick(rowOf("entries", "connection refused")+"//a"), http.StatusOK)
	b.has("#detail", longError)
	b.press("Re-register…")
	b.confirm()
	equal(b, "the outcome", b.outcome(), "Re-registered 1 message done")

	b.open("/dmq")
	b.press("Re-register…", rowOf("causes", "rejected"))
	b.confirm()
	equal(b, "the outcome", b.outcome(), "Re-registered 2,097 messages done")
	equal(b, "the origin's depth", s.info(payments).Depth, 2098)
}

// The cause has 300 origins. Each message dies again at once, and is then not among those that were confirmed.
func longJobIsStopped(s *site, b *browser) {
	before := s.info(deadQueue).Removed
	b.open("/dmq")
	b.press("Re-register…", rowOf("causes", "expired"))
	b.has("h1", "Re-register 94,000 dead messages?")
	b.fill("rate", "300")
	b.confirm()
	b.has("h1", "Re-registering 94,000 messages running")
	const progress = "document.querySelector('progress').value"
	first := evaluate[int](b, progress)
	eventually(b, "the progress has moved", func() bool { return evaluate[int](b, progress) > first })
	b.inspect("job-running")
	b.press("Stop")
	outcome := b.outcome()
	changed := s.info(deadQueue).Removed - before
	equal(b, "the outcome", outcome, fmt.Sprintf("Re-registered %s of 94,000 messages stopped", humanize.Comma(int64(changed))))
	b.inspect("job-stopped")

	b.press("Go on with the rest…")
	b.fill("rate", "")
	b.confirm()
	equal(b, "the outcome", b.outcome(), fmt.Sprintf("Re-registered %s messages done", humanize.Comma(int64(94_000-changed))))
	equal(b, "the messages that have left the DMQ", s.info(deadQueue).Removed-before, 94_000)
	b.open("/jobs")
	b.inspect("jobs")
}
