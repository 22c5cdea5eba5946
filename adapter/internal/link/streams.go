package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	streamsPerSession = 4
	// streamBytes is well above a lane's window, so what is discarded has been read.
	streamBytes = 6 << 20
	streamAge   = 5 * time.Minute
)

// The lanes of one side, as they are named in subjects. A farewell needs no stream.
const (
	outbox   = "outbox"
	verdicts = "verdicts"
	farewell = "farewell"
)

// streams is one side's part of a session's transport. The peer's inbox sources
// this side's outbox, and the peer mirrors its verdicts. What arrives is
// republished, which spares a consumer.
type streams struct {
	conn *nats.Conn
	js   jetstream.JetStream
	// ours and theirs set the two sides' names apart, and those of other sessions.
	ours, theirs string
	arrivals     *nats.Subscription
	created      []string
	// domain is the peer's, and followers counts the streams that follow it.
	domain    string
	followers int
}

func openStreams(ctx context.Context, conn *nats.Conn, session string, dialled bool) (s *streams, err error) {
	s = &streams{conn: conn, ours: session + "_L", theirs: session + "_D"}
	if dialled {
		s.ours, s.theirs = s.theirs, s.ours
	}
	s.js, err = jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	s.arrivals, err = conn.SubscribeSync(arrivalSubject(s.ours, "*"))
	if err != nil {
		return nil, err
	}
	err = s.arrivals.SetPendingLimits(-1, 2*streamBytes)
	for _, lane := range []string{outbox, verdicts} {
		if err == nil {
			err = s.create(ctx, jetstream.StreamConfig{Name: lane + "_" + s.ours, Subjects: []string{s.subject(lane)}})
		}
	}
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *streams) subject(lane string) string { return "postbag.link.sent." + s.ours + "." + lane }

func arrivalSubject(side, lane string) string { return "postbag.link.arrived." + side + "." + lane }

// follow needs the peer's own streams to exist, or the engine backs off for seconds.
func (s *streams) follow(ctx context.Context, domain string) error {
	s.domain = domain
	source := func(lane string) *jetstream.StreamSource {
		return &jetstream.StreamSource{Name: lane + "_" + s.theirs, Domain: domain}
	}
	republish := func(lane string) *jetstream.RePublish {
		return &jetstream.RePublish{Source: "postbag.link.sent." + s.theirs + "." + lane, Destination: arrivalSubject(s.ours, lane)}
	}
	err := s.create(ctx, jetstream.StreamConfig{
		Name: "inbox_" + s.ours, Sources: []*jetstream.StreamSource{source(outbox)}, RePublish: republish(outbox),
	})
	if err != nil {
		return err
	}
	return s.create(ctx, jetstream.StreamConfig{Name: "mirror_" + s.ours, Mirror: source(verdicts), RePublish: republish(verdicts)})
}

func (s *streams) create(ctx context.Context, config jetstream.StreamConfig) error {
	ctx, cancel := context.WithTimeout(ctx, setUpTime)
	defer cancel()
	config.Storage = jetstream.MemoryStorage
	config.MaxBytes = streamBytes
	config.MaxAge = streamAge
	s.created = append(s.created, config.Name) // an interrupted request may still take effect
	if _, err := s.js.CreateStream(ctx, config); err != nil {
		return fmt.Errorf("create the link's stream %s: %w", config.Name, err)
	}
	if config.RePublish != nil {
		s.followers++
	}
	return nil
}

func (s *streams) publish(lane string, frame []byte) error {
	if lane == farewell {
		return s.conn.Publish(arrivalSubject(s.theirs, lane), frame)
	}
	return s.conn.Publish(s.subject(lane), frame)
}

// remove makes room for the next session. If it fails, so does that one, and says why.
func (s *streams) remove() {
	ctx, cancel := context.WithTimeout(context.Background(), setUpTime)
	defer cancel()
	_ = s.arrivals.Unsubscribe()
	// The engine asks the peer to delete each follower's consumer, in a goroutine
	// that waits ten seconds for the answer, even past a shutdown. The peer may be
	// gone, and deletes its streams anyway, so the answer comes from here.
	requests, err := s.conn.SubscribeSync("$JS." + cmp.Or(s.domain, "none") + ".API.CONSUMER.DELETE.>")
	if err != nil {
		return
	}
	for _, name := range s.created {
		_ = s.js.DeleteStream(ctx, name)
	}
	for range s.followers {
		if request, err := requests.NextMsg(heartbeat); err == nil {
			_ = request.Respond([]byte("{}"))
		}
	}
	_ = errors.Join(requests.Unsubscribe(), s.conn.FlushWithContext(ctx))
}
