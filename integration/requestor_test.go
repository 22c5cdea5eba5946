package integration

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
	"github.com/postbag/postbag/mdb"
)

func (r *rig) requestor(mode jms.SessionMode) (*jms.Session, *jms.Requestor) {
	r.Helper()
	s := r.session(mode)
	return s, must(s.CreateRequestor(r.ctx))(r)
}

// echo answers each order with its own text, under the correlation ID that a function chooses.
func (r *rig) echo(correlate func(*jms.Message) string) {
	r.handle(mdb.ActivationSpec{Destination: orders, MaxSessions: 4}, func(ctx context.Context, d *mdb.Delivery) error {
		reply := jms.NewTextMessage(textOf(d.Message))
		reply.CorrelationID = correlate(d.Message)
		return errorOf(d.Producer.Send(ctx, d.Message.ReplyTo, reply))
	})
}

func TestH5_GoroutinesShareARequestorAndEachGetsItsOwnReply(t *testing.T) {
	t.Parallel()
	for name, correlate := range map[string]func(*jms.Message) string{
		"by the message ID":     (*jms.Message).ID,
		"by the correlation ID": func(m *jms.Message) string { return m.CorrelationID },
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, overTCP, adapter.Config{})
			r.echo(correlate)
			session, requestor := r.requestor(jms.Transacted)
			var callers sync.WaitGroup
			for i, text := range numbered(32) {
				callers.Go(func() {
					request := jms.NewTextMessage(text)
					request.CorrelationID = []string{"", "the same for many"}[i%2]
					if reply, err := requestor.Request(r.ctx, orders, request); err != nil || textOf(reply) != text {
						t.Errorf("request %s has the reply %v and the error %v", text, reply, err)
					}
				})
			}
			callers.Wait()
			ok(t, session.Close())
			fails(t, errorOf(requestor.Request(r.ctx, orders, r.text(""))), jms.ErrClosed)
			eventually(t, "the end of the temporary queues", func() bool { return len(must(admin.New(r.operator()).AllQueues(r.ctx))(t)) == 2 })
		})
	}
}

func TestH5_ARequestThatIsGivenUpLeavesNothing(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	_, requestor := r.requestor(jms.AutoAcknowledge)
	short, stop := context.WithTimeout(r.ctx, 200*time.Millisecond)
	defer stop()
	fails(t, errorOf(requestor.Request(short, orders, r.text("expired"))), context.DeadlineExceeded)

	endless, cancel := context.WithCancel(context.Background())
	defer cancel()
	outcome := background(func() error { return errorOf(requestor.Request(endless, invoices, r.text("cancelled"))) })
	ok(t, r.command(&wire.CreateQueue{Name: string(invoices)}))
	r.awaitDepth(invoices, 1)
	cancel()
	fails(t, await(t, outcome, "the end of the call"), context.Canceled)
	r.awaitDepth(orders, 0)
	r.awaitDepth(invoices, 0)
	equal(t, "dead messages", len(r.dead(dmq.Filter{})), 0)
}

func TestH5_ARestartEndsTheCallsUnderWayAndNotTheRequestor(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{Queues: []adapter.QueueConfig{{Name: string(orders)}}})
	_, requestor := r.requestor(jms.AutoAcknowledge)
	outcome := background(func() error { return errorOf(requestor.Request(r.ctx, orders, r.text("lost"))) })
	r.awaitDepth(orders, 1)
	r.restart()
	fails(t, await(t, outcome, "the end of the call"), jms.ErrOutcomeUnknown)
	r.echo((*jms.Message).ID)
	equal(t, "the next reply", textOf(must(requestor.Request(r.ctx, orders, r.text("next")))(t)), "next")
}

// startCall makes a call in the background, and returns once its message is in the queue.
func (r *rig) startCall(ctx context.Context, requestor *jms.Requestor) <-chan error {
	r.Helper()
	outcome := background(func() error { return errorOf(requestor.Request(ctx, orders, jms.NewTextMessage("request"))) })
	r.awaitDepth(orders, 1)
	return outcome
}

func (r *rig) awaitEndOfReplyQueue() {
	r.Helper()
	eventually(r, "only the DMQ and the orders are left", func() bool { return len(must(admin.New(r.operator()).AllQueues(r.ctx))(r)) == 2 })
}

func TestH5_ALongInterruptionEndsACallWhoseSendWasNotConfirmed(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	_, requestor := r.requestor(jms.AutoAcknowledge)
	r.proxy.LoseAnswers()
	outcome := r.startCall(context.Background(), requestor)
	r.proxy.SetTarget("")
	r.proxy.Cut()
	r.awaitEndOfReplyQueue()
	r.proxy.SetTarget(strings.TrimPrefix(r.url, "nats://"))
	fails(t, await(t, outcome, "the end of the call"), jms.ErrOutcomeUnknown)
}

// relayOneWayEnds is a proxy that does not tell its clients when the server's side ends. It yields their sockets.
func relayOneWayEnds(t *testing.T, target string) (url string, clients <-chan net.Conn) {
	listener, accepted := must(net.Listen("tcp", "127.0.0.1:0"))(t), make(chan net.Conn, 16)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			accepted <- client
			if server, err := net.Dial("tcp", target); err == nil {
				go func() { _, _ = io.Copy(client, server) }()
				go func() { _, _ = io.Copy(server, client); server.Close() }()
			}
		}
	}()
	return "nats://" + listener.Addr().String(), accepted
}

func TestH5_AnInterruptionThatTheCallerNoticesLateEndsItsCall(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	url, sockets := relayOneWayEnds(t, r.proxy.Address())
	requestor := must(r.sessionOf(&jms.ConnectionFactory{URL: url}, jms.AutoAcknowledge).CreateRequestor(r.ctx))(t)
	outcome := r.startCall(context.Background(), requestor)
	r.proxy.Cut()
	r.awaitEndOfReplyQueue()
	ok(t, await(t, sockets, "the caller's socket").Close())
	fails(t, await(t, outcome, "the end of the call"), jms.ErrOutcomeUnknown)
}

func TestH5_AShortInterruptionEndsNoCall(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	_, requestor := r.requestor(jms.AutoAcknowledge)
	outcome := r.startCall(r.ctx, requestor)
	r.proxy.Cut()
	r.echo((*jms.Message).ID)
	ok(t, await(t, outcome, "the end of the call"))
}

func TestH5_ACallThatEndsBeforeItsSendIsConfirmedSaysWhyAndLeavesNothing(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	_, requestor := r.requestor(jms.AutoAcknowledge)
	r.proxy.LoseAnswers()
	defer r.proxy.Cut() // or the session's close would wait
	endless, cancel := context.WithCancel(context.Background())
	outcome := r.startCall(endless, requestor)
	cancel()
	fails(t, await(t, outcome, "the end of the cancelled call"), context.Canceled)
	r.awaitDepth(orders, 0)

	outcome = r.startCall(r.ctx, requestor)
	go requestor.Close()
	fails(t, await(t, outcome, "the end of the call"), jms.ErrClosed)
}
