package integration

import (
	"context"
	"errors"
	"sync"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

const (
	orders    = jms.Queue("orders")
	invoices  = jms.Queue("invoices")
	deadQueue = jms.Queue("DMQ")
)

var errPoison = errors.New("poison")

func (r *rig) session(mode jms.SessionMode) *jms.Session {
	r.Helper()
	return r.sessionOf(r.factory(), mode)
}

func (r *rig) sessionOf(factory *jms.ConnectionFactory, mode jms.SessionMode) *jms.Session {
	r.Helper()
	s := must(factory.CreateSession(r.ctx, mode))(r)
	r.Cleanup(func() { s.Close() })
	return s
}

// consumer returns one on a session and a connection of its own.
func (r *rig) consumer(mode jms.SessionMode, from jms.Destination, options ...jms.ConsumerOption) (*jms.Session, *jms.Consumer) {
	r.Helper()
	s := r.session(mode)
	return s, must(s.CreateConsumer(r.ctx, from, options...))(r)
}

func (r *rig) producer() *jms.Producer { return r.operator().CreateProducer() }

func (r *rig) send(to jms.Destination, texts ...string) {
	r.Helper()
	r.sendWith(r.producer(), to, texts...)
}

func (r *rig) sendWith(p *jms.Producer, to jms.Destination, texts ...string) {
	r.Helper()
	for _, text := range texts {
		r.post(p, to, jms.NewTextMessage(text))
	}
}

func (r *rig) post(p *jms.Producer, to jms.Destination, m *jms.Message) jms.Receipt {
	r.Helper()
	return must(p.Send(r.ctx, to, m))(r)
}

func (r *rig) trySend(p *jms.Producer, to jms.Destination) error {
	return errorOf(p.Send(r.ctx, to, jms.NewTextMessage("attempt")))
}

// inBulk sends in one transaction.
func (r *rig) inBulk(send func(*jms.Producer)) {
	r.Helper()
	s := must(r.operator().CreateSession(r.ctx, jms.Transacted))(r)
	defer s.Close()
	send(s.CreateProducer())
	ok(r, s.Commit(r.ctx))
}

func (r *rig) fill(to jms.Destination, texts []string) {
	r.Helper()
	r.inBulk(func(p *jms.Producer) { r.sendWith(p, to, texts...) })
}

// text returns a text message with properties, given as name, value, name, value.
func (r *rig) text(body string, properties ...any) *jms.Message {
	r.Helper()
	m := jms.NewTextMessage(body)
	for i := 0; i < len(properties); i += 2 {
		ok(r, m.SetProperty(properties[i].(string), properties[i+1]))
	}
	return m
}

func textOf(m *jms.Message) string {
	text, _ := m.Text() // another kind shows as ""
	return text
}

func (r *rig) receive(c *jms.Consumer) *jms.Message {
	r.Helper()
	return must(c.ReceiveTimeout(r.ctx, waitLimit))(r)
}

// expect receives the given texts, each at the given count.
func (r *rig) expect(c *jms.Consumer, count int, texts ...string) (last *jms.Message) {
	r.Helper()
	for _, text := range texts {
		last = r.receive(c)
		equal(r, "the message", textOf(last), text)
		equal(r, "the count of "+text, last.DeliveryCount(), count)
		equal(r, "the flag of "+text, last.Redelivered(), count > 1)
	}
	return last
}

func (r *rig) expectNone(c *jms.Consumer) {
	r.Helper()
	m, err := c.ReceiveNoWait(r.ctx)
	if err == nil {
		r.Fatalf("got the message %q at count %d, want none", textOf(m), m.DeliveryCount())
	}
	fails(r, err, jms.ErrNoMessage)
}

// rest receives until there is no more.
func (r *rig) rest(c *jms.Consumer) (texts []string) {
	r.Helper()
	for {
		m, err := c.ReceiveNoWait(r.ctx)
		if errors.Is(err, jms.ErrNoMessage) {
			return texts
		}
		ok(r, err)
		texts = append(texts, textOf(m))
	}
}

// drain empties a queue.
func (r *rig) drain(q jms.Queue) []string {
	r.Helper()
	s := must(r.operator().CreateSession(r.ctx, jms.DupsOKAcknowledge))(r)
	defer s.Close()
	return r.rest(must(s.CreateConsumer(r.ctx, q))(r))
}

// failTimes receives a message and rolls back, at each count from first to last.
func (r *rig) failTimes(s *jms.Session, c *jms.Consumer, text string, first, last int) {
	r.Helper()
	for count := first; count <= last; count++ {
		r.expect(c, count, text)
		ok(r, s.Rollback(r.ctx))
	}
}

// run starts something that blocks until its context ends, and returns what
// ends it and waits for it.
func (r *rig) run(blocking func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	ended := background(func() error { return blocking(ctx) })
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			r.Errorf("it ended with %v", err)
		}
	})
	r.Cleanup(stop)
	return stop
}

func (r *rig) listen(c *jms.Consumer, listener func(context.Context, *jms.Message) error) (stop func()) {
	return r.run(func(ctx context.Context) error { return c.Listen(ctx, listener) })
}

func (r *rig) handle(spec mdb.ActivationSpec, handler func(context.Context, *mdb.Delivery) error) (stop func()) {
	container := &mdb.Container{Factory: r.factory()}
	container.HandleFunc(spec, handler)
	return r.run(container.Run)
}

// forward is a handler that turns an order into an invoice.
func forward(ctx context.Context, d *mdb.Delivery) error {
	return errorOf(d.Producer.Send(ctx, invoices, d.Message))
}

func (r *rig) worker(w workerRole) *process {
	w.URL = r.proxy.url()
	return spawn(r, role{Worker: &w}, &r.log)
}
