package integration

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
	"github.com/postbag/postbag/mdb"
)

func consoleConfig() adapter.Config {
	return adapter.Config{HTTP: "127.0.0.1:0", Queues: []adapter.QueueConfig{{Name: "orders"}, {Name: "payroll"}}}
}

func TestTheConsoleNeedsALoginWhenThereAreUsers(t *testing.T) {
	r := parallelRig(t, inProcess, withUsers(t, consoleConfig()))
	id := r.perish(orders, r.text("private"))
	v := r.visitor()
	closed := func() {
		t.Helper()
		for _, path := range []string{
			"/", "/queues", "/queue?name=orders", "/message?queue=DMQ&number=1", "/message/body?queue=DMQ&number=1", "/dmq", "/dmq/entry?id=" + id,
			"/dmq/body?id=" + id, "/dmq/confirm?action=delete", "/connections", "/schedules", "/transactions", "/links", "/jobs", "/metrics", "/unknown",
		} {
			if got := v.open(path, nil); got.status != http.StatusUnauthorized || strings.Contains(got.page, "private") || strings.Contains(got.page, "payroll") {
				t.Fatalf("%s answers %d:\n%s", path, got.status, got.page)
			}
		}
		equal(t, "a repair", v.open("/dmq/repair?action=delete&id="+id, url.Values{}).status, http.StatusUnauthorized)
	}
	for _, user := range []string{"", root} {
		equal(t, "a wrong login", v.open("/login", url.Values{"user": {user}, "password": {""}}).status, http.StatusUnauthorized)
		wrong := "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":wrong"))
		for _, path := range []string{"/", "/metrics"} {
			equal(t, "a script's wrong login", v.open(path, nil, "Authorization", wrong).status, http.StatusUnauthorized)
		}
	}
	closed()
	equal(t, "the health checks", []int{v.open("/healthz", nil).status, v.open("/readyz", nil).status}, []int{200, 200})

	for next, want := range map[string]string{"/dmq/entry?id=1-1": "/dmq/entry?id=1-1", "//example.com": "/", `/\example.com`: "/", "https://example.com": "/", "/dmq/repair?id=1-1": "/"} {
		got := v.open("/login", url.Values{"user": {root}, "password": {passwordOf(root)}, "next": {next}})
		equal(t, "where a login leads", got.resolve(got.header.Get("Location")), want)
		if cookie := got.header.Get("Set-Cookie"); !strings.Contains(cookie, "HttpOnly") || !strings.Contains(cookie, "SameSite=Strict") {
			t.Errorf("the cookie is %s", cookie)
		}
	}
	equal(t, "audited logins", strings.Count(r.log.String(), `msg=audit user=root action="console login" outcome=done`), 5)
	v.get("/dmq/entry?id=" + id).find("private")
	address := must(url.Parse(r.webURL()))(t)
	stolen := v.client.Jar.Cookies(address)
	v.open("/logout", url.Values{"token": {v.get("/").find(tokenPattern)}})
	v.client.Jar.SetCookies(address, stolen)
	closed()
}

func TestTheConsoleGivesAUserItsOwnRights(t *testing.T) {
	r := parallelRig(t, inProcess, withUsers(t, consoleConfig()))
	r.send(orders, "private")
	id := r.perish("payroll", r.text("private"))
	for user, metrics := range map[string]int{"shop": http.StatusForbidden, "watcher": http.StatusOK} {
		v := r.visitor().logIn(user)
		for _, path := range []string{"/", "/queue?name=orders", "/message?queue=orders&number=1", "/message/body?queue=orders&number=1", "/dmq", "/dmq/entry?id=" + id, "/dmq/body?id=" + id} {
			if page := v.open(path, nil).page; strings.Contains(page, "private") || (user == "shop" && strings.Contains(page, "payroll")) {
				t.Errorf("%s shows %s:\n%s", path, user, page)
			}
		}
		form := url.Values{"token": {v.get("/").find(tokenPattern)}, "switch": {"stop send"}, "max_messages": {"1"}}
		for _, path := range []string{
			"/queue/switch?name=orders", "/links/switch?name=osaka", "/dmq/repair?action=delete&id=" + id, "/queue/settings?name=orders",
			"/messages/change?queue=orders&action=delete&through=1", "/connection/close?id=1", "/subscription/create?name=s&topic=t&shared=true",
		} {
			equal(t, path, v.open(path, form).status, http.StatusForbidden)
		}
		equal(t, "the metrics", v.open("/metrics", nil).status, metrics)
	}
	steward := r.visitor().logIn("steward")
	steward.open("/queue/switch?name=orders", url.Values{"token": {steward.get("/").find(tokenPattern)}, "switch": {"stop send"}})
	r.awaitLog(`user=steward action="queue stop" queue=orders send=true receive=false outcome=done`)
	r.awaitDead(1)
}

func TestTheConsoleRefusesOtherSitesAndHosts(t *testing.T) {
	config := consoleConfig()
	config.HTTPHosts = []string{"mq.example.com"}
	r := parallelRig(t, inProcess, config)
	v := r.visitor()
	const stop = "/queue/switch?name=orders"
	form := url.Values{"token": {v.get("/queue?name=orders").find(tokenPattern)}, "switch": {"stop send"}}
	for _, headers := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://example.com"}, {"Origin", "null"}, {"Host", "example.com"}} {
		equal(t, fmt.Sprint(headers), v.open(stop, form, headers...).status, http.StatusForbidden)
	}
	equal(t, "without the token", v.open(stop, url.Values{"switch": {"stop send"}}).status, http.StatusForbidden)
	equal(t, "by a link", v.open(stop+"&"+form.Encode(), nil).status, http.StatusMethodNotAllowed)
	equal(t, "stopped by a forgery", r.info(orders).SendStopped, false)
	v.open(stop, form, "Origin", r.webURL())
	equal(t, "stopped by its own form", r.info(orders).SendStopped, true)

	for host, want := range map[string]int{"example.com": 403, "localhost.example.com": 403, "192.0.2.1": 403, "localhost:9000": 200, "[::1]:80": 200, "MQ.example.com": 200} {
		for _, path := range []string{"/", "/metrics"} {
			equal(t, host+path, v.open(path, nil, "Host", host).status, want)
		}
	}
	if policy := v.open("/", nil).header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") {
		t.Errorf("the policy is %q", policy)
	}
}

const hostile = `<script>document.title="run"</script><img src=x>"'&?#%`

func TestTheConsoleShowsTextAsText(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	m := r.text(hostile+"\u202e\x1b", "note", hostile)
	m.Type = hostile
	r.post(r.producer(), jms.Queue(hostile), m)
	r.post(r.producer(), jms.Queue(hostile), jms.NewMapMessage(map[string]any{hostile: hostile}))
	stop := r.handle(mdb.ActivationSpec{Destination: jms.Queue(hostile)}, func(context.Context, *mdb.Delivery) error { return mdb.Reject(errors.New(hostile)) })
	r.awaitDead(2)
	stop()
	r.post(r.producer(), jms.Queue(hostile), m)

	r.hold(jms.Queue(hostile), hostile, jms.WithSelector("note <> '<script>'"))
	ok(t, r.producer().Schedule(r.ctx, "<script><img>", "0 0 1 1 *", jms.Queue(hostile), m))
	ok(t, r.administration().CreateSubscription(r.ctx, admin.DurableName{Name: hostile, ClientID: hostile + "2"}, admin.SubscriptionTerms{Topic: hostile}))

	v := r.visitor()
	acting := regexp.MustCompile("<script|<img|ZgotmplZ|\u202e|\x1b")
	check := func(got answer) {
		t.Helper()
		isDownload := strings.HasPrefix(got.header.Get("Content-Disposition"), "attachment")
		if own := regexp.MustCompile(`<script src="[./]+live.js" defer>`); !isDownload && acting.MatchString(own.ReplaceAllString(got.page, "")) {
			t.Fatalf("%s answers:\n%s", got.url, got.page)
		}
	}
	kinds := v.crawl(func(got answer) { check(got.says(http.StatusOK)) })
	for _, kind := range []string{"/message" + hostile, "/dmq/entry", "/connection", "/schedule/cancel", "/subscription/settings", "/messages/confirmmove" + hostile} {
		equal(t, kind+" was reached", kinds[kind] > 0, true)
	}
	for _, path := range []string{"/dmq?selector=", "/dmq?origin=", "/queues?search=", "/queue?name=orders&selector=", "/queue?name=orders&state=", "/job?id=", "/?done=", "/"} {
		check(v.get(path + url.QueryEscape(hostile)))
	}
	equal(t, "the body", v.get("/message?number=3&queue="+url.QueryEscape(hostile)).find(`(?s)id="body">\n(.*?)</pre>`), hostile+`\u202e\x1b`)
}

func TestTheConsoleOffersOnlyWhatAUserMayDo(t *testing.T) {
	t.Parallel()
	s := newSite(t, smallSite)
	for user, want := range map[string]struct{ offered, withheld []string }{
		root:      {[]string{"/connection/close", "/dmq/confirmdelete", "/schedule/cancel", "/subscription/delete"}, nil},
		"steward": {[]string{"/dmq/confirmreregister", "/messages/confirmmoveorders", "/queue/settingsorders"}, []string{"/connection/close", "/queuepayments"}},
		"billing": {[]string{"/messageorders", "/subscription/delete"}, []string{"/dmq", "/messages/confirmdeleteorders"}},
		"wide":    {[]string{"/messagearchive"}, []string{"/dmq", "/subscription/delete"}},
		"watcher": {[]string{"/connection", "/queueDMQ"}, []string{"/dmq", "/connection/close", "/schedule/cancel", "/messageorders", "/subscription/create"}},
		"shop":    {[]string{"/queueorders"}, []string{"/dmq", "/messageorders"}},
	} {
		kinds := s.visitor().logIn(user).crawl(func(got answer) {
			t.Helper()
			if got.status == http.StatusNotFound && strings.Contains(got.url.RawQuery, string(invoices)) {
				return // its consumer was faster
			}
			got.says(http.StatusOK)
			if user != root && user != "steward" && strings.Contains(got.page, `name="switch"`) {
				t.Errorf("%s offers %s a switch", got.url, user)
			}
		})
		for _, kind := range slices.Concat(want.offered, want.withheld) {
			equal(t, user+" is offered "+kind, kinds[kind] > 0, slices.Contains(want.offered, kind))
		}
	}
	steward := s.visitor().logIn("steward").get("/").says(http.StatusOK, "dead messages 10 max_deliveries.")
	equal(t, "the steward is told of links", strings.Contains(steward.page, "osaka"), false)
	s.visitor().logIn("watcher").get("/").says(http.StatusOK, "Dead 32", "link down")
}

func TestTheConsoleAsksAgainForAFormWhoseLoginHasEnded(t *testing.T) {
	r := parallelRig(t, inProcess, withUsers(t, consoleConfig()))
	r.send(orders, "kept")
	v := r.visitor().logIn(root)
	confirmation := v.get("/queue?name=orders").follow("Purge…")
	v.open("/logout", url.Values{"token": {confirmation.find(tokenPattern)}})
	login := confirmation.submit().says(http.StatusUnauthorized, "Your login has ended, so nothing was changed.")
	login = login.submit("user", root, "password", "wrong").says(http.StatusUnauthorized, "is wrong")
	login.submit("password", passwordOf(root)).redirection().says(http.StatusOK, "Delete 1 message?")
	equal(t, "the depth", r.info(orders).Depth, 1)
}

func TestTheConsoleExplainsABadRequest(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	r.send(orders, "kept")
	v := r.visitor()
	for path, want := range map[string]struct {
		status int
		text   string
	}{
		"/a/b/c/":                            {404, "nothing at /a/b/c/"},
		"/dmq/repair":                        {405, "belongs to a button"},
		"/queue?name=nowhere":                {404, "nowhere"},
		"/queue?name=orders&after=x":         {400, `after is "x"`},
		"/queue?name=orders&state=lost":      {400, `"lost"`},
		"/queue?name=orders&selector=a+%3D":  {400, "invalid selector"},
		"/message?queue=orders&number=9":     {404, "no longer there"},
		"/subscription?subscription=999":     {404, "no such subscription"},
		"/subscription/delete?queue=orders":  {400, "not a durable subscription"},
		"/connection?id=0":                   {404, "no such connection"},
		"/schedule/cancel?id=x":              {404, "no such schedule"},
		"/job?id=x":                          {404, "no such job"},
		"/dmq?cause=age":                     {400, `"age"`},
		"/dmq/confirm?action=move":           {400, `"move"`},
		"/dmq/confirm?action=delete&id=x":    {400, "1-42"},
		"/queues?queues.page=9&queues.sort=": {200, "orders"},

		"/messages/confirm?queue=orders&action=delete&ticked=true": {400, "no message is ticked"},
		"/messages/confirm?queue=orders&action=delete&message=x":   {400, "number and ID"},
		"/messages/confirm?queue=orders&action=release":            {200, "Nothing to do"},
	} {
		got := v.get(path).says(want.status, want.text)
		equal(t, "the menu of "+path, got.link("Queues"), "/queues")
	}
}

func TestTheConsoleOfAStandbySaysWhoServes(t *testing.T) {
	t.Parallel()
	g := sharedStore(t, adapter.Config{})
	v := g.standbys()[0].visitor()
	equal(t, "the master", v.get("/").find(`Master<dd>(\w+)`), g.master().config.HA.Node)
	equal(t, "the DMQ's status", v.open("/dmq", nil).status, http.StatusServiceUnavailable)
}

func TestO3_AReloadChangesWhatALoginOfTheConsoleMayDo(t *testing.T) {
	r := parallelRig(t, inProcess, withUsers(t, consoleConfig()))
	r.fill(orders, numbered(900))
	steward, shop, watcher := r.visitor().logIn("steward"), r.visitor().logIn("shop"), r.visitor().logIn("watcher")
	job := steward.get("/queue?name=orders").follow("Purge…").submit("rate", "1").redirection()
	watcher.get("/queue?name=payroll").says(http.StatusOK)
	r.reload(func(c *adapter.Config) {
		userOf(c, "steward").Password = "another secret"
		userOf(c, "shop").Name = "store"
		userOf(c, "watcher").Monitor = false
	})
	watcher.get("/queue?name=payroll").says(http.StatusForbidden)
	shop.get("/").says(http.StatusUnauthorized)
	steward.get(job.url.RequestURI()).says(http.StatusUnauthorized).submit("user", "steward", "password", "another secret").outcome().
		says(http.StatusOK, "of 900 messages failed")
}

// reloadableConsole's configuration gains the queue "added" at a reload, unless it is broken.
func reloadableConsole(t *testing.T) (r *rig, isBroken *atomic.Bool) {
	t.Parallel()
	r = bareRig(t, inProcess, withUsers(t, consoleConfig()))
	config := r.config
	config.Logger = slog.New(slog.NewTextHandler(&r.log, nil))
	isBroken = new(atomic.Bool)
	broker := must(hook.Open(adapter.Broker{}).StartWithSource(r.ctx, config, func() (adapter.Config, error) {
		if isBroken.Load() {
			return config, errors.New("line 3: no such key")
		}
		next := config
		next.Queues = append(slices.Clone(config.Queues), adapter.QueueConfig{Name: "added"})
		return next, nil
	}))(t)
	t.Cleanup(func() { broker.Close() })
	return r, isBroken
}

func TestTheConsoleReloadsItsNode(t *testing.T) {
	r, isBroken := reloadableConsole(t)
	steward := r.visitor().logIn("steward")
	equal(t, "a queue's admin is offered a reload", strings.Contains(steward.get("/links").page, "reload"), false)
	steward.get("/reload").submit().says(http.StatusForbidden, "needs admin: true")
	v := r.visitor().logIn(root)
	confirmation := v.get("/links").follow("Reload the configuration…")
	isBroken.Store(true)
	equal(t, "the refusal", strings.Contains(confirmation.submit().text(), "line 3: no such key"), true)
	v.get("/queue?name=added").says(http.StatusNotFound)
	isBroken.Store(false)
	confirmation.submit().redirection().says(http.StatusOK, "has reloaded")
	v.get("/queue?name=added").says(http.StatusOK)
	r.awaitLog("user=root action=reload outcome=done")
}
