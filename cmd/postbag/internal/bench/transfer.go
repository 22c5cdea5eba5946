package bench

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/faultproxy"
	"github.com/postbag/postbag/jms"
)

const (
	transferWorkload = "transfer"
	forwardWorkload  = "forward"
	transferQueue    = jms.Queue("to.osaka")
	// outage is longer than a link's lease.
	outage = 5 * time.Second
)

// transfer sends from one broker to a listener on another, in order, and then
// times how soon that resumes after each kind of outage. The way is a transfer
// queue or, for forward, a network.
func (b *bench) transfer(ctx context.Context) (err error) {
	b.measured.Store(&process.Process{Pid: int32(os.Getpid())})
	r := b.newRound(b.Settings, &b.result)
	secret := rand.Text()
	osaka, err := b.startSite(ctx, adapter.Config{Name: "osaka", Link: adapter.LinkConfig{Listen: "127.0.0.1:0", Secret: secret}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, osaka.Close()) }()
	proxy, err := faultproxy.New(b.RTT / 2)
	if err != nil {
		return err
	}
	defer proxy.Close()
	proxy.SetTarget(osaka.LinkAddress())
	sending := adapter.Config{
		Name: "tokyo", Link: adapter.LinkConfig{Secret: secret, Peers: []adapter.PeerConfig{{Name: "osaka", Address: proxy.Address()}}},
		Queues: []adapter.QueueConfig{{Name: string(transferQueue), Transfer: adapter.TransferConfig{Peer: "osaka", Queue: string(r.a)}}},
	}
	through := transferQueue
	if b.Workload == forwardWorkload {
		sending.Link.Peers, sending.Queues, sending.Network.Discovery, through = nil, nil, []string{"static:(" + proxy.Address() + ")"}, r.a
	}
	tokyo, err := b.startSite(ctx, sending)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tokyo.Close()) }()
	defer r.close()
	b.result.StartupMS, b.result.IdleMiB = time.Since(processStart).Milliseconds(), b.residentMiB()
	b.result.Scale = map[string]float64{"rtt_ms": float64(b.RTT.Milliseconds())}

	b.factory = b.factoryOf(osaka)
	if err := cmp.Or(r.listen(ctx, "", r.onOrderedMessage), r.begin(ctx)); err != nil {
		return err
	}
	b.factory = b.factoryOf(tokyo)
	sender, err := r.session(ctx, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	return r.transferThrough(ctx, proxy, osaka.LinkAddress(), sender, through)
}

func (b *bench) startSite(ctx context.Context, config adapter.Config) (*adapter.Broker, error) {
	config.DataDir = filepath.Join(b.dir, config.Name)
	return adapter.Start(ctx, b.configured(config))
}

// onOrderedMessage leaves a message that is out of order uncounted, which fails the run.
func (r *round) onOrderedMessage(ctx context.Context, m *jms.Message) error {
	if body, _ := m.Bytes(); len(body) < 8 || int64(binary.BigEndian.Uint64(body)) != r.received.Load() {
		return nil
	}
	return r.onMessage(ctx, m)
}

func (r *round) transferThrough(ctx context.Context, proxy *faultproxy.Proxy, target string, sender *jms.Session, q jms.Queue) error {
	producer := sender.CreateProducer()
	scratch := bytes.Clone(r.filler)
	sent := int64(0)
	send := func(count int) (err error) {
		// A send that fails shows as a message that never arrives.
		for ; count > 0 && err == nil; count, sent = count-1, sent+1 {
			err = producer.SendAsync(ctx, q, r.message(scratch, sent), func(jms.Receipt, error) {})
		}
		return err
	}
	arrived := func() error {
		return await(ctx, "deliveries in order", sent, func() (int64, error) { return r.received.Load(), nil })
	}
	r.bench.enter("linking")
	if err := cmp.Or(send(1), arrived()); err != nil {
		return err
	}
	r.bench.enter(r.Workload)
	r.start = time.Now()
	if err := cmp.Or(send(r.Messages), arrived(), awaitEmpty(ctx, sender, q)); err != nil {
		return err
	}
	r.finish(int64(r.Messages), time.Now())
	refuse := func() (restore func()) {
		proxy.SetTarget("")
		proxy.Cut()
		return func() { proxy.SetTarget(target) }
	}
	for _, fault := range []struct {
		state string
		begin func() (restore func())
	}{{"refusing", refuse}, {"silent", proxy.Silence}} {
		r.bench.enter("the link is " + fault.state)
		restore := fault.begin()
		if err := cmp.Or(send(1), pause(ctx, outage)); err != nil {
			return err
		}
		restore()
		back := time.Now()
		if err := arrived(); err != nil {
			return err
		}
		r.bench.note(fmt.Sprintf("resume_after_%s_s", fault.state), time.Since(back).Seconds())
	}
	return check("deliveries", r.received.Load(), sent)
}
