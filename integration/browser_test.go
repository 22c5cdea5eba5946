//go:build browser

package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// The steps share one site and one tab. Each can run alone, and changes only what no later one looks at.
func TestInABrowserAnOperatorWorksOnABigSite(t *testing.T) {
	t.Parallel()
	s := newSite(t, bigSite)
	b := s.browser(chromedp.IgnoreCertErrors) // a step's proxy has a certificate of its own making
	b.logIn(root)
	for _, step := range []struct {
		name string
		run  func(*site, *browser)
	}{
		{"the first page says what is wrong", firstPageSaysWhatIsWrong},
		{"lists sort, page and search", listsSortPageAndSearch},
		{"graphs can be compared", graphsCanBeCompared},
		{"dead messages are counted truly", deadMessagesAreCountedTruly},
		{"a selector keeps its form", selectorKeepsItsForm},
		{"large bodies can be read", largeBodiesCanBeRead},
		{"users are offered what they may do", usersAreOfferedWhatTheyMayDo},
		{"every page fits every screen", everyPageFitsEveryScreen},
		{"a refresh keeps what the user has done", refreshKeepsWhatTheUserHasDone},
		{"a stuck message is found and freed", stuckMessageIsFoundAndFreed},
		{"a connection is closed", connectionIsClosed},
		{"messages are changed in every state", messagesAreChangedInEveryState},
		{"a queue is updated and purged", queueIsUpdatedAndPurged},
		{"a subscription and a schedule are managed", subscriptionAndScheduleAreManaged},
		{"a double click is one job", doubleClickIsOneJob},
		{"a login ends", loginEnds},
		{"a proxy adds a prefix", proxyAddsAPrefix},
		{"dead messages are repaired", deadMessagesAreRepaired},
		{"a long job is stopped", longJobIsStopped},
	} {
		t.Run(step.name, func(t *testing.T) { step.run(s.in(t), b.in(t)) })
	}
}

func loginEnds(s *site, b *browser) {
	const q = jms.Queue("after.hours")
	s.sendOrders(q, 2)
	endLogin := func() { b.postUnseen("header form") }
	defer b.logIn(root) // for the later steps, should this one fail
	b.open("/queue?name=" + string(q))
	b.press("Purge…")
	endLogin()
	equal(b, "the status without a login", b.tryClick(within("confirm")), http.StatusUnauthorized)
	b.has("main", "Your login has ended, so nothing was changed.")
	b.inspect("login-ended")

	equal(b, "the status of a wrong password", b.submitLogin(root, "wrong"), http.StatusUnauthorized)
	equal(b, "the name and the focus", b.value("user")+" "+b.script("document.querySelector('[autofocus]').name"), "root password")
	b.inspect("login-refused")
	b.fill("password", passwordOf(root))
	b.press("Log in")
	b.has("h1", "Delete 2 messages?")
	equal(b, "the depth", s.info(q).Depth, 2)

	b.press("Go back")
	endLogin()
	b.awaitText("#stale", "Your login has ended.")
	b.inspect("stale")
	equal(b, "the status of a switch without a login", b.tryClick(control("", "Stop sending")), http.StatusUnauthorized)
	equal(b, "the status after the login", b.submitLogin(root, passwordOf(root)), http.StatusOK)
	b.has("h1", string(q))
	equal(b, "the switch was replayed", s.info(q).SendStopped, false)
}

// The proxy ends the TLS, strips its prefix, and knows nothing else of the console.
func proxyAddsAPrefix(s *site, direct *browser) {
	const prefix = "/ops/tokyo"
	target := must(url.Parse(direct.address))(s)
	routes := http.NewServeMux()
	routes.Handle(prefix+"/", http.StripPrefix(prefix, httputil.NewSingleHostReverseProxy(target)))
	routes.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { s.Errorf("%s is outside the prefix", r.URL) })
	routes.HandleFunc("/other", func(w http.ResponseWriter, r *http.Request) {
		_, err := r.Cookie("postbag" + (&url.URL{Host: r.Host}).Port())
		fmt.Fprint(w, `<html><link rel="icon" href="data:,">has the cookie: `, err == nil)
	})
	front := httptest.NewTLSServer(routes)
	defer front.Close()
	b := &browser{direct.TB, direct.tab, front.URL + prefix}
	defer direct.open("/links")

	s.sendOrders("behind.a.proxy", 2)
	equal(b, "the status before the login", b.try("/queue/settings?name=behind.a.proxy"), http.StatusUnauthorized)
	equal(b, "the status after the login", b.submitLogin(root, passwordOf(root)), http.StatusOK)
	b.inspect("proxy")
	b.press("Go back")
	b.press("Stop sending")
	b.press("Purge…")
	b.confirm()
	equal(b, "the outcome", b.outcome(), "Deleted 2 messages done")
	equal(b, "the status of an unknown address", b.try("/no/such/page"), http.StatusNotFound)
	b.press("Dead messages", "//header")
	b.press("Next", within("entries"))

	b.load(chromedp.Navigate(front.URL + "/other"))
	b.has("body", "has the cookie: false")
	b.open("/")
	equal(b, "the status after the logout", b.tryClick(within("logout")), http.StatusUnauthorized)
	equal(b, "the address", b.script("location"), b.address+"/")
}

func TestInABrowserTheConsoleWorksOverTLS(t *testing.T) {
	config := withUsers(t, consoleConfig())
	config.TLS = selfSigned(t)
	config.TLS.CA = ""
	r := parallelRig(t, inProcess, config)
	b := r.browser(chromedp.IgnoreCertErrors)
	equal(t, "the scheme", strings.HasPrefix(b.address, "https://"), true)
	b.logIn(root)
	b.open("/")
	b.has("#well", "Nothing is wrong.")
	b.inspect("overview-well")
	b.press("orders")
	b.press("Stop receiving")
	b.has("h1", "receiving stopped")
	b.press("Start receiving")
	b.lacks("h1", "stopped")
	equal(t, "what a script can read of the cookie", b.script("document.cookie"), "")

	b.script(`getSelection().selectAllChildren(document.querySelector("h1"))`)
	b.awaitText("#pause", "Paused")
	b.do(chromedp.Click(within("pause")))
	b.awaitText("#pause", "Live")

	r.stop()
	b.awaitText("#stale", "The broker does not answer.")
}

func TestInABrowserANodeIsReloaded(t *testing.T) {
	r, isBroken := reloadableConsole(t)
	b := r.browser()
	b.logIn(root)
	b.press("Reload the configuration…")
	b.inspect("reload")
	isBroken.Store(true)
	b.tryClick(within("confirm"))
	b.has("#mistake", "line 3: no such key")
	b.inspect("reload-refused")
	isBroken.Store(false)
	b.confirm()
	b.has("#done", "has reloaded")
	b.inspect("reload-done")
}

// The page that the first click loads has the opposite button in the same place.
func TestInABrowserADoubleClickDoesNotUndoASwitch(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	b := r.browser()
	b.open("/queue?name=orders")
	b.press("Stop sending")
	b.script(`addEventListener("submit", (event) => { event.preventDefault(); document.title = "submitted" })`)
	b.do(chromedp.DoubleClick(control("//main", "Start sending"))) // this is only the second click
	equal(t, "the second click has sent a form", b.script("document.title") == "submitted", false)
}

func TestInABrowserASelectorOfSeveralLinesSurvivesItsForm(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	const selector = "urgent\nOR\nlarge"
	name := admin.DurableName{Name: "audit"}
	ok(t, r.administration().CreateSubscription(r.ctx, name, admin.SubscriptionTerms{Topic: string(news), Shared: true, Selector: selector}))
	r.post(r.producer(), news, r.text("kept", "urgent", true))
	b := r.browser()
	b.open("/subscriptions")
	b.press("audit")
	b.press("Settings…")
	b.fill("max_messages", "500")
	b.confirm()
	after := must(r.administration().Subscription(r.ctx, name))(t)
	equal(t, "the selector and the depth", []any{after.Subscription.Selector, after.Depth}, []any{selector, 1})
}

func TestInABrowserAReplicaThatIsDownIsShown(t *testing.T) {
	t.Parallel()
	g := replicated(t, 3, adapter.Config{})
	master, away := g.master(), g.standbys()[0]
	b := master.browser()
	b.open("/links")
	b.has("#replicas", master.config.HA.Node+" leader 0", away.config.HA.Node+" current")
	eventually(t, "each node's disk is listed", func() bool {
		b.open("/links")
		return len(b.texts("#disks tbody tr")) == 3
	})
	b.press("Node", within("replicas"))
	equal(t, "the nodes, sorted", b.texts("#replicas td.name"), []string{"n3", "n2", "n1"})

	standby := &browser{t, b.tab, g.standbys()[1].webURL()}
	standby.open("/")
	standby.has("main", "This node is a standby", "the master, "+master.config.HA.Node)

	away.stop()
	b.open("/")
	b.awaitText("#problems", away.config.HA.Node+" replica replica down")
	b.press(away.config.HA.Node)
	b.has("#replicas", away.config.HA.Node+" offline")
	b.inspect("cluster-replicas")
}

func TestInABrowserABridgeThatIsDownIsShown(t *testing.T) {
	m := chain(t, 3, func(_ int, c *adapter.Config) { c.HTTP = "127.0.0.1:0" })
	received := m[2].collect(orders)
	m[0].send(orders, "far")
	next(t, received, 1)
	b := m[0].browser()
	b.open("/links")
	b.awaitText("#bridges", "b up 1 0 0")
	b.has("#brokers", "b 1 hop, through b", "c 2 hops, through b")
	b.press("Stop receiving", within("peers"))
	b.has("#peers", "receiving stopped")
	b.inspect("cluster-bridges")
	b.press("Start receiving", within("peers"))
	b.search("search", "through c")
	b.has("#bridges", "No bridges match")
	equal(t, "the brokers that are found", b.texts("#brokers td.name"), []string{"c"})

	m[0].sever()
	b.open("/")
	b.awaitText("#problems", " down")
	b.press("b", within("problems"))
	b.has("#bridges", "b down")
}

func TestInABrowserATransactionInDoubtIsRolledBack(t *testing.T) {
	r := parallelRig(t, inProcess, withOpenWire(adapter.Config{HTTP: anyPort}))
	r.send(orders, "order")
	r.prepareOrder("x")
	ok(t, hook.Open(adapter.Broker{}).Advance(r.embedded, time.Hour))
	b := r.browser()
	b.open("/")
	b.press("XA transactions", within("problems"))
	b.has("#transactions", "7:78:00ff", "in doubt", "orders", "invoices")
	b.inspect("transactions-in-doubt")
	b.press("Roll back…")
	b.inspect("transactions-confirm")
	b.confirm()
	b.has("#transactions", "rolled back by an operator")
	b.inspect("transactions-settled")
	equal(t, "the orders", r.drain(orders), []string{"order"})
}

func TestInABrowserNeitherAMessageNorAnotherSiteCanAct(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	id := r.perish(jms.Queue(hostile), r.text(hostile+strings.Repeat("注文", 500), "note", hostile))
	b := r.browser()
	for _, path := range []string{"/", "/dmq", "/dmq/entry?id=" + id} {
		b.open(path)
		b.has("main", hostile)
		b.inspect("hostile")
	}
	b.script(`document.body.append(Object.assign(document.createElement("script"), {text: "document.title = 'run'"}))`)
	equal(t, "an inline script has run", b.script("document.title") == "run", false)

	// It even has the token, which no other site can read.
	b.press("Delete…")
	token := b.script("document.forms[0].token.value")
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<html><form method="post" action="%s/dmq/repair?action=delete&id=%s"><button name="token" value="%s">Win</button></form>`, r.webURL(), id, token)
	}))
	defer other.Close()
	b.load(chromedp.Navigate(other.URL))
	equal(t, "the forged form's status", b.tryClick("//button"), http.StatusForbidden)
	r.awaitDead(1)
}
