package ha

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/postbag/postbag/internal/fault"
)

const (
	leaseStream  = "POSTBAG_LEASE"
	leaseSubject = leaseStream + ".master"
)

// Stream elects the writer of the one record of a stream in an external cluster.
// Its master rewrites the record, and a standby takes over once it has seen no
// change for a whole lease, so no two clocks are compared. It is no key-value
// bucket, because any replica may be asked to read one, even a frozen one.
type Stream struct {
	js       jetstream.JetStream
	stream   jetstream.Stream
	replicas int
	own      claim
	lease    time.Duration
	// revision is the last that Try saw, first at the time since.
	revision uint64
	since    time.Time
}

// claim is the record. Holder is "" once the lease is given back.
type claim struct {
	Identity
	Holder string `json:"holder"`
}

// OpenStream creates the stream if there is none. The connection stays the caller's.
func OpenStream(ctx context.Context, conn *nats.Conn, replicas int, lease time.Duration, self Identity) (_ *Stream, err error) {
	s := &Stream{replicas: replicas, own: claim{self, rand.Text()}, lease: lease}
	s.js, err = jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	s.stream, err = s.js.Stream(ctx, leaseStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		s.stream, err = s.create(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("open the stream %s with %d replicas (ha.replicas): %w", leaseStream, replicas, err)
	}
	return s, nil
}

func (s *Stream) create(ctx context.Context) (jetstream.Stream, error) {
	return s.js.CreateStream(ctx, jetstream.StreamConfig{Name: leaseStream, Subjects: []string{leaseSubject}, MaxMsgs: 1, Replicas: s.replicas})
}

func (s *Stream) read(ctx context.Context) (c claim, revision uint64, err error) {
	record, err := s.stream.GetLastMsgForSubject(ctx, leaseSubject)
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return c, 0, nil
	case errors.Is(err, jetstream.ErrStreamNotFound):
		_, err = s.create(ctx)
		return c, 0, err
	case err != nil:
		return c, 0, err
	}
	return c, record.Sequence, json.Unmarshal(record.Data, &c)
}

func (s *Stream) write(ctx context.Context, c claim, revision uint64) error {
	value, _ := json.Marshal(c) // strings cannot fail
	_, err := s.js.Publish(ctx, leaseSubject, value, jetstream.WithExpectLastSequencePerSubject(revision))
	return err
}

// rewrite changes the record, if it is still this node's.
func (s *Stream) rewrite(ctx context.Context, c claim) error {
	holder, revision, err := s.read(ctx)
	switch {
	case err != nil:
		return err
	case holder != s.own:
		return leaseLost{fmt.Errorf("the lease is no longer this node's, but %q's", holder.Node)}
	}
	return s.write(ctx, c, revision)
}

// Try implements Elector.
func (s *Stream) Try(ctx context.Context) (*Term, error) {
	ctx, cancel := context.WithTimeout(ctx, min(s.lease/2, time.Second))
	defer cancel()
	holder, revision, err := s.read(ctx)
	if err == nil && revision != s.revision {
		s.revision = revision
		s.since = time.Now()
	}
	asked := time.Now()
	switch {
	case err != nil:
	case revision > 0 && holder.Broker != s.own.Broker:
		return nil, fault.New(fault.InvalidArgument, "name: the account at ha.url holds the broker %q, and this is %q: each broker needs an account of its own; "+
			"to rename one, stop all its processes and delete the stream %s", holder.Broker, s.own.Broker, leaseStream)
	case holder.Holder != "" && holder != s.own && time.Since(s.since) < s.lease:
		return nil, &Standby{holder.Node, "another node holds the lease"}
	default:
		err = s.write(ctx, s.own, revision)
	}
	// The engine refuses a write that came second, or while another was on its way, with 400.
	if answer, ok := errors.AsType[*jetstream.APIError](err); ok && answer.Code == 400 {
		return nil, &Standby{Reason: "another node holds the lease"}
	}
	if err != nil {
		return nil, fmt.Errorf("ask the cluster for the lease: %w", err)
	}
	return leased(asked, s.lease, func(ctx context.Context) error { return s.rewrite(ctx, s.own) }, func(ctx context.Context) {
		_ = s.rewrite(ctx, claim{Identity: s.own.Identity}) // else it runs out
	}), nil
}

// Pause implements Elector.
func (*Stream) Pause() time.Duration { return 100 * time.Millisecond }

// Close implements Elector.
func (*Stream) Close() {}
