package adapter

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/textfile"
)

// ownStreams is how many streams a broker needs beside its queues'.
const ownStreams = 4

// external is a cluster that somebody else runs, and what it allows.
type external struct {
	engine.External
	engine.Limits
	replicas int
	// conn lasts as long as the node, across the cluster's outages.
	conn *nats.Conn
	// scratch stands in for the data directory, for links.
	scratch string
}

func (b *Broker) openExternal(ctx context.Context) (_ ha.Elector, err error) {
	h := b.config.HA
	x := &external{External: engine.External{URL: h.URL, TLS: b.certificates.dialling()}}
	if h.Credentials != "" {
		x.Credentials, err = textfile.Read(h.Credentials)
		if err != nil {
			return nil, fault.New(fault.InvalidArgument, "ha.credentials: %w", err)
		}
	}
	// What was asked during an outage is stale by its end, so nothing is buffered.
	x.conn, err = x.Connect(nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond), nats.ReconnectBufSize(-1), nats.IgnoreAuthErrorAbort(),
		func(o *nats.Options) error { o.AllowReconnect = true; return nil })
	if err != nil {
		return nil, fault.New(fault.Unavailable, "%w", err)
	}
	b.external, b.space = x, jetstream.UnseenSpace()
	b.held = append(b.held, func() error { x.conn.Close(); return os.RemoveAll(x.scratch) })
	if b.config.hasLinks() {
		x.scratch, err = os.MkdirTemp("", "postbag-links-")
		if err != nil {
			return nil, err
		}
	}
	var elector *ha.Stream
	err = throughElections(ctx, func(ctx context.Context) (err error) {
		x.Limits, err = engine.ReadLimits(ctx, x.conn)
		if err != nil {
			return err
		}
		x.replicas = cmp.Or(h.Replicas, 1)
		if x.Clustered {
			x.replicas = cmp.Or(h.Replicas, 3)
		}
		elector, err = ha.OpenStream(ctx, x.conn, x.replicas, h.lease(), b.identity)
		return err
	})
	if err == nil && x.MaxStreams > 0 && x.MaxStreams <= ownStreams {
		err = fmt.Errorf("the account at ha.url allows %d streams, and Postbag needs %d and one for each queue", x.MaxStreams, ownStreams)
	}
	if err != nil {
		return nil, err
	}
	b.reportTerms()
	return elector, nil
}

// throughElections repeats a step while the cluster may only be without a leader.
func throughElections(ctx context.Context, step func(context.Context) error) error {
	for deadline := time.Now().Add(15 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		try, cancel := context.WithTimeout(ctx, 2*time.Second)
		err := step(try)
		cancel()
		if !engine.IsTransient(err) || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

// reportTerms says what this broker cannot promise on the cluster.
func (b *Broker) reportTerms() {
	x, log := b.external, b.config.Logger
	log.Warn("the cluster may not flush each write, and Postbag cannot see whether it does: " +
		"unless every server has sync_interval: always, a power cut can lose confirmed messages")
	if x.replicas > 1 {
		log.Warn("a power cut for most of the cluster's servers at once can leave a stream without a leader for good, even with sync_interval: always")
	}
	if largest := jetstream.MaxMessage(x.MaxPayload); largest < message.MaxBody {
		log.Warn("the cluster's max_payload limits the largest message", "bytes", largest, "max_payload", x.MaxPayload)
	}
	if x.replicas < 3 {
		log.Warn("the streams do not survive the loss of a server", "replicas", x.replicas)
	}
	log.Warn("Postbag cannot see the cluster's free space: once it is full, acknowledgements fail as well as sends, so give the queues max_bytes",
		"account_max_storage", x.MaxStorage)
	if x.MaxStreams > 0 {
		log.Warn("the account's max_streams limits the queues and subscriptions that can hold a backlog", "at_most", x.MaxStreams-ownStreams)
	}
	if b.config.hasNoServer() {
		log.Warn("clients share the streams' account, so only the cluster's permissions keep them from the streams; with listen they connect here instead")
	}
}
