package adapter_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/adapter/internal/link"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

var jmsHook = hook.Open(jms.Session{})

const (
	anyPort     = "127.0.0.1:0"
	secret      = "between tests"
	toOsaka     = jms.Queue("to.osaka")
	orders      = jms.Queue("orders")
	testTimeout = time.Minute
)

// site is a real broker.
type site struct {
	*testing.T
	config  adapter.Config
	broker  *adapter.Broker
	session *jms.Session
}

func newSite(t *testing.T, config adapter.Config) *site {
	config.DataDir = t.TempDir()
	s := &site{T: t, config: config}
	t.Cleanup(s.stop)
	s.restart()
	return s
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) stop() {
	if s.broker != nil {
		s.session.Close()
		s.check(s.broker.Close())
	}
}

func (s *site) restart() {
	s.Helper()
	s.stop()
	var err error
	s.broker, err = adapter.Start(s.Context(), s.config)
	s.check(err)
	s.session, err = s.broker.ConnectionFactory().CreateSession(s.Context(), jms.AutoAcknowledge)
	s.check(err)
}

func (s *site) ask(command wire.Command) ([]byte, error) {
	ctx, cancel := context.WithTimeout(s.Context(), testTimeout)
	defer cancel()
	return jmsHook.Session(s.session).Ask(ctx, command)
}

func (s *site) do(command wire.Command) []byte {
	s.Helper()
	result, err := s.ask(command)
	s.check(err)
	return result
}

func (s *site) send(to jms.Queue, texts ...string) {
	for _, text := range texts {
		_, err := s.session.CreateProducer().Send(s.Context(), to, jms.NewTextMessage(text))
		s.check(err)
	}
}

// peer describes the one peer that a site has.
func (s *site) peer() wire.PeerInfo {
	var peers []wire.PeerInfo
	s.check(json.Unmarshal(s.do(&wire.TransferStatus{Messages: 100}), &peers))
	return peers[0]
}

func (s *site) outbound() wire.OutboundInfo { return s.peer().Outbound[0] }

func (s *site) inbound() wire.InboundInfo { return append(s.peer().Inbound, wire.InboundInfo{})[0] }

func textOf(m *jms.Message) string {
	text, _ := m.Text()
	return text
}

func (s *site) browse(q jms.Queue) (texts []string) {
	browser, err := s.session.CreateBrowser(s.Context(), q)
	s.check(err)
	for m, err := range browser.Messages(s.Context()) {
		s.check(err)
		texts = append(texts, textOf(m))
	}
	return texts
}

func (s *site) entries() (entries []*dmq.Entry) {
	for e, err := range dmq.New(s.session).List(s.Context(), dmq.Filter{}) {
		s.check(err)
		entries = append(entries, e)
	}
	return entries
}

// becomes waits for a figure, which the broker does not announce.
func becomes[T any](t *testing.T, what string, read func() T, want T) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); ; time.Sleep(5 * time.Millisecond) {
		diff := cmp.Diff(want, read(), cmpopts.EquateEmpty())
		if diff == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s (-want +got):\n%s", what, diff)
		}
	}
}

func (s *site) holds(q jms.Queue, texts ...string) {
	s.Helper()
	becomes(s.T, s.config.Name+"'s "+string(q), func() []string { return s.browse(q) }, texts)
}

// hasDead takes each message as its text and its cause, with a space between.
func (s *site) hasDead(want ...string) {
	s.Helper()
	becomes(s.T, s.config.Name+"'s DMQ", func() (got []string) {
		for _, e := range s.entries() {
			got = append(got, textOf(e.Message)+" "+string(e.Cause))
		}
		return got
	}, want)
}

func (s *site) hasHeld(count int) {
	s.Helper()
	becomes(s.T, "held", func() int { return s.inbound().Held }, count)
}

func (s *site) hasInDoubt(count int) {
	s.Helper()
	becomes(s.T, "in doubt", func() int { return s.outbound().InDoubt }, count)
}

// relay stands between two brokers, with a real link to each. It knows their
// secret, so it can lose, repeat, reorder and damage what passes.
type relay struct {
	mu       sync.Mutex
	sessions map[string]*link.Session
	// Messages are named by their text. The lost ones are kept, to arrive later.
	losing, damaging []string
	lost, passed     []*transfer.Batch
	losingVerdicts   bool
	// verdicts holds each that the receiver gave, and ends why sessions ended.
	verdicts []transfer.Ruling
	waits    []string
	ends     []error
}

// listen plays one broker for the other to dial, and returns the address.
func (r *relay) listen(t *testing.T, as string) string {
	hub, err := link.Start(link.Options{
		Name: as, Listen: anyPort, OpenSecret: secret, Dir: t.TempDir(), Handler: r, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(hub.Close)
	return hub.Addr()
}

func (r *relay) with(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *relay) lose(texts ...string)   { r.with(func() { r.losing = texts }) }
func (r *relay) damage(texts ...string) { r.with(func() { r.damaging = texts }) }
func (r *relay) loseVerdicts(lose bool) { r.with(func() { r.losingVerdicts = lose }) }

// replay sends batches again, the last first.
func (r *relay) replay(batches *[]*transfer.Batch) {
	r.with(func() {
		for _, b := range slices.Backward(*batches) {
			r.sessions["osaka"].SendBatch(b.Encode())
		}
	})
}

func (r *relay) heard() (verdicts []transfer.Ruling) {
	r.with(func() { verdicts = slices.Clone(r.verdicts) })
	return verdicts
}

func (r *relay) Up(peer string, s *link.Session) link.Receiver {
	r.with(func() { r.sessions[peer] = s })
	return r
}

func (*relay) Problem(string, string) {}

func (r *relay) Down(cause error) { r.with(func() { r.ends = append(r.ends, cause) }) }

func (r *relay) Batches(packets [][]byte, _ int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, packet := range packets {
		b, err := transfer.DecodeBatch(packet)
		if err != nil {
			return err
		}
		lost := *b
		messages := b.Messages
		b.Messages, lost.Messages = nil, nil
		for _, p := range messages {
			e, err := message.Decode(p.Envelope)
			switch {
			case err != nil:
				return err
			case slices.Contains(r.losing, string(e.Body)):
				lost.Messages = append(lost.Messages, p)
				continue
			case slices.Contains(r.damaging, string(e.Body)):
				p.Envelope = p.Envelope[:len(p.Envelope)/2]
			}
			b.Messages = append(b.Messages, p)
		}
		r.lost, r.passed = append(r.lost, &lost), append(r.passed, b)
		if osaka := r.sessions["osaka"]; osaka != nil {
			osaka.SendBatch(b.Encode())
		}
	}
	return nil
}

func (r *relay) Reports(packets [][]byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, packet := range packets {
		report, err := transfer.DecodeReport(packet)
		if err != nil {
			return err
		}
		r.verdicts = append(r.verdicts, report.Rulings...)
		if report.Wait != "" {
			r.waits = append(r.waits, report.Wait)
		}
		if tokyo := r.sessions["tokyo"]; tokyo != nil && (!r.losingVerdicts || len(report.Rulings) == 0) {
			tokyo.SendReport(packet)
		}
	}
	return nil
}

// relayed returns two sites whose transfer passes through a relay, once it is ready to.
func relayed(t *testing.T, to adapter.TransferConfig, adjust ...func(tokyo, osaka *adapter.Config)) (tokyo, osaka *site, r *relay) {
	t.Parallel()
	r = &relay{sessions: map[string]*link.Session{}}
	dialling := func(name, peer string) adapter.Config {
		return adapter.Config{Name: name, Link: adapter.LinkConfig{Secret: secret, Peers: []adapter.PeerConfig{{Name: peer, Address: r.listen(t, peer)}}}}
	}
	sender, receiver := dialling("tokyo", "osaka"), dialling("osaka", "tokyo")
	to.Peer, to.Queue, to.ResendInterval, to.ResendCount = "osaka", string(orders), 50*time.Millisecond, 1_000_000
	sender.Queues = []adapter.QueueConfig{{Name: string(toOsaka), Transfer: to}}
	for _, change := range adjust {
		change(&sender, &receiver)
	}
	tokyo, osaka = newSite(t, sender), newSite(t, receiver)
	becomes(t, "the relay's links", func() (count int) {
		r.with(func() { count = len(r.sessions) })
		return count
	}, 2)
	return tokyo, osaka, r
}
