package integration

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// tryReload is for an embedded broker. The change may write into the lists.
func (r *rig) tryReload(change func(*adapter.Config)) error {
	config := r.config
	config.Users, config.Queues = slices.Clone(config.Users), slices.Clone(config.Queues)
	change(&config)
	err := r.embedded.Reload(r.ctx, config)
	if err == nil {
		r.config = config
	}
	return err
}

func (r *rig) reload(change func(*adapter.Config)) {
	r.Helper()
	ok(r, r.tryReload(change))
}

func userOf(c *adapter.Config, name string) *adapter.UserConfig {
	return &c.Users[slices.IndexFunc(c.Users, func(u adapter.UserConfig) bool { return u.Name == name })]
}

func removeUser(c *adapter.Config, name string) {
	c.Users = slices.DeleteFunc(c.Users, func(u adapter.UserConfig) bool { return u.Name == name })
}

func addNewcomer(c *adapter.Config) {
	c.Users = append(c.Users, adapter.UserConfig{Name: "newcomer", Password: passwordOf("newcomer"), Send: []string{">"}})
}

func (r *rig) tryLogin(user, password string) error {
	factory := r.factoryOf(user)
	factory.Password = password
	s, err := factory.CreateSession(r.ctx, jms.AutoAcknowledge)
	if err == nil {
		s.Close()
	}
	return err
}

// watched returns a session, and what its factory's OnException is told.
func (r *rig) watched(user string, mode jms.SessionMode) (*jms.Session, <-chan error) {
	exceptions := make(chan error, 16)
	factory := r.factoryOf(user)
	factory.OnException = func(err error) { exceptions <- err }
	return r.sessionOf(factory, mode), exceptions
}

func (r *rig) framesOf(user string) *frames {
	f := r.dialFrames(user).greet(0)
	login := f.login(passwordOf(user))
	login.User = user
	equal(r, "the login", f.call(login), "")
	return f
}

func TestO3_OnlyARevokedUserIsDisconnectedOnEveryProtocol(t *testing.T) {
	for name, revoke := range map[string]func(*adapter.Config){
		"removed":          func(c *adapter.Config) { removeUser(c, "billing") },
		"another password": func(c *adapter.Config) { userOf(c, "billing").Password = "another" },
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, overTCP, withOpenWire(withUsers(t, adapter.Config{})))
			r.send(orders, "held", "also held")
			revokedJava, keptJava := r.framesOf("billing"), r.framesOf("shop")
			revokedJava.consume(10, 2)
			revoked, toldRevoked := r.watched("billing", jms.ClientAcknowledge)
			kept, toldKept := r.watched("shop", jms.AutoAcknowledge)
			natsClosed := make(chan struct{})
			revokedNATS, keptNATS := r.rawLink("billing", nats.ClosedHandler(func(*nats.Conn) { close(natsClosed) })), r.rawLink("shop")
			revokedNATS.hello(wire.Hello{Connection: "revoked"}, "")
			keptNATS.hello(wire.Hello{Connection: "kept"}, "")

			r.reload(func(c *adapter.Config) {
				revoke(c)
				addNewcomer(c)
			})
			revokedJava.awaitEnd()
			await(t, natsClosed, "the end of the NATS connection")
			told := errors.Join(await(t, toldRevoked, "the reason"), await(t, toldRevoked, "the interruption"))
			fails(t, told, jms.ErrSecurity, "its password was changed")
			fails(t, errorOf(revoked.CreateProducer().Send(r.within(time.Second), invoices, r.text("denied"))), jms.ErrUnavailable, "refused the user or the password")
			fails(t, r.tryLogin("billing", passwordOf("billing")), jms.ErrSecurity)
			equal(t, "the new password works", r.tryLogin("billing", "another") == nil, name != "removed")
			ok(t, r.tryLogin("newcomer", passwordOf("newcomer")))

			r.sendWith(kept.CreateProducer(), orders, "from Go")
			equal(t, "a send in Java", keptJava.call(keptJava.order("from Java")), "")
			equal(t, "a request through NATS is answered", keptNATS.ask(2, &wire.Ping{}, "").Err == nil, true)
			equal(t, "exceptions of the other user", len(toldKept), 0)
			equal(t, "the messages", r.drain(orders), []string{"held", "also held", "from Go", "from Java"})
		})
	}
}

func TestO3_ALostRightEndsAConsumerAndItsTransactionAtOnce(t *testing.T) {
	bothWays(t, withUsers(t, adapter.Config{MaxDeliveryNum: 1}), func(r *rig) {
		r.send(orders, "in hand", "prefetched")
		s := r.as("billing", jms.Transacted)
		consumer := must(s.CreateConsumer(r.ctx, orders))(r)
		r.expect(consumer, 1, "in hand")
		r.sendWith(s.CreateProducer(), invoices, "uncommitted")

		r.reload(func(c *adapter.Config) { userOf(c, "billing").Receive = nil })
		fails(r, errorOf(consumer.ReceiveNoWait(r.ctx)), jms.ErrSecurity, `user "billing" may not receive from queue "orders"`)
		fails(r, s.Commit(r.ctx), jms.ErrRolledBack)
		_, other := r.consumer(jms.AutoAcknowledge, orders)
		r.expect(other, 2, "in hand")
		r.expect(other, 1, "prefetched")

		r.sendWith(s.CreateProducer(), invoices, "on the same connection")
		ok(r, s.Commit(r.ctx))
		equal(r, "the invoices", r.drain(invoices), []string{"on the same connection"})
	})
}

func TestO3_ALostRightClosesAJavaClientsConsumer(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(withUsers(t, adapter.Config{MaxDeliveryNum: 1})))
	r.send(orders, "seen", "prefetched")
	f := r.framesOf("billing")
	consumer := f.consume(10, 2)
	reloaded := background(func() error { return r.tryReload(func(c *adapter.Config) { userOf(c, "billing").Receive = nil }) })
	for closed := false; !closed; {
		control, is := f.read().(*openwire.ConsumerControl)
		closed = is && control.Close
	}
	f.call(&openwire.RemoveInfo{Object: &consumer, LastSeen: f.deliveries[0].MessageID.BrokerSequence})
	ok(t, await(t, reloaded, "the reload"))

	equal(t, "another consumer", f.call(&openwire.ConsumerInfo{Consumer: consumer, Destination: wireOrders}), "java.lang.SecurityException")
	_, other := r.consumer(jms.AutoAcknowledge, orders)
	r.expect(other, 2, "seen")
	r.expect(other, 1, "prefetched")
}

// onFirstWrite discards what it is given.
type onFirstWrite struct{ run func() }

func (w onFirstWrite) Write(data []byte) (int, error) {
	w.run()
	return len(data), nil
}

func TestO3_ABackupEndsWithItsRight(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	r.reload(func(c *adapter.Config) { userOf(c, "watcher").Admin = true })
	r.send(orders, "a")
	demote := sync.OnceFunc(func() { r.reload(func(c *adapter.Config) { userOf(c, "watcher").Admin = false }) })
	fails(t, admin.New(r.as("watcher", jms.AutoAcknowledge)).Backup(r.ctx, onFirstWrite{demote}, 0), jms.ErrSecurity)
	ok(t, admin.New(r.operator()).Backup(r.ctx, io.Discard, 0))
}

func TestO3_ARefusedReloadChangesNothingAndNamesEachSetting(t *testing.T) {
	config := withUsers(t, adapter.Config{HTTP: "127.0.0.1:0"})
	config.Link = adapter.LinkConfig{Secret: linkSecret, Peers: []adapter.PeerConfig{{Name: "osaka", Address: freeAddress()}}}
	config.Queues = []adapter.QueueConfig{{Name: string(orders)}, transferQueue(toOsaka, "osaka", orders)}
	r := parallelRig(t, overTCP, config)
	r.send(toOsaka, "waits")
	r.send(invoices, "creates its queue")
	const succeeded = "postbag_config_last_reload_successful"
	equal(t, "the metric at the start", r.metric(succeeded), 1)

	for _, c := range []struct {
		change   func(*adapter.Config)
		kind     error
		mentions []string
	}{
		{func(c *adapter.Config) { c.MaxDeliveryNum = 513 }, jms.ErrInvalidArgument, []string{"max_delivery_num"}},
		{func(c *adapter.Config) {
			c.Listen, c.DataDir, c.NoDMQ, c.Link.Secret = "", t.TempDir(), true, "do not repeat"
		}, jms.ErrIllegalState, []string{"restart", "data, listen, dead_message_queue, link.secret"}},
		{func(c *adapter.Config) { c.Users = nil }, jms.ErrIllegalState, []string{"restart", "users"}},
		{func(c *adapter.Config) { c.TLS = selfSigned(t) }, jms.ErrIllegalState, []string{"restart", "tls.cert", "tls.ca"}},
		{func(c *adapter.Config) { c.Queues[1].Transfer.Queue = "another" }, jms.ErrIllegalState, []string{"restart", string(toOsaka), "transfer.queue"}},
		{func(c *adapter.Config) { c.Queues[1].Transfer.Lifetime = time.Hour }, jms.ErrIllegalState, []string{string(toOsaka), "lifetime", "empty"}},
		{func(c *adapter.Config) {
			c.Queues = append(c.Queues, transferQueue(invoices, "osaka", invoices))
		}, jms.ErrIllegalState, []string{"restart", string(invoices)}},
	} {
		err := r.tryReload(func(config *adapter.Config) {
			addNewcomer(config)
			removeUser(config, "shop")
			config.Queues[0].MaxMessages = 1
			c.change(config)
		})
		fails(t, err, c.kind, c.mentions...)
		equal(t, "a secret is shown", strings.Contains(err.Error(), "do not repeat"), false)
		fails(t, r.tryLogin("newcomer", passwordOf("newcomer")), jms.ErrSecurity)
		ok(t, r.tryLogin("shop", passwordOf("shop")))
		equal(t, "the limit", r.info(orders).Settings.MaxMessages, 0)
		equal(t, "the metric", r.metric(succeeded), 0)
	}
	r.reload(addNewcomer)
	equal(t, "the metric at the end", r.metric(succeeded), 1)

	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	fails(t, r.embedded.Reload(ended, r.config), context.Canceled)
	closed := r.embedded
	r.stop()
	fails(t, closed.Reload(r.ctx, r.config), jms.ErrClosed)
}

func TestO3_TheFirstUserNeedsARestart(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	fails(t, r.tryReload(addNewcomer), jms.ErrIllegalState, "restart", "users")
}

func TestO3_AReloadAppliesTheBrokersOwnSettings(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{HTTP: "127.0.0.1:0", NonPersistent: true})
	keyed := func() { r.post(r.producer(), orders, &jms.Message{IdempotencyKey: "k"}) }
	keyed()
	admitsHost := func() bool { return r.visitor().open("/", nil, "Host", "mq.example.com").status == http.StatusOK }
	equal(t, "a strange host is admitted", admitsHost(), false)

	r.reload(func(c *adapter.Config) {
		c.IdempotencyWindow, c.MaxMemory, c.MaxDeliveryNum, c.NoAutoCreate = time.Nanosecond, 64<<10, 3, true
		c.HTTPHosts = []string{"mq.example.com"}
	})
	eventually(t, "the key is forgotten", func() bool {
		keyed()
		return r.info(orders).Depth == 2
	})
	equal(t, "the delivery limit", r.info(orders).DeliveryLimit, 3)
	fails(t, r.trySend(r.producer(), invoices), jms.ErrInvalidDestination)
	fails(t, errorOf(r.producer().Send(r.ctx, orders, r.text(strings.Repeat("x", 100<<10)))), jms.ErrFull)
	equal(t, "the new host is admitted", admitsHost(), true)
}

func TestO3_AStandbyTakesOverWithWhatItHasReloaded(t *testing.T) {
	t.Parallel()
	config := withUsers(t, adapter.Config{DataDir: newStore(t), HA: adapter.HAConfig{Mode: adapter.SharedStore}})
	master, standby := newRig(t, overTCP, config), newRig(t, overTCP, config)
	equal(t, "the role", standby.status().Role, wire.Standby)
	standby.reload(func(c *adapter.Config) {
		addNewcomer(c)
		removeUser(c, "shop")
		c.Policies = []adapter.PolicyConfig{{Match: ">", MaxMessages: 1}}
	})
	master.stop()
	eventually(t, "the standby has taken over", func() bool { return standby.status().Ready })
	fails(t, standby.tryLogin("shop", passwordOf("shop")), jms.ErrSecurity)
	producer := standby.as("newcomer", jms.AutoAcknowledge).CreateProducer()
	ok(t, standby.trySend(producer, orders))
	fails(t, standby.trySend(producer, orders), jms.ErrFull)
}

func TestO3_AReloadDuringATakeoverIsNotMissed(t *testing.T) {
	t.Parallel()
	// A recovery warns that this dead message queue does not exist.
	config := adapter.Config{DataDir: newStore(t), DeadMessageQueue: "absent", HA: adapter.HAConfig{Mode: adapter.SharedStore}}
	master := newRig(t, inProcess, config)
	recovering, reloaded := make(chan struct{}), make(chan struct{})
	holdRecovery := sync.OnceFunc(func() {
		close(recovering)
		<-reloaded
	})
	config.Logger = slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == "queue" {
			holdRecovery()
		}
		return a
	}}))
	standby := must(adapter.Start(master.ctx, config))(t)
	defer standby.Close()
	master.stop()
	await(t, recovering, "the takeover")
	config.Queues = []adapter.QueueConfig{{Name: string(orders), MaxMessages: 7}}
	err := standby.Reload(master.ctx, config)
	close(reloaded)
	ok(t, err)
	operator := admin.New(master.sessionOf(standby.ConnectionFactory(), jms.AutoAcknowledge))
	equal(t, "the limit", must(operator.Queue(master.ctx, string(orders)))(t).Settings.MaxMessages, 7)
}

func TestO3_AReloadOutlastsAFailureOfTheStore(t *testing.T) {
	t.Parallel()
	cluster := newNATSCluster(t, 1, "1MB", "")
	r := newRig(t, inProcess, cluster.config(adapter.Config{}))
	r.reload(func(c *adapter.Config) { c.Policies = []adapter.PolicyConfig{{Match: ">", MaxMessages: 1}} })
	cluster.servers[0].signal(os.Interrupt)
	r.awaitLog("no longer the master")
	cluster.start(0)
	producer := r.session(jms.AutoAcknowledge).CreateProducer()
	ok(t, r.trySend(producer, orders))
	fails(t, r.trySend(producer, orders), jms.ErrFull)
	r.stop()
}

func TestO3_AnEmbeddedBrokerHasNoFileToReload(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	fails(t, must(admin.Reload(r.ctx, r.factoryOf("steward")))(t)[0].Err, jms.ErrSecurity, "admin: true")
	r.awaitLog("user=steward action=reload outcome=denied")
	fails(t, must(admin.Reload(r.ctx, r.factoryOf(root)))(t)[0].Err, jms.ErrIllegalState, "embedded", "Broker.Reload")
}

func TestO3_ReloadsDoNotDisturbHandlers(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	texts := numbered(300)
	r.fill(orders, texts)
	s, exceptions := r.watched("billing", jms.Transacted)
	consumer, producer := must(s.CreateConsumer(r.ctx, orders))(t), s.CreateProducer()
	reloading := r.run(func(ctx context.Context) (err error) {
		for i := 0; ctx.Err() == nil && err == nil; i++ {
			err = r.tryReload(func(c *adapter.Config) {
				userOf(c, "billing").Send = []string{"invoices", numbered(2)[i%2]}
				c.Policies = []adapter.PolicyConfig{{Match: ">", MaxDeliveryNum: 1 + i%2, Mode: []adapter.QueueMode{adapter.Serial, adapter.Parallel}[i/2%2]}}
			})
		}
		return err
	})
	for _, text := range texts {
		r.expect(consumer, 1, text)
		r.sendWith(producer, invoices, text)
		ok(t, s.Commit(r.ctx))
	}
	reloading()
	equal(t, "the invoices", r.drain(invoices), texts)
	equal(t, "exceptions", len(exceptions), 0)
}
