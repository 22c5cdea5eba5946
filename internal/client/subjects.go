package client

import (
	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

var errNotServing = fault.New(fault.Unavailable, "the server answers, but no Postbag broker is serving behind it: it may be a standby, or recovering")

// subjects is a NATS connection, with the broker somewhere behind it.
type subjects struct {
	conn   *nats.Conn
	outbox string
	// reply is set for the first frame, so that the server says at once when nobody is listening.
	reply string
	frame []byte
}

func (t *transport) subscribe(dialer nats.CustomDialer) (carrier, error) {
	conn, err := t.connectNATS(dialer)
	if err != nil {
		return nil, err
	}
	address := wire.NewAddress(t.conn.options.User)
	s := &subjects{conn: conn, outbox: wire.ToBroker + address, reply: wire.ToClient + address}
	_, err = conn.Subscribe(s.reply, func(m *nats.Msg) {
		frame, err := wire.DecodeFrame(m.Data)
		switch {
		case m.Header.Get("Status") == "503":
			t.end(errNotServing)
		case err != nil:
			t.end(err)
		default:
			t.receive(frame)
		}
	})
	if err != nil {
		t.end(err)
		conn.Close()
		return nil, err
	}
	return s, nil
}

func (s *subjects) encode(stream *wire.Stream) []byte {
	s.frame = stream.AppendFrame(s.frame[:0])
	return s.frame
}

func (s *subjects) send(frame []byte) error {
	m := &nats.Msg{Subject: s.outbox, Reply: s.reply, Data: frame}
	s.reply = ""
	return s.conn.PublishMsg(m)
}

// receive leaves the work to the subscription.
func (s *subjects) receive(t *transport) {
	<-t.ctx.Done()
	s.conn.Close()
}

// connectNATS gets its socket from the dialer.
func (t *transport) connectNATS(dialer nats.CustomDialer) (*nats.Conn, error) {
	o := &t.conn.options
	options := []nats.Option{
		nats.NoReconnect(), nats.SetCustomDialer(dialer), nats.SkipHostLookup(),
		nats.Timeout(t.greetingTimeout()), nats.UserInfo(o.User, o.Password),
		// The transport gathers its own frames, so each is written at once.
		nats.WriteBufferSize(1), nats.FlusherTimeout(0),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { t.end(err) }),
		nats.ClosedHandler(func(*nats.Conn) { t.end(errSocketClosed) }),
	}
	if o.TLS != nil {
		options = append(options, nats.Secure(o.TLS))
	}
	if o.Through != nil {
		return o.Through(options...)
	}
	return nats.Connect(t.server, options...)
}
