package integration

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

// The routes of the torture. Each ends in the queue "out", or in the DMQ.
//
//	producers -> "handled" -> a pool of handlers, some failing -> "out"
//	          -> "batched" -> a transacted mover that sometimes rolls back
//	          -> "news"    -> the durable subscriptions "a" and "b"
//	          -> "backlog", which is read only now and then, from its stream
const (
	handled = jms.Queue("handled")
	batched = jms.Queue("batched")
	backlog = jms.Queue("backlog")
	out     = jms.Queue("out")
)

var tortureSubscriptions = []string{"a", "b"}

// job is what a tortured client does.
type job string

const (
	producing   job = "producer"
	handling    job = "handlers"
	batching    job = "mover"
	subscribing job = "subscribers"
	reviving    job = "operator"
)

// bug is a fault that is planted, to show that the checker finds it.
type bug string

const (
	// confirmsFromMemory has the broker confirm what it has not stored.
	confirmsFromMemory bug = "lost"
	// commitsApart has the mover commit its sends before its receives.
	commitsApart bug = "doubled"
)

type tortureRole struct {
	URL string
	Job job
	// Lane is unique to this process.
	Lane string
	Seed uint64
	Bug  bug
	// QueuesOnly keeps a producer from the topic, which no transfer carries.
	QueuesOnly bool
}

func (c *tortureRole) play(ctx context.Context) error {
	factory, random := &jms.ConnectionFactory{URL: c.URL}, rand.New(rand.NewPCG(c.Seed, 0))
	if c.Job == handling || c.Job == subscribing {
		return c.container(factory).Run(ctx)
	}
	session, err := factory.CreateSession(ctx, jms.Transacted)
	for ; errors.Is(err, jms.ErrUnavailable); session, err = factory.CreateSession(ctx, jms.Transacted) {
		time.Sleep(20 * time.Millisecond)
	}
	if err != nil {
		return err
	}
	switch c.Job {
	case producing:
		return c.produce(ctx, session, random)
	case batching:
		return c.move(ctx, session, random)
	}
	return revive(ctx, dmq.New(session))
}

// produce prints "try" before each send or commit, and "ok" or "no" when it knows.
func (c *tortureRole) produce(ctx context.Context, transacted *jms.Session, random *rand.Rand) error {
	plain, err := transacted.CreateSession(ctx, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	for n := 1; ; {
		session, count, limit := plain, 1, time.Hour
		if random.IntN(3) == 0 {
			session, count = transacted, 1+random.IntN(12)
		}
		if random.IntN(10) == 0 {
			limit = time.Duration(random.IntN(5000)) * time.Microsecond
		}
		routes := make([]jms.Destination, count)
		for i := range routes {
			routes[i] = []jms.Destination{handled, handled, batched, news, backlog}[random.IntN(5)]
			if c.QueuesOnly && routes[i] == news {
				routes[i] = backlog
			}
		}
		fmt.Println("try", c.Lane, n, strings.Trim(fmt.Sprint(routes), "[]"))
		attempt, cancel := context.WithTimeout(ctx, limit)
		var err error
		for i := 0; i < count && err == nil; i++ {
			err = c.sendOne(attempt, session.CreateProducer(), routes[i], n+i, random)
		}
		if session == transacted && err == nil {
			err = session.Commit(attempt)
		} else if session == transacted {
			err = errors.Join(err, session.Rollback(ctx))
		}
		cancel()
		switch {
		case err == nil:
			fmt.Println("ok", c.Lane, n)
		case errors.Is(err, jms.ErrOutcomeUnknown):
		case errors.Is(err, jms.ErrUnavailable) || errors.Is(err, jms.ErrFull):
			fmt.Println("no", c.Lane, n)
			time.Sleep(10 * time.Millisecond)
		default:
			return err
		}
		n += count
	}
}

func (c *tortureRole) sendOne(ctx context.Context, p *jms.Producer, to jms.Destination, n int, random *rand.Rand) error {
	size := random.IntN(2000)
	if rare := random.IntN(4000); rare == 0 {
		size = 5 << 20 // more than one record
	} else if rare < 40 {
		size = 100 << 10
	}
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(body)
	m := jms.NewBytesMessage(body)
	properties := map[string]any{"lane": c.Lane, "n": n, "sum": int64(crc32.ChecksumIEEE(body)), "revive": true}
	// The backlog's one reader keeps its order without a group.
	if to != backlog && random.IntN(2) == 0 {
		properties["JMSXGroupID"] = c.Lane
	} else if to != backlog {
		properties["unordered"] = true
		p = p.WithPriority(random.IntN(10)).WithDeliveryDelay(time.Duration(max(random.IntN(100)-90, 0)) * time.Millisecond)
	}
	if to != backlog {
		switch random.IntN(40) {
		case 0:
			properties["failures"], properties["revive"] = 1000, random.IntN(2) == 0
		case 1:
			properties["failures"] = 2
		case 2:
			p, properties["revive"] = p.WithTimeToLive(time.Duration(1+random.IntN(5000))*time.Microsecond), false
			fmt.Println("perishable", c.Lane, n)
		}
	}
	if c.Bug == confirmsFromMemory {
		p = p.WithDeliveryMode(jms.NonPersistent)
	}
	for name, value := range properties {
		if err := m.SetProperty(name, value); err != nil {
			return err
		}
	}
	return errorOf(p.Send(ctx, to, m))
}

// pass sends a message on to the end of its route.
func pass(ctx context.Context, p *jms.Producer, m *jms.Message, route string) error {
	return errors.Join(m.SetProperty("route", route), m.SetProperty("revived", m.OriginalID() != ""), errorOf(p.Send(ctx, out, m)))
}

func (c *tortureRole) container(factory *jms.ConnectionFactory) *mdb.Container {
	container := &mdb.Container{Factory: factory}
	add := func(route string, spec mdb.ActivationSpec) {
		spec.MaxSessions, spec.RedeliveryDelay, spec.MaxRedeliveryDelay = 3, time.Millisecond, 2*time.Millisecond
		container.HandleFunc(spec, func(ctx context.Context, d *mdb.Delivery) error {
			err := pass(ctx, d.Producer, d.Message, route)
			if failures, _ := d.Message.Property("failures").(int); d.Message.DeliveryCount() <= failures && d.Message.OriginalID() == "" {
				return errPoison
			}
			return err
		})
	}
	if c.Job == handling {
		add(string(handled), mdb.ActivationSpec{Destination: handled})
		return container
	}
	for _, name := range tortureSubscriptions {
		add(name, mdb.ActivationSpec{Destination: news, SubscriptionName: name, Durable: true})
	}
	return container
}

func (c *tortureRole) move(ctx context.Context, session *jms.Session, random *rand.Rand) error {
	consumer, err := session.CreateConsumer(ctx, batched)
	if err != nil {
		return err
	}
	sender := session
	if c.Bug == commitsApart {
		sender, err = session.CreateSession(ctx, jms.AutoAcknowledge)
		if err != nil {
			return err
		}
	}
	for {
		for range 1 + random.IntN(20) {
			m, err := consumer.ReceiveTimeout(ctx, 5*time.Millisecond)
			if errors.Is(err, jms.ErrNoMessage) {
				break
			}
			if err == nil {
				err = pass(ctx, sender.CreateProducer(), m, string(batched))
			}
			if err != nil {
				return err
			}
		}
		if random.IntN(10) == 0 {
			err = session.Rollback(ctx)
		} else {
			err = session.Commit(ctx)
		}
		if err != nil && !errors.Is(err, jms.ErrRolledBack) {
			return err
		}
	}
}

const tortureLimit = 4

// checkDeath cannot tell which message a crash was charged to, only that there were enough deliveries.
func checkDeath(e *dmq.Entry) error {
	expiry := e.Message.Expiration()
	if (e.Cause == dmq.MaxDeliveries && e.Deliveries >= tortureLimit) || (e.Cause == dmq.Expired && !expiry.IsZero() && !e.Time.Before(expiry)) {
		return nil
	}
	return fmt.Errorf("wrongly dead: %+v", e)
}

// revive re-registers the dead messages that are marked for it.
func revive(ctx context.Context, dead *dmq.Client) error {
	for ; ; time.Sleep(20 * time.Millisecond) {
		for entry, err := range dead.List(ctx, dmq.Filter{Selector: "revive"}) {
			if err == nil {
				err = checkDeath(entry)
			}
			if err == nil {
				_, err = dead.Reregister(ctx, entry.ID)
			}
			// A killed operator's last request may have got there first.
			if err != nil && !errors.Is(err, jms.ErrFull) && !errors.Is(err, jms.ErrNoMessage) {
				return err
			}
		}
	}
}
