package integration

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
	"github.com/postbag/postbag/mdb"
)

// siteSize is the scale of a broker that is having a bad night.
type siteSize struct {
	queues int
	// expired messages come from origins of the queues. Each of two handlers fails so many more.
	expired, origins, failed int
	// scans is how many messages of 5 MB wait.
	scans int
}

var (
	smallSite = siteSize{queues: 12, expired: 12, origins: 2, failed: 10}
	bigSite   = siteSize{queues: 1000, expired: 94_000, origins: 300, failed: 3000, scans: 55}
)

const (
	// picking comes last by name, and is not the deepest.
	picking  = jms.Queue("warehouse.picking")
	payments = jms.Queue("payments")
	scans    = jms.Queue("scans")
	// longError says what matters at its end.
	longError = "handle the payment: charge the card: call the gateway: POST https://pay.example.com/v2/charges: " +
		"after 3 attempts: dial tcp 192.0.2.17:443: connect: connection refused"
)

// paymentErrors has the commonest first: four, three, two and one in ten.
var paymentErrors = []string{longError, `unknown product "teapot-XL"`, "the card has expired", "the amount is negative"}

type site struct {
	*rig
	size siteSize
	// stuck is the ID of a message of orders, which the client "worker-7" holds.
	stuck string
}

func (r *rig) administration() *admin.Client { return admin.New(r.operator()) }

// ordinaryQueue is one of the many.
func ordinaryQueue(i int) jms.Queue {
	teams := []string{"catalog", "crm", "mail", "search", "shipping"}
	return jms.Queue(fmt.Sprintf("%s.events.%03d", teams[i%len(teams)], i))
}

func orderText(i int) string {
	return fmt.Sprintf(`{"order":%d,"customer":{"name":"Aiko Tanaka","city":"Kyōto"},"total":%d.50}`, 4711+i, 20+i%90)
}

func (r *rig) sendOrders(to jms.Queue, count int) {
	r.Helper()
	r.inBulk(func(p *jms.Producer) { r.postOrders(p, to, 0, count) })
}

func (r *rig) postOrders(p *jms.Producer, to jms.Queue, from, count int) {
	r.Helper()
	for i := from; i < from+count; i++ {
		r.post(p, to, r.text(orderText(i), "n", int32(i), "region", []string{"EU", "JP", "US"}[i%3]))
	}
}

// hold has a client take a message, and never settle it.
func (r *rig) hold(from jms.Queue, clientID string, options ...jms.ConsumerOption) (messageID string) {
	r.Helper()
	factory := r.factory()
	factory.ClientID = clientID
	session := r.sessionOf(factory, jms.ClientAcknowledge)
	return r.receive(must(session.CreateConsumer(r.ctx, from, options...))(r)).ID()
}

func newSite(t testing.TB, size siteSize) *site {
	away := newProxy(t) // it leads nowhere
	r := newRig(t, overTCP, withUsers(t, adapter.Config{
		Name: "tokyo", OpenWire: freeAddress(), HTTP: "127.0.0.1:0", Queues: []adapter.QueueConfig{transferQueue(toOsaka, "osaka", orders)},
		Link: adapter.LinkConfig{Listen: "127.0.0.1:0", Secret: linkSecret, Peers: []adapter.PeerConfig{{Name: "osaka", Address: away.Address()}}},
	}))
	s := &site{rig: r, size: size}
	r.sendOrders("reports.nightly", 40)
	ok(t, hook.Open(adapter.Broker{}).Advance(r.embedded, 16*time.Minute))
	s.addQueues()
	s.addDeaths()
	s.stuck = r.fillWithStates(orders, "worker-7")
	for i := range size.scans {
		r.post(r.producer(), scans, r.text(fmt.Sprint("scan ", i, " ", strings.Repeat("0123456789", 500_000))))
	}
	r.sendOrders(toOsaka, 3)
	ok(t, r.administration().CreateSubscription(r.ctx, admin.DurableName{Name: "audit"}, admin.SubscriptionTerms{Topic: string(news), Shared: true, Selector: "region <> 'US'", Owner: "billing"}))
	for i := range 3 {
		r.post(r.producer(), news, r.text(orderText(i), "region", "EU"))
	}
	ok(t, r.producer().Schedule(r.ctx, "new-year", "0 0 1 1 *", jms.Queue("reports.nightly"), r.text("close the books")))
	bean := r.manager("bean").work(siteBranch, nil, jms.Queue("reports.nightly")).xa(siteBranch, openwire.Prepare, xaPrepared)
	ok(t, bean.Close())
	s.addTraffic()
	return s
}

// addQueues leaves a few messages in one of each twenty, and more in one than picking will ever have.
func (s *site) addQueues() {
	created := make(chan error, s.size.queues)
	operator := s.administration()
	for i := range s.size.queues {
		go func() { created <- operator.CreateQueue(s.ctx, string(ordinaryQueue(i)), admin.QueueSettings{}) }()
	}
	for range s.size.queues {
		ok(s, <-created)
	}
	s.inBulk(func(p *jms.Producer) {
		for i := 0; i < s.size.queues; i += 20 {
			s.postOrders(p, ordinaryQueue(i), 0, 1+i/10)
		}
	})
	s.sendOrders("archive", 5*s.size.queues)
}

func (s *site) addDeaths() {
	const perCommit = 10_000
	for from := 0; from < s.size.expired; from += perCommit {
		s.inBulk(func(p *jms.Producer) {
			for i := from; i < min(from+perCommit, s.size.expired); i++ {
				s.postOrders(p.WithTimeToLive(time.Nanosecond), ordinaryQueue(i%s.size.origins), i, 1)
			}
		})
	}
	s.awaitDepth(deadQueue, s.size.expired)
	ok(s, s.administration().CreateQueue(s.ctx, string(orders), admin.QueueSettings{MaxDeliveryNum: 1}))
	s.sendOrders(payments, s.size.failed)
	s.sendOrders(orders, s.size.failed)
	stopPayments := s.handle(mdb.ActivationSpec{Destination: payments, MaxSessions: 16}, func(_ context.Context, d *mdb.Delivery) error {
		return mdb.Reject(errors.New(paymentErrors[[]int{0, 0, 0, 0, 1, 1, 1, 2, 2, 3}[d.Message.Property("n").(int32)%10]]))
	})
	stopOrders := s.handle(mdb.ActivationSpec{Destination: orders, MaxSessions: 16, RedeliveryDelay: -1}, func(context.Context, *mdb.Delivery) error {
		return errors.New("insert the order: the database is read-only")
	})
	s.awaitDepth(deadQueue, s.size.expired+2*s.size.failed)
	stopPayments()
	stopOrders()
	ok(s, s.administration().UpdateQueue(s.ctx, string(orders), admin.QueueUpdate{MaxDeliveryNum: new(0)}))
}

// fillWithStates gives a queue a message in flight, one that waits for a retry, a delayed one and two that are ready.
func (r *rig) fillWithStates(q jms.Queue, holder string) (inFlight string) {
	r.Helper()
	r.post(r.producer(), q, r.text(orderText(0), "step", "pack"))
	inFlight = r.hold(q, holder, jms.WithSelector("step = 'pack'"))
	r.post(r.producer(), q, r.text(orderText(1), "step", "bill"))
	stop := r.handle(mdb.ActivationSpec{Destination: q, Selector: "step = 'bill'"}, func(context.Context, *mdb.Delivery) error {
		return mdb.RetryAfter(errors.New("the ledger is locked"), time.Hour)
	})
	eventually(r, "a message waits for its retry", func() bool { return len(r.inState(q, admin.Retrying)) == 1 })
	stop()
	r.post(r.producer().WithDeliveryDelay(2*time.Hour), q, r.text(orderText(2), "step", "remind"))
	r.inBulk(func(p *jms.Producer) { r.postOrders(p, q, 3, 2) })
	return inFlight
}

func (r *rig) inState(q jms.Queue, state admin.State) (ids []string) {
	r.Helper()
	for m, err := range r.administration().Messages(r.ctx, admin.Source{Queue: string(q)}, admin.MessageQuery{State: state}) {
		ok(r, err)
		ids = append(ids, m.Message.ID())
	}
	return ids
}

// addTraffic goes on until the test ends. The consumer of invoices keeps up, and that of picking does not.
func (s *site) addTraffic() {
	s.handle(mdb.ActivationSpec{Destination: invoices}, func(context.Context, *mdb.Delivery) error { return nil })
	s.handle(mdb.ActivationSpec{Destination: picking, MaxSessions: 1, Selector: "n = 0"}, func(context.Context, *mdb.Delivery) error { return nil })
	producer := s.as(root, jms.AutoAcknowledge).CreateProducer()
	s.run(func(ctx context.Context) error {
		for i, tick := 0, time.Tick(100*time.Millisecond); ctx.Err() == nil; i++ {
			<-tick
			m := jms.NewTextMessage(orderText(i))
			err := errors.Join(m.SetProperty("n", int32(i%4)), errorOf(producer.Send(ctx, picking, m)), errorOf(producer.Send(ctx, invoices, m)))
			if err != nil && ctx.Err() == nil {
				return err
			}
		}
		return nil
	})
}

func (s *site) connectionOf(clientID string) string {
	s.Helper()
	for c, err := range s.administration().Connections(s.ctx) {
		ok(s, err)
		if c.ClientID == clientID {
			return c.ID
		}
	}
	return ""
}

// sitePage is a page that a screenshot and the benchmark visit.
type sitePage struct{ name, path string }

func (s *site) pages() []sitePage {
	subscription := fmt.Sprint(must(s.administration().Subscription(s.ctx, admin.DurableName{Name: "audit"}))(s).ID)
	var entry string
	for m, err := range s.administration().DeadMessages(s.ctx, admin.DeadQuery{Cause: dmq.Rejected, MessageQuery: admin.MessageQuery{Selector: "n = 0", Limit: 1}}) {
		ok(s, err)
		entry = m.EntryID
	}
	worker := s.connectionOf("worker-7")
	compared := url.Values{}
	for _, q := range []jms.Queue{picking, invoices, "reports.nightly"} {
		compared.Add("id", fmt.Sprint(s.info(q).ID))
	}
	return []sitePage{
		{"overview", "/"},
		{"queues", "/queues"},
		{"queues-found", "/queues?search=mail+events&queues.sort=queue"},
		{"compare", "/compare?" + compared.Encode()},
		{"queue", "/queue?name=orders"},
		{"queue-growing", "/queue?name=" + string(picking)},
		{"queue-dmq", "/queue?name=DMQ"},
		{"queue-settings", "/queue/settings?name=orders"},
		{"message", fmt.Sprint("/message?queue=orders&number=", s.size.failed+1)},
		{"confirm-move", "/messages/confirm?queue=archive&action=move&selector=region+%3D+%27EU%27"},
		{"subscriptions", "/subscriptions"},
		{"subscription", "/subscription?subscription=" + subscription},
		{"subscription-create", "/subscription/create"},
		{"subscription-settings", "/subscription/settings?subscription=" + subscription},
		{"subscription-delete", "/subscription/delete?subscription=" + subscription},
		{"dead", "/dmq"},
		{"dead-cause", "/dmq?cause=expired&entries.page=last"},
		{"dead-group", "/dmq?cause=rejected&origin=payments"},
		{"dead-selector", "/dmq?selector=region+%3D+%27JP%27"},
		{"dead-entry", "/dmq/entry?id=" + entry},
		{"confirm-reregister", "/dmq/confirm?action=reregister&cause=expired"},
		{"connections", "/connections"},
		{"consumers", "/consumers"},
		{"connection", "/connection?id=" + worker},
		{"connection-close", "/connection/close?id=" + worker},
		{"transactions", "/transactions"},
		{"transaction-commit", "/transaction/settle?action=Commit&xid=" + xidOf(siteBranch).XID()},
		{"schedules", "/schedules"},
		{"schedule-cancel", "/schedule/cancel?id=new-year"},
		{"cluster", "/links"},
		{"jobs", "/jobs"},
	}
}

// in returns the same site for a subtest, to which its failures and clean-ups then belong.
func (s *site) in(t testing.TB) *site {
	r := &rig{TB: t, ctx: s.ctx, placement: s.placement, config: s.config, proxy: s.proxy, embedded: s.embedded, url: s.url, own: s.operator()}
	return &site{r, s.size, s.stuck}
}

// siteBranch is as long as a real manager's XID.
const siteBranch = "billing-node-1:000001a2b3c4d5e6:0007"
