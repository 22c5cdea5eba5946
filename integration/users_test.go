package integration

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// root is who the rig's own sessions are. A broker without users admits any name.
const root = "root"

func passwordOf(user string) string { return "secret-of-" + user }

// withUsers has one for each kind of right. That of billing is hashed.
func withUsers(t testing.TB, config adapter.Config) adapter.Config {
	config.Users = []adapter.UserConfig{
		{Name: root, Admin: true},
		{Name: "shop", Send: []string{"orders", "topic://news"}, Receive: []string{"replies.>"}},
		{Name: "billing", Send: []string{"invoices"}, Receive: []string{"queue://orders", "news"}},
		{Name: "wide", Receive: []string{"*"}},
		{Name: "steward", AdminOf: []string{"orders"}},
		{Name: "watcher", Monitor: true},
	}
	for i := range config.Users {
		config.Users[i].Password = passwordOf(config.Users[i].Name)
	}
	config.Users[2].Password = string(must(bcrypt.GenerateFromPassword([]byte(passwordOf("billing")), bcrypt.MinCost))(t))
	return config
}

func (r *rig) factoryOf(user string) *jms.ConnectionFactory {
	factory := new(jms.ConnectionFactory)
	if r.placement == inProcess {
		factory = r.embedded.ConnectionFactory()
	} else {
		factory.URL = r.clientURL()
	}
	factory.User, factory.Password = user, passwordOf(user)
	return factory
}

func (r *rig) as(user string, mode jms.SessionMode) *jms.Session {
	r.Helper()
	return r.sessionOf(r.factoryOf(user), mode)
}

func (r *rig) commandAs(user string, command wire.Command) error {
	s := r.as(user, jms.AutoAcknowledge)
	defer s.Close()
	return errorOf(jmsHook.Session(s).Ask(r.ctx, command))
}

func (r *rig) namesSeenBy(user string) (names []string) {
	for _, q := range must(jmsHook.Session(r.as(user, jms.AutoAcknowledge)).Queues(r.ctx, wire.ListQueues{All: true}))(r) {
		names = append(names, q.Name)
	}
	return names
}

// perish puts a message in the DMQ, and returns its entry's ID.
func (r *rig) perish(q jms.Queue, m *jms.Message) string {
	r.Helper()
	before := len(r.dead(dmq.Filter{}))
	r.post(r.producer().WithTimeToLive(time.Nanosecond), q, m)
	return r.awaitDead(before + 1)[before].ID
}

func TestALoginNeedsTheUsersOwnPassword(t *testing.T) {
	bothWays(t, withUsers(t, adapter.Config{HTTP: "127.0.0.1:0"}), func(r *rig) {
		hash := r.config.Users[2].Password
		wrong := [][2]string{
			{"shop", ""}, {"shop", passwordOf("billing")}, {"billing", hash}, {"billing", "wrong-secret"},
			{"secret-in-the-name", passwordOf("billing")}, {"SHOP", passwordOf("shop")}, {"store", ""}, {"door", ""},
		}
		r.as("billing", jms.AutoAcknowledge) // so that its password is remembered
		r.as("shop", jms.AutoAcknowledge)
		for _, login := range wrong {
			factory := r.factoryOf(login[0])
			factory.Password = login[1]
			fails(r, errorOf(factory.CreateSession(r.ctx, jms.AutoAcknowledge)), jms.ErrSecurity)
		}
		equal(r, "refusals", r.metric("postbag_logins_refused_total"), float64(len(wrong)))
		if nobody := r.factoryOf(""); r.placement == inProcess {
			ok(r, r.trySend(r.sessionOf(nobody, jms.AutoAcknowledge).CreateProducer(), invoices))
		} else {
			fails(r, errorOf(nobody.CreateSession(r.ctx, jms.AutoAcknowledge)), jms.ErrSecurity)
		}
		if log := r.log.String(); strings.Contains(log, "secret") || strings.Contains(log, hash) || !strings.Contains(log, `"a login was refused" user=shop`) {
			r.Errorf("the log has a secret, or lacks a refusal")
		}
	})
}

func TestSendingAndReceivingNeedTheirRights(t *testing.T) {
	bothWays(t, withUsers(t, adapter.Config{}), func(r *rig) {
		shop, billing := r.as("shop", jms.AutoAcknowledge), r.as("billing", jms.AutoAcknowledge)
		r.sendWith(shop.CreateProducer(), orders, "tea")
		ok(r, r.trySend(shop.CreateProducer(), news))
		for _, to := range []jms.Destination{invoices, jms.Queue("news"), jms.Queue("orders.eu"), jms.Queue("replies.1"), deadQueue} {
			fails(r, r.trySend(shop.CreateProducer(), to), jms.ErrSecurity, `"shop"`, fmt.Sprint(to))
			fails(r, r.trySend(r.as("shop", jms.Transacted).CreateProducer(), to), jms.ErrSecurity)
		}
		// One forbidden message refuses the whole commit, also from a client that does not ask first.
		commit := new(wire.Commit)
		for _, to := range []string{"orders", "invoices"} {
			e := message.Envelope{ID: message.NewID(), Timestamp: 1, Destination: message.Destination{Name: to}}
			commit.Sends = append(commit.Sends, e.Encode())
		}
		fails(r, r.commandAs("shop", commit), jms.ErrSecurity)

		fails(r, errorOf(shop.CreateConsumer(r.ctx, orders)), jms.ErrSecurity)
		fails(r, errorOf(shop.CreateBrowser(r.ctx, orders)), jms.ErrSecurity)
		fails(r, r.commandAs("shop", &wire.Browse{Queue: "orders", All: true}), jms.ErrSecurity)
		fails(r, errorOf(shop.CreateSharedDurableConsumer(r.ctx, news, "spy")), jms.ErrSecurity)
		fails(r, errorOf(billing.CreateConsumer(r.ctx, jms.Topic("orders"))), jms.ErrSecurity)
		fails(r, errorOf(r.as("watcher", jms.AutoAcknowledge).CreateConsumer(r.ctx, orders)), jms.ErrSecurity)
		equal(r, "orders", r.rest(must(billing.CreateConsumer(r.ctx, orders))(r)), []string{"tea"})
		equal(r, "what a refusal has created", r.namesSeenBy(root), []string{"DMQ", "orders"})
	})
}

func TestAUserSeesOnlyTheQueuesThatItHasARightTo(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{Queues: []adapter.QueueConfig{{Name: "orders"}, {Name: "payroll"}}}))
	temporary := must(r.as("billing", jms.AutoAcknowledge).CreateTemporaryQueue(r.ctx))(t)
	must(r.as("billing", jms.AutoAcknowledge).CreateSharedDurableConsumer(r.ctx, news, "audit"))(t)
	for user, want := range map[string][]string{
		"shop": {"orders"}, "billing": {"audit", "orders"}, "wide": {"audit", "orders", "payroll"},
		"watcher": {"DMQ", "audit", "orders", "payroll"}, root: {string(temporary), "DMQ", "audit", "orders", "payroll"},
	} {
		equal(t, "what "+user+" sees", r.namesSeenBy(user), want)
	}
	fails(t, r.commandAs("shop", &wire.ListQueues{Name: "payroll"}), jms.ErrSecurity)
}

func TestAdministeringNeedsItsRightAndLeavesAnAuditLine(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	onQueue := func(name string) []wire.Command {
		return []wire.Command{
			&wire.CreateQueue{Name: name}, &wire.StopQueue{Name: name, Send: true, Stopped: true}, &wire.PurgeQueue{Name: name}, &wire.DeleteQueue{Name: name},
		}
	}
	onBroker := []wire.Command{
		&wire.TransferStatus{}, &wire.StopTransfer{Name: "osaka"}, &wire.SkipTransfer{Peer: "osaka"}, &wire.AbandonTransfer{Queue: "to.osaka"},
		&wire.ForgetBroker{Name: "osaka"}, &wire.Backup{},
		&wire.CreateQueue{Name: "orders", Settings: wire.QueueSettings{Transfer: wire.TransferSettings{Peer: "osaka", Queue: "payroll"}}},
	}
	for user, commands := range map[string][]wire.Command{
		"billing": slices.Concat(onQueue("orders"), onBroker), "steward": slices.Concat(onQueue("payroll"), onBroker),
		"watcher": slices.Concat(onQueue("orders"), onBroker[1:]),
	} {
		for _, command := range commands {
			fails(t, r.commandAs(user, command), jms.ErrSecurity)
		}
	}
	ok(t, r.commandAs("watcher", onBroker[0]))
	for _, command := range onQueue("orders") {
		ok(t, r.commandAs("steward", command))
	}
	r.backUp()
	fails(t, r.commandAs(root, &wire.PurgeQueue{Name: "a\nb"}), jms.ErrInvalidDestination)
	for _, line := range []string{
		`user=steward action="queue create" queue=orders settings={} outcome=done`,
		`user=steward action="queue stop" queue=orders send=true receive=false outcome=done`,
		`user=steward action="queue purge" queue=orders outcome=done messages=0`,
		`user=steward action="queue delete" queue=orders outcome=done messages=0`,
		`user=steward action="queue purge" queue=payroll outcome=denied`,
		`user=billing action=backup outcome=denied`,
		`user=root action=backup outcome=done`,
		`user=root action="queue purge" queue="a\nb" outcome=failed`,
	} {
		equal(t, "lines with "+line, strings.Count(r.log.String(), "msg=audit "+line), 1)
	}
}

func TestDeadMessagesBelongToThoseWhoAdministerTheirOrigin(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	order, salary := r.perish(orders, r.text("tea")), r.perish("payroll.eu", r.text("salary"))
	for _, user := range []string{"billing", "wide", "watcher"} {
		s := r.as(user, jms.AutoAcknowledge)
		fails(t, errorOf(s.CreateConsumer(r.ctx, deadQueue)), jms.ErrSecurity)
		fails(t, errorOf(s.CreateBrowser(r.ctx, deadQueue)), jms.ErrSecurity)
		fails(t, errorOf(dmq.New(s).Get(r.ctx, order)), jms.ErrSecurity)
		fails(t, errorOf(dmq.New(s).Reregister(r.ctx, order)), jms.ErrSecurity)
		fails(t, dmq.New(s).Delete(r.ctx, order), jms.ErrSecurity)
	}
	steward := dmq.New(r.as("steward", jms.AutoAcknowledge))
	var listed []string
	for entry, err := range steward.List(r.ctx, dmq.Filter{}) {
		ok(t, err)
		listed = append(listed, entry.ID)
	}
	equal(t, "the steward's entries", listed, []string{order})
	fails(t, errorOf(steward.Get(r.ctx, salary)), jms.ErrNoMessage)
	fails(t, errorOf(steward.Reregister(r.ctx, salary)), jms.ErrSecurity)
	fails(t, steward.Delete(r.ctx, salary), jms.ErrSecurity)
	ok(t, steward.Delete(r.ctx, order))
	equal(t, "what is left", r.awaitDead(1)[0].ID, salary)
	r.awaitLog(`user=steward action="dmq delete" entry=` + order + ` outcome=done message=ID:`)
}

func TestAnotherUsersSubscriptionCannotBeReplacedOrDeleted(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	ok(t, must(r.as("billing", jms.AutoAcknowledge).CreateSharedDurableConsumer(r.ctx, news, "audit"))(t).Close())
	r.send(news, "kept")
	shop := r.as("shop", jms.AutoAcknowledge)
	fails(t, errorOf(shop.CreateSharedDurableConsumer(r.ctx, "replies.all", "audit")), jms.ErrSecurity)
	fails(t, shop.Unsubscribe(r.ctx, "audit"), jms.ErrSecurity)
	r.expect(must(r.as("billing", jms.AutoAcknowledge).CreateSharedDurableConsumer(r.ctx, news, "audit"))(t), 1, "kept")
}

func TestRepliesNeedNoRightButTheirQueueCannotBeTakenOver(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	shop := r.as("shop", jms.AutoAcknowledge)
	replies := must(shop.CreateTemporaryQueue(r.ctx))(t)
	r.sendWith(r.as("billing", jms.AutoAcknowledge).CreateProducer(), replies, "paid")
	fails(t, errorOf(r.as("wide", jms.AutoAcknowledge).CreateBrowser(r.ctx, replies)), jms.ErrInvalidDestination)
	r.expect(must(shop.CreateConsumer(r.ctx, replies))(t), 1, "paid")
	ok(t, shop.Close())
	fails(t, r.commandAs("billing", &wire.Temporary{Destination: message.Destination{Name: string(replies)}}), jms.ErrSecurity)
}

func TestALateAcknowledgementNeedsTheRightToReceive(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	r.send(orders, "tea")
	for m, err := range jmsHook.Session(r.operator()).Browse(r.ctx, wire.Browse{Queue: "orders"}) {
		ok(t, errors.Join(err, r.commandAs("shop", &wire.LateAck{Ref: m.Ref})))
		equal(t, "the depth after a stranger's", r.info(orders).Depth, 1)
		ok(t, r.commandAs("billing", &wire.LateAck{Ref: m.Ref}))
	}
	equal(t, "the depth after a consumer's", r.info(orders).Depth, 0)
}

func TestUsersApplyAtEveryNodeOfAReplicatedGroup(t *testing.T) {
	t.Parallel()
	g := replicated(t, 3, withUsers(t, adapter.Config{}))
	standby := g.standbys()[0]
	fails(t, errorOf(standby.factoryOf("").CreateSession(g.ctx, jms.AutoAcknowledge)), jms.ErrSecurity)
	shop := standby.as("shop", jms.AutoAcknowledge).CreateProducer()
	ok(t, g.trySend(shop, orders))
	fails(t, g.trySend(shop, invoices), jms.ErrSecurity)
	for user, replicas := range map[string]int{"shop": 0, "watcher": 3} {
		report := must(client.Survey(g.ctx, client.Options{URL: standby.url, User: user, Password: passwordOf(user)}))(t)[0]
		ok(t, report.Err)
		equal(t, "the replicas that "+user+" sees", len(report.Status.Replicas), replicas)
	}
	if status, page := standby.get("/"); status != http.StatusOK || !strings.Contains(page, "orders") {
		t.Errorf("a standby's console answers %d:\n%s", status, page)
	}
}

// Nothing is opened: the data directory's lock is taken, so a start that passes the check ends there.
func TestAnAddressOffLoopbackNeedsUsers(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	for _, address := range []string{"0.0.0.0:4222", ":4222", "[::]:4222", "192.0.2.1:4222", "mq.example.com:4222"} {
		for _, config := range []adapter.Config{{Listen: address}, {HTTP: address}, {OpenWire: address}} {
			config.DataDir = r.config.DataDir
			fails(t, errorOf(adapter.Start(r.ctx, config)), jms.ErrInvalidArgument, address, "users", "allow_anonymous")
			fails(t, errorOf(adapter.Start(r.ctx, withUsers(t, config))), jms.ErrInUse)
			config.AllowAnonymous = true
			fails(t, errorOf(adapter.Start(r.ctx, config)), jms.ErrInUse)
		}
	}
}
