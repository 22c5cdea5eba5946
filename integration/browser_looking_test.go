//go:build browser

package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/dustin/go-humanize"

	"github.com/postbag/postbag/jms"
)

// These steps of TestInABrowserAnOperatorWorksOnABigSite change none of the site's messages.

func firstPageSaysWhatIsWrong(_ *site, b *browser) {
	b.open("/")
	b.awaitText("#problems", string(picking)+" growing")
	first := b.texts("#problems td.name a")
	equal(b, "the first problems", first[:2], []string{"osaka", "Dead messages"})
	equal(b, "a growing queue comes before a deeper one", slices.Index(first, string(picking)) < slices.Index(first, "archive"), true)
	b.has("#problems", "link down", "94,000 expired, 3,000 max_deliveries, 3,000 rejected", "archive no consumer")
	b.has("main", "Disk free")
	b.lacks("#problems", string(invoices))
	b.press("old messages: 1")
	b.has("#problems", "reports.nightly no consumer old messages")
	equal(b, "the problems of that kind", len(b.texts("#problems tbody tr")), 1)
}

func listsSortPageAndSearch(_ *site, b *browser) {
	const names = "#queues td.name a"
	b.open("/queues")
	equal(b, "the deepest", b.texts(names)[:2], []string{"DMQ", "archive"})
	b.press("Queue")
	first := b.texts(names)
	equal(b, "the first by name", first[:2], []string{"archive", "catalog.events.000"})
	b.press("Next")
	b.has(".pager", "51–100 of 1,0")
	equal(b, "a row is on two pages", slices.ContainsFunc(b.texts(names), func(name string) bool { return slices.Contains(first, name) }), false)
	b.press("Previous")
	equal(b, "the first page again", b.texts(names), first)
	b.press("Last")
	b.has("#queues", string(picking))
	b.press("Queue")
	equal(b, "the last by name", b.texts(names)[0], string(picking))

	b.search("search", "  Shipping.events.99  ")
	equal(b, "what is found, still sorted", b.texts(names), []string{"shipping.events.999", "shipping.events.994"})
	equal(b, "the search box", b.value("search"), "Shipping.events.99")
	b.search("search", "teapot")
	b.has("#queues", "No queues match “teapot”.")

	b.open("/dmq")
	b.press("Last", within("groups"))
	b.has("#groups .pager", "301–302 of 302")
	b.press("Previous", within("groups"))
	b.has("#groups .pager", "291–300 of 302")
	b.search("search", "teapot")
	equal(b, "the groups that have the error", b.texts("#groups td.name a"), []string{"payments"})
	oldest := b.texts("#entries td.name a")
	b.press("Next", within("entries"))
	b.press("Previous", within("entries"))
	equal(b, "the first entries again", b.texts("#entries td.name a"), oldest)
	b.press("Died")
	equal(b, "the newest entry", strings.HasSuffix(b.texts("#entries td.name a")[0], "-100000"), true)

	for path, list := range map[string]string{"/connections": "connections", "/consumers": "consumers"} {
		b.open(path)
		b.press("In flight")
		b.search("search", "WORKER-7")
		equal(b, "the "+list+" that are found", len(b.texts("#"+list+" tbody tr")), 1)
	}
}

func graphsCanBeCompared(_ *site, b *browser) {
	// A line's last point is its queue's depth now, from 100 for none to 0 for the top of the scale.
	heights := func(selector string) []float64 {
		return evaluate[[]float64](b, `[...document.querySelectorAll("`+selector+` polyline")].map(line => 100 - line.points[line.points.length-1].y)`)
	}
	b.open("/queues")
	b.awaitText("#scale", "The graphs have one scale: a depth of 0 to 5,000,")
	lines := heights("#queues")
	equal(b, "the first line's height, and whether the last is low", fmt.Sprint(lines[0], lines[len(lines)-1] < 2), "100 true")

	b.tick("queues", "archive")
	b.tick("queues", "reports.nightly")
	b.press("Compare graphs")
	equal(b, "the legend", b.texts("#legend .key"), []string{"archive 5,000", "reports.nightly 40"})
	equal(b, "the lines' heights", fmt.Sprintf("%.1f", heights("#depths")), "[100.0 0.8]")
}

func deadMessagesAreCountedTruly(s *site, b *browser) {
	b.open("/dmq")
	b.has("#total", "100,000")
	b.has("#causes", "time to live. 94,000 300", "failed. 3,000 1", "help. 3,000 1")
	b.has("#groups", "1,200 × "+longError+` 900 × unknown product "teapot-XL" 600 × the card has expired 300 × (other errors)`)
	b.press("payments", within("groups"))
	b.has("#errors", longError+" 1,200", "the amount is negative 300")
	b.press("300", within("errors"))
	b.has("main", "Dead messages 300", "Error the amount is negative")
	b.lacks("#entries", "teapot")

	b.open("/dmq?cause=expired")
	sum := 0
	for _, count := range b.texts("#groups td[data-label=Messages]") {
		sum += must(strconv.Atoi(count))(b)
	}
	equal(b, "the ten largest groups", sum, 10*314)
	b.has("#total", humanize.Comma(int64(s.size.expired)))
	b.has("#groups .pager", "1–10 of 300")
}

func selectorKeepsItsForm(s *site, b *browser) {
	for _, path := range []string{"/queue?name=archive", "/dmq?origin=payments"} {
		b.open(path)
		equal(b, "the status of a mistyped selector", b.search("selector", "region = 'EU"), http.StatusBadRequest)
		b.has("main", "at position")
		equal(b, "the box", b.value("selector"), "region = 'EU")
		b.inspect("mistyped-selector")
		b.search("selector", " region = 'Mars' ")
		b.has("main", "messages match")
		b.search("selector", "n = 7")
		equal(b, "the bodies that match", b.texts("td.name code"), []string{orderText(7)})
	}
	b.open("/queue?name=orders")
	b.search("selector", s.stuck)
	equal(b, "the messages of that ID", b.texts("#messages td.name a"), []string{s.stuck})
}

func largeBodiesCanBeRead(s *site, b *browser) {
	b.open("/queue?name=scans")
	b.has("#messages", "scan 0 0123", "4.8 MiB")
	equal(b, "the list has fetched little", evaluate[int](b, "document.documentElement.outerHTML.length") < 100_000, true)
	b.inspect("queue-of-large-messages")
	b.press("Last", within("messages"))
	b.has("#messages", "scan 54 ")
	equal(b, "the status of a message", b.tryClick(rowOf("messages", "scan 54 ")+"//a"), http.StatusOK)
	b.press("Last")
	b.has(".pager", "Part 77 of 77")
	const download = `(r => { r.open("GET", document.getElementById("download").href, false); r.send(); return r.responseText.length + " " + r.getResponseHeader("Content-Disposition") })(new XMLHttpRequest())`
	equal(b, "the download", b.script(download), "5000008 attachment; filename=message-55.txt")
	b.press("scans")
	b.has("h1", "scans")

	s.send(jms.Queue("letters"), strings.Repeat("注文", 12_000))
	b.open("/message?queue=letters&number=1")
	first := b.text("#body")
	b.press("Next")
	equal(b, "the parts make the text", first+b.text("#body") == strings.Repeat("注文", 12_000), true)

	b.open("/message?queue=archive&number=1")
	equal(b, "JSON is indented", strings.HasPrefix(b.script("document.getElementById('body').innerText"), "{\n  \"order\": 4711,\n  \"customer\": {\n    \"name\""), true)
}

func usersAreOfferedWhatTheyMayDo(_ *site, b *browser) {
	defer b.logIn(root)
	const refused = `[...new Set([...document.links].map(a => a.href))].filter(href => !/\.sort=|search=/.test(href)).slice(0, 25)
		.filter(href => (r => { r.open("GET", href, false); r.send(); return r.status != 200 })(new XMLHttpRequest()))`
	for _, user := range []string{"shop", "watcher", "steward"} {
		b.logIn(user)
		for _, path := range []string{"/queue?name=orders", "/"} {
			b.open(path)
			equal(b, "the links that refuse "+user, evaluate[[]string](b, refused), nil)
		}
		equal(b, "the menu of "+user+" has dead messages", strings.Contains(b.text("header nav"), "Dead"), user == "steward")
	}
	b.has("#problems", "dead messages 3,000 max_deliveries.")
	b.inspect("overview-of-a-queue-admin")
	b.press("Dead messages")
	b.has("main", "Dead messages 3,000", "Re-register all…")
}

func everyPageFitsEveryScreen(s *site, b *browser) {
	for _, page := range s.pages() {
		b.open(page.path)
		b.inspect(page.name)
	}
	b.open("/queue?name=DMQ")
	b.has("main", "Stop receiving")
	b.lacks("main", "Stop sending")
	equal(b, "the status of an unknown address", b.try("/queue/orders"), http.StatusNotFound)
	b.has("body", "There is no such page", "Overview")
	b.inspect("not-found")
}

func refreshKeepsWhatTheUserHasDone(s *site, b *browser) {
	s.sendOrders("refreshed.a", 1)
	s.sendOrders("refreshed.b", 2)
	b.open("/queues?search=refreshed")
	b.tick("queues", "refreshed.a")
	b.fill("search", "half a na")
	s.sendOrders("refreshed.a", 76)
	b.awaitText("#queues tbody tr:first-child", "77")
	b.do(chromedp.KeyEvent("me"))
	equal(b, "the search box, which has kept the focus", b.value("search"), "half a name")
	equal(b, "the ticked row, which has moved", b.texts("#queues tbody tr:has(:checked) td.name a"), []string{"refreshed.a"})
	b.has("#queues output", "1 ticked")

	refresh := func() {
		must(chromedp.Run(b.limited(), chromedp.Evaluate[bool]("refresh().then(() => true)", chromedp.EvalAwaitPromise)))(b)
	}
	b.script(`(document.activeElement.blur(), getSelection().selectAllChildren(document.querySelector("#queues td.number")))`)
	s.sendOrders("refreshed.a", 11)
	refresh()
	equal(b, "the selected text", b.script("getSelection()"), "77")
	b.script("getSelection().empty()")
	b.do(chromedp.Click(within("pause")))
	refresh()
	b.has("body", "Paused", "77")
	b.do(chromedp.Click(within("pause")))
	refresh()
	b.has("#queues tbody tr:first-child", "88")
}
