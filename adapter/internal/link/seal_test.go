package link

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
)

// recording is all that has passed through a relay.
type recording struct {
	mu   sync.Mutex
	data []byte
}

func (r *recording) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.data = append(r.data, data...)
	return len(data), nil
}

func (r *recording) has(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return bytes.Contains(r.data, []byte(text))
}

// relayTo returns an address that stands in for another.
func relayTo(t *testing.T, address string, heard io.Writer) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, io.TeeReader(from, heard)) // it ends with the link
		to.Close()
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", address)
			if err != nil {
				near.Close()
				continue
			}
			go pass(near, far)
			go pass(far, near)
		}
	}()
	return listener.Addr().String()
}

func TestAListenerAtAPeersAddressReadsNeitherMessagesNorTheSecret(t *testing.T) {
	const secret = "between brokers"
	heard := new(recording)
	osaka, atOsaka := startHub(t, Options{Name: "osaka", Listen: "127.0.0.1:0", Peers: []Peer{{Name: "tokyo", Secret: secret}}})
	_, atTokyo := startHub(t, Options{Name: "tokyo", Peers: []Peer{{Name: "osaka", Addresses: []string{relayTo(t, osaka.Addr(), heard)}, Secret: secret}}})
	next(t, atTokyo.sessions).SendBatch([]byte("private order"))
	next(t, atOsaka.sessions).SendBatch([]byte("private invoice"))
	order, invoice := next(t, atOsaka.batches), next(t, atTokyo.batches)
	if string(order) != "private order" || string(invoice) != "private invoice" || !heard.has(helloSubject) {
		t.Fatalf("%q and %q arrived, or not through the relay", order, invoice)
	}
	if heard.has("private") || heard.has(secret) {
		t.Error("the relay has read a message or the secret")
	}
}

func TestAPeerThatDoesNotEncryptIsSentTheFramesOfTheFirstRelease(t *testing.T) {
	theirs, err := decodeHello([]byte(`{"version":1,"name":"osaka","domain":"AAAAAAAAAAAAAAAA","nonce":"AAAAAAAAAAAAAAAA"}`), "osaka")
	check(t, err)
	const released = "010204000000016199e7afc70661392598a2987d7d76a5fa12d155feb71f20837156e3c294363b1c"
	frame := sealed(newSeal([]byte("key"), "side", outbox, theirs.Encrypts), "a")
	if got := hex.EncodeToString(frame); got != released {
		t.Errorf("the frame is %s", got)
	}
	if _, _, err := newSeal([]byte("key"), "side", outbox, true).open(frame); !errors.Is(err, errForged) {
		t.Errorf("a session that encrypts takes it: %v", err)
	}
}
