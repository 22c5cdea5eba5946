package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

func TestTheConsoleRepairsOnlyWhatWasConfirmed(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	r.inBulk(func(p *jms.Producer) { r.sendWith(p.WithTimeToLive(time.Nanosecond), orders, numbered(60)...) })
	r.awaitDead(60)
	other := r.perish("payroll", r.text("other"))
	v := r.visitor()
	confirmation := v.get("/dmq?origin=orders").follow("Delete all…").says(http.StatusOK, "Delete 60 dead messages?")
	later := r.perish(orders, r.text("later"))
	v.open("/dmq/repair?action=delete", url.Values{"token": {confirmation.find(tokenPattern)}}).says(http.StatusBadRequest, "which messages were confirmed")
	confirmation.submit().outcome().says(http.StatusOK, "Deleted 60 messages")
	left := r.awaitDead(2)
	equal(t, "what is left", []string{left[0].ID, left[1].ID}, []string{other, later})
}

func TestO4_AFormThatIsPostedManyTimesIsOneJob(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	r.fill(orders, numbered(300))
	v := r.visitor()
	path, form := v.get("/queue?name=orders").follow("Purge…").form("rate", "1000")
	answers := make([]answer, 4)
	var clicks sync.WaitGroup
	for i := range answers {
		clicks.Go(func() { answers[i] = v.open(path, form) })
	}
	clicks.Wait()
	for _, got := range answers {
		got.outcome().says(http.StatusOK, "Deleted 300 messages")
	}
	v.open(path, form).outcome().says(http.StatusOK, "Deleted 300 messages")
	equal(t, "the jobs", len(v.get("/jobs").findAll(`href="./job\?`)), 1)
}

func TestO4_AStoppedJobHasItsTrueCountAndIsItsUsersAlone(t *testing.T) {
	r := parallelRig(t, inProcess, withUsers(t, consoleConfig()))
	r.fill(orders, numbered(900))
	v := r.visitor().logIn("steward")
	job := v.get("/queue?name=orders").follow("Purge…").submit("rate", "10").redirection().says(http.StatusOK, "Deleting 900 messages")
	v.get("/").says(http.StatusOK, "You have 1 job running")

	other := r.visitor().logIn(root)
	stop, _ := job.form()
	other.get(job.url.RequestURI()).says(http.StatusNotFound)
	other.open(stop, url.Values{"token": {other.get("/").find(tokenPattern)}}).says(http.StatusNotFound)

	eventually(t, "some are deleted", func() bool { return r.info(orders).Depth < 900 })
	job = job.submit().outcome()
	left := r.info(orders).Depth
	job.says(http.StatusOK, fmt.Sprintf("Deleted %d of 900 messages stopped", 900-left))
	r.send(orders, "later")
	job.follow("Go on with the rest…").submit("rate", "").outcome().says(http.StatusOK, fmt.Sprintf("Deleted %d messages done", left))
	equal(t, "what is left", r.drain(orders), []string{"later"})
}

func TestTheConsoleBoundsItsJobsAndEndsThemWithTheBroker(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	r.fill(orders, numbered(900))
	v := r.visitor()
	purge := func() answer { return v.get("/queue?name=orders").follow("Purge…").submit("rate", "1") }
	for range 4 {
		purge().says(http.StatusSeeOther)
	}
	purge().says(http.StatusConflict, "a user can run 4 jobs at a time")
	r.restart()
	equal(t, "most are left", r.info(orders).Depth > 100, true)
}

func TestTheConsoleMovesNothingToATargetThatRefuses(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	ok(t, r.administration().CreateQueue(r.ctx, "small", admin.QueueSettings{MaxMessages: 2}))
	r.fill(orders, numbered(5))
	confirmation := r.visitor().get("/messages/confirm?queue=orders&action=move").says(http.StatusOK, "Move 5 messages?")
	for _, mistake := range [][3]string{{"to", "", "needs a target"}, {"to", "orders", "already"}, {"rate", "fast", `"fast"`}} {
		returned := confirmation.submit(mistake[0], mistake[1]).says(http.StatusBadRequest, mistake[2])
		_, kept := returned.form()
		equal(t, "what the form keeps", kept.Get(mistake[0]), mistake[1])
	}
	confirmation.submit("to", " small ").outcome().says(http.StatusOK, "Moved 2 of 5 messages failed", "full")
	equal(t, "the queues", [][]string{r.drain("small"), r.drain(orders)}, [][]string{numbered(2), numbered(5)[2:]})
}

// The copies of one publish have one message ID.
func TestTheConsoleChangesOnlyTheTickedEntries(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	for _, name := range []string{"a", "b", "c"} {
		ok(t, r.administration().CreateSubscription(r.ctx, admin.DurableName{Name: name}, admin.SubscriptionTerms{Topic: string(news), Shared: true}))
	}
	r.sendWith(r.producer().WithTimeToLive(time.Nanosecond), news, "late")
	dead := r.awaitDead(3)
	confirmation := r.visitor().get("/dmq/confirm?action=delete&ticked=true&id="+dead[0].ID+"&id="+dead[2].ID).says(http.StatusOK, "Delete 2 dead messages?")
	ok(t, r.dmq().Delete(r.ctx, dead[0].ID))
	confirmation.submit().outcome().says(http.StatusOK, "Deleted 1 of 2 messages 1 refused", dead[0].ID)
	equal(t, "what is left", r.awaitDead(1)[0].ID, dead[1].ID)
}

func TestTheConsoleUpdatesOnlyTheSettingsThatWereChanged(t *testing.T) {
	config := consoleConfig()
	config.Policies = []adapter.PolicyConfig{{Match: "invoices", MaxMessages: 70}}
	r := parallelRig(t, inProcess, config)
	r.send(invoices, "one")
	v := r.visitor()
	form := v.get("/queue?name=invoices").follow("Settings…")
	form = form.submit("ttl", "soon", "max_bytes", "2MiB").says(http.StatusBadRequest, `Time to live cannot be "soon"`)
	form.submit("ttl", "90m").redirection().says(http.StatusOK, "The settings are saved.", "Most messages 70 Most bytes 2.0 MiB Time to live 1h30m0s")

	r.config.Policies[0].MaxMessages = 80
	r.restart()
	equal(t, "the policy's limit", r.info(invoices).Settings.MaxMessages, 80)
	v = r.visitor()
	v.get("/queue/settings?name=invoices").submit("ttl", "").redirection()
	equal(t, "the time to live", r.info(invoices).Settings.TTL, 0)
	v.get("/queue/settings?name=orders").submit("ttl", "1h").says(http.StatusConflict, "configuration")
}

func TestTheConsolePagesMessagesBothWaysInEitherOrder(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	r.fill(orders, numbered(120))
	page := r.visitor().get("/queue?name=orders")
	for _, step := range []struct{ link, want string }{
		{"Next", "m0050-m0099 both"}, {"Next", "m0100-m0119 back"}, {"Previous", "m0050-m0099 both"}, {"Previous", "m0000-m0049 on"},
		{"Last", "m0070-m0119 back"}, {"Previous", "m0020-m0069 both"}, {"Arrived", "m0119-m0070 on"}, {"Next", "m0069-m0020 both"},
		{"Next", "m0019-m0000 back"}, {"Previous", "m0069-m0020 both"}, {"Last", "m0049-m0000 back"}, {"First", "m0119-m0070 on"},
	} {
		page = page.follow(step.link)
		bodies := page.findAll(`<code>(m\d+)</code>`)
		ways := map[string]string{"prev": "back", "next": "on", "prevnext": "both"}[strings.Join(page.findAll(`rel="(prev|next)"`), "")]
		equal(t, "the page after "+step.link, bodies[0]+"-"+bodies[len(bodies)-1]+" "+ways, step.want)
	}
}

func TestTheConsoleShowsAndDownloadsEveryKindOfBody(t *testing.T) {
	r := parallelRig(t, inProcess, consoleConfig())
	long := strings.Repeat("注文", 30_000)
	binary := []byte(strings.Repeat("\x00\xff<html>", 3000))
	nested := strings.Repeat("[", 9000) + strings.Repeat("1,", 50_000) + "1" + strings.Repeat("]", 9000)
	for _, m := range []*jms.Message{
		jms.NewTextMessage(long), jms.NewBytesMessage(binary), jms.NewBytesMessage([]byte(`{"a":[1,"<b>"]}`)), jms.NewTextMessage(nested),
		jms.NewMapMessage(map[string]any{"total": int32(7)}), jms.NewStreamMessage("first", true), new(jms.Message),
	} {
		r.post(r.producer(), orders, m)
	}
	v := r.visitor()
	page := func(number int) answer {
		return v.get(fmt.Sprint("/message?queue=orders&number=", number)).says(http.StatusOK)
	}
	const body = `(?s)id="body">\n(.*?)</pre>`
	second := page(1).follow("Next")
	equal(t, "the parts make the text", page(1).find(body)+second.find(body)+second.follow("Next").find(body) == long, true)
	equal(t, "a dump's second part", page(2).follow("Next").find(body)[:16], "00004000  00 ff ")
	equal(t, "JSON", page(3).find(body), "{\n  \"a\": [\n    1,\n    \"<b>\"\n  ]\n}")
	equal(t, "JSON as sent", page(3).follow("As sent").find(body), `{"a":[1,"<b>"]}`)
	equal(t, "JSON whose indentation would take a gigabyte", page(4).find(body)[:4], "[[[[")
	page(5).says(http.StatusOK, "total int 7")
	page(6).says(http.StatusOK, "0 string first 1 boolean true")
	page(7).says(http.StatusOK, "0 B")
	for number, want := range map[int]string{1: long, 2: string(binary), 5: `{"total":7}`, 6: `["first",true]`} {
		got := page(number).follow("Download")
		equal(t, fmt.Sprint("download ", number, " is whole"), got.page == want, true)
		equal(t, "its type", got.header.Get("Content-Type"), "application/octet-stream")
		equal(t, "it is a file", strings.HasPrefix(got.header.Get("Content-Disposition"), "attachment; filename=message-"), true)
	}
}
