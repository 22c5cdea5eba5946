package mdb_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
	"github.com/postbag/postbag/jms/jmstest"
	"github.com/postbag/postbag/mdb"
)

const invoices = jms.Queue("invoices")

// hourly retries only when the test moves the clock.
var hourly = mdb.ActivationSpec{Destination: orders, RedeliveryDelay: time.Hour, MaxRedeliveryDelay: 100 * time.Hour}

// rig is a broker and a container, with what its handlers have noted and logged.
type rig struct {
	*jmstest.Broker
	t         *testing.T
	container *mdb.Container
	session   *jms.Session

	mu    sync.Mutex
	notes []string
	log   bytes.Buffer
}

func newRig(t *testing.T, config adapter.Config) *rig {
	t.Parallel()
	r := &rig{Broker: jmstest.StartWith(t, config), t: t}
	r.session = r.Session(jms.AutoAcknowledge)
	r.container = &mdb.Container{Factory: r.ConnectionFactory()}
	r.container.Factory.Logger = slog.New(slog.NewTextHandler(r, nil))
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(r.log.String(), text)
}

func (r *rig) note(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = append(r.notes, text)
}

// noted returns what was noted since its last call, once the handlers are idle.
func (r *rig) noted() []string {
	r.t.Helper()
	r.WaitIdle()
	r.mu.Lock()
	defer r.mu.Unlock()
	notes := r.notes
	r.notes = nil
	return notes
}

func (r *rig) expect(want ...string) {
	r.t.Helper()
	equal(r.t, "the calls", r.noted(), want)
}

// send commits its orders together. One named "a:1" is in the group a.
func (r *rig) send(texts ...string) {
	r.t.Helper()
	session := r.Session(jms.Transacted)
	for _, text := range texts {
		m := jms.NewTextMessage(text)
		if group, _, found := strings.Cut(text, ":"); found {
			ok(r.t, m.SetProperty("JMSXGroupID", group))
		}
		_, err := session.CreateProducer().Send(r.t.Context(), orders, m)
		ok(r.t, err)
	}
	ok(r.t, session.Commit(r.t.Context()))
}

func (r *rig) drain(q jms.Queue) (texts []string) {
	r.t.Helper()
	r.WaitIdle()
	consumer, err := r.session.CreateConsumer(r.t.Context(), q)
	ok(r.t, err)
	defer consumer.Close()
	for {
		m, err := consumer.ReceiveNoWait(r.t.Context())
		if errors.Is(err, jms.ErrNoMessage) {
			return texts
		}
		ok(r.t, err)
		texts = append(texts, textOf(m))
	}
}

// dead describes the DMQ's entries.
func (r *rig) dead() (entries []string) {
	r.t.Helper()
	r.WaitIdle()
	for e, err := range dmq.New(r.session).List(r.t.Context(), dmq.Filter{}) {
		ok(r.t, err)
		entries = append(entries, strings.TrimSpace(textOf(e.Message)+" "+string(e.Cause)+" "+strconv.Itoa(e.Deliveries)+" "+e.Detail))
	}
	return entries
}

func (r *rig) queue(name jms.Queue) admin.Queue {
	r.t.Helper()
	queues, err := admin.New(r.session).AllQueues(r.t.Context())
	ok(r.t, err)
	for _, q := range queues {
		if q.Name == string(name) {
			return q
		}
	}
	return admin.Queue{}
}

func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func invoice(ctx context.Context, d *mdb.Delivery) error {
	_, err := d.Producer.Send(ctx, invoices, jms.NewTextMessage(textOf(d.Message)))
	return err
}

func textOf(m *jms.Message) string {
	text, _ := m.Text()
	return text
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func fails(t *testing.T, err, kind error, mention string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), mention) {
		t.Fatalf("got %v, want %v with %q", err, kind, mention)
	}
}
