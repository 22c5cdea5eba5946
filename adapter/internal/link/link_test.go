package link

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/postbag/postbag/internal/wire"
)

const timeout = time.Minute

var silence = slog.New(slog.DiscardHandler)

// recorder is a Handler and a Receiver.
type recorder struct {
	sessions chan *Session
	batches  chan []byte
}

func (r recorder) Up(_ string, s *Session) Receiver { r.sessions <- s; return r }
func (recorder) Problem(string, string)             {}
func (recorder) Reports([][]byte) error             { return nil }
func (recorder) Down(error)                         {}

func (r recorder) Batches(packets [][]byte, _ int64) error {
	for _, packet := range packets {
		r.batches <- packet
	}
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func next[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(timeout):
		t.Fatal("nothing came")
	}
	return value
}

func startHub(t *testing.T, o Options) (*Hub, recorder) {
	r := recorder{make(chan *Session, 16), make(chan []byte, 16)}
	o.Dir, o.Handler, o.Logger = t.TempDir(), r, silence
	o.DialTLS = func() *tls.Config { return nil }
	h, err := Start(o)
	check(t, err)
	t.Cleanup(h.Close)
	return h, r
}

// A peer that is trusted less brings a leaf server of its own, and looks around.
func TestAPeerReachesItsLinkAndNothingElse(t *testing.T) {
	osaka, atOsaka := startHub(t, Options{Name: "osaka", Listen: "127.0.0.1:0", Peers: []Peer{{Name: "tokyo", Secret: "t"}, {Name: "kobe", Secret: "k"}}})
	remote := &server.RemoteLeafOpts{
		LocalAccount: dialAccount,
		URLs:         []*url.URL{{Scheme: "nats-leaf", Host: osaka.Addr(), User: url.UserPassword("kobe", password("k", "kobe"))}},
	}
	kobe, _, err := newLinkServer(t.TempDir(), rand.Text(), server.LeafNodeOpts{Remotes: []*server.RemoteLeafOpts{remote}}, &serverLog{logger: silence, onError: func(error) {}})
	check(t, errors.Join(err, kobe.start()))
	defer kobe.stop()
	_, conn, err := kobe.open(dialAccount)
	check(t, err)
	defer conn.Close()
	overheard, err := conn.SubscribeSync("postbag.link.*.>")
	check(t, err)
	js, err := jetstream.NewWithDomain(conn, osaka.listener.domain)
	check(t, err)
	for deadline := time.Now().Add(timeout); ; time.Sleep(10 * time.Millisecond) {
		_, err = js.AccountInfo(t.Context())
		if err == nil || time.Now().After(deadline) {
			break
		}
	}
	check(t, err)

	_, atTokyo := startHub(t, Options{Name: "tokyo", Peers: []Peer{{Name: "osaka", Addresses: []string{osaka.Addr()}, Secret: "t"}}})
	next(t, atTokyo.sessions).SendBatch([]byte("private"))
	if got := next(t, atOsaka.batches); string(got) != "private" {
		t.Fatalf("osaka got %q", got)
	}
	info, err := js.AccountInfo(t.Context())
	check(t, err)
	if waiting, _, _ := overheard.Pending(); waiting > 0 || info.Streams > 0 {
		t.Errorf("kobe overheard %d messages, and sees %d streams", waiting, info.Streams)
	}
	for _, config := range []jetstream.StreamConfig{
		{Name: "disk", MaxBytes: 1, Storage: jetstream.FileStorage},
		{Name: "unbounded", Storage: jetstream.MemoryStorage},
		{Name: "large", MaxBytes: 1 << 30, Storage: jetstream.MemoryStorage},
	} {
		if _, err := js.CreateStream(t.Context(), config); err == nil {
			t.Errorf("kobe created the stream %s", config.Name)
		}
	}
	if _, err := conn.Request("$SYS.REQ.SERVER."+osaka.listener.ID()+".VARZ", nil, timeout); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("asking the system account gave %v", err)
	}
	answer, err := conn.Request(helloSubject, (&Hub{Options: Options{Name: "tokyo"}}).newHello(kobe).encode(), timeout)
	check(t, err)
	if _, err := decodeHello(answer.Data, "osaka"); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Errorf("greeting under another peer's name gave %v", err)
	}
}

func sealed(s *seal, data string) []byte {
	return s.sign((&wire.Frame{Data: []byte(data)}).Append(s.begin(nil, 1, 2)))
}

func TestAFrameIsTakenOnceInOrderAndOnlyOnItsOwnLane(t *testing.T) {
	t.Run("signed", func(t *testing.T) { checkFrames(t, false) })
	t.Run("encrypted", func(t *testing.T) { checkFrames(t, true) })
}

func checkFrames(t *testing.T, encrypted bool) {
	key := []byte("key")
	writer, reader := newSeal(key, "side", outbox, encrypted), newSeal(key, "side", outbox, encrypted)
	first, second, third := sealed(writer, "a"), sealed(writer, "b"), sealed(writer, "c")
	damaged := bytes.Clone(second)
	damaged[3] ^= 1
	for i, step := range []struct {
		frame []byte
		want  error
	}{
		{sealed(newSeal([]byte("other"), "side", outbox, encrypted), "a"), errForged},
		{sealed(newSeal(key, "other", outbox, encrypted), "a"), errForged},
		{sealed(newSeal(key, "side", verdicts, encrypted), "a"), errForged},
		{first, nil}, {first, errRepeat}, {third, wire.ErrGap}, {damaged, errForged}, {nil, errForged}, {second, nil},
	} {
		if _, _, err := reader.open(step.frame); !errors.Is(err, step.want) {
			t.Errorf("step %d gave %v, want %v", i, err, step.want)
		}
	}
}

func TestTheSkewLeavesOutTheDelayAndFollowsAClockThatIsSet(t *testing.T) {
	const delay = 25 * time.Millisecond
	ours, theirs, now := newClock(), newClock(), time.Now()
	for _, behind := range []time.Duration{time.Hour, -time.Minute} {
		for i := range 30 {
			now = now.Add(heartbeat)
			queueing := time.Duration(i%4) * time.Second
			ours.observeAt(now, now.Add(-behind-delay-queueing).UnixNano(), theirs.lag())
			theirs.observeAt(now, now.Add(behind-delay).UnixNano(), ours.lag())
		}
		if got := time.Duration(ours.skew()); (got - behind).Abs() > time.Microsecond {
			t.Errorf("the skew is %v, want %v", got, behind)
		}
	}
}

func FuzzHello(f *testing.F) {
	f.Add((&Hub{Options: Options{Name: "a"}}).newHello(&linkServer{domain: strings.Repeat("A", 26)}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if h, err := decodeHello(data, "a"); err == nil && (h.Name != "a" || strings.ContainsAny(h.Domain+h.Nonce, ".*> \r\n/")) {
			t.Fatalf("%+v passes", h)
		}
	})
}

// The frames are signed, as a hostile peer's would be.
func FuzzSignedFrame(f *testing.F) {
	f.Add((&wire.Frame{Data: []byte("a")}).Append(new(seal).begin(nil, 1, 2)), true)
	f.Fuzz(func(t *testing.T, data []byte, encrypted bool) {
		s := newSeal(nil, "side", outbox, encrypted)
		if stamp, _, err := s.open(s.sign(bytes.Clone(data))); errors.Is(err, errForged) || (err == nil && stamp.Number != 1) {
			t.Fatalf("frame %d gave %v", stamp.Number, err)
		}
	})
}
