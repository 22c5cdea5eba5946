package relocate

import (
	"io"
	"math"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
)

// refuseLogin greets, reads a login, and answers it only if there is a refusal.
func refuseLogin(conn net.Conn, refusal *openwire.Exception) error {
	defer conn.Close()
	write := func(s openwire.Structure) error {
		frame, err := openwire.Append(nil, s, maxGreeting)
		if err == nil {
			_, err = conn.Write(frame)
		}
		return err
	}
	err := write(&openwire.WireFormatInfo{Version: openwire.Version, MaxFrame: math.MaxInt64})
	for read := 0; read < 2 && err == nil; read++ {
		var size int
		size, err = openwire.ReadSize(conn, maxGreeting)
		if err == nil {
			_, err = io.CopyN(io.Discard, conn, int64(size))
		}
	}
	if err != nil || refusal == nil {
		return err
	}
	return write(&openwire.Response{To: 1, Failure: refusal})
}

func TestALoginThatIsDroppedWithoutAnAnswerIsMadeAgain(t *testing.T) {
	for _, c := range []struct {
		dropped int
		busy    bool
		says    string
	}{{loginTries - 1, true, "already connected"}, {loginTries, false, "was lost"}} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		var serving sync.WaitGroup
		serving.Go(func() {
			for logins := 0; ; logins++ {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				var refusal *openwire.Exception
				if logins >= c.dropped {
					refusal = &openwire.Exception{Class: "javax.jms.InvalidClientIDException", Message: "already connected"}
				}
				if err := refuseLogin(conn, refusal); err != nil {
					t.Error(err)
				}
			}
		})
		m := &mover{Options: Options{From: Source{Address: listener.Addr().String()}, Timeout: time.Minute}}
		if busy, err := m.connectToActiveMQ(t.Context()); busy != c.busy || err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("after %d dropped logins, busy is %t and the error %v; want %t and %q", c.dropped, busy, err, c.busy, c.says)
		}
		listener.Close()
		serving.Wait()
	}
}

func TestH3_AnImportedMessageHasNoKeyForItsReceiverToSendOn(t *testing.T) {
	orders := message.Destination{Name: "orders"}
	m, err := openwire.FromEnvelope(&message.Envelope{
		ID: "ID:1", Destination: orders, SentTo: orders,
		Properties: message.EncodeMap(map[string]any{message.IdempotencyKeyProperty: "k", message.DelayProperty: int64(1)}),
	})
	if err != nil {
		t.Fatal(err)
	}
	move := &queueMove{mover: new(mover), Tally: new(Tally)}
	move.consumer.Destination = m.Destination
	moved, moveErr := move.convert(m, time.Now())
	scheduled, jobErr := readJob(m, time.Now())
	if moveErr != nil || jobErr != nil {
		t.Fatal(moveErr, jobErr)
	}
	for _, e := range []*message.Envelope{moved, scheduled.sent} {
		if key := e.Property(message.IdempotencyKeyProperty); key != nil || e.IdempotencyKey != "" {
			t.Errorf("it has the property %v and the key %q", key, e.IdempotencyKey)
		}
	}
}
