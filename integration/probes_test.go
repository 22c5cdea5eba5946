package integration

import (
	"crypto/tls"
	"io"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
)

var warningLines = regexp.MustCompile(`(?m)^.* level=(WARN|ERROR) .*$`)

func (r *rig) dial(address string) *net.TCPConn {
	socket := must(net.Dial("tcp", address))(r).(*net.TCPConn)
	r.Cleanup(func() { socket.Close() })
	ok(r, socket.SetDeadline(time.Now().Add(waitLimit)))
	return socket
}

// probe checks an address as load balancers do: it connects, and resets or closes.
func (r *rig) probe(address string) {
	for range 5 {
		resetting := r.dial(address)
		ok(r, resetting.SetLinger(0))
		resetting.Close()
		r.dial(address).Close()
	}
	waiting := r.dial(address)
	ok(r, waiting.CloseWrite())
	_, _ = io.Copy(io.Discard, waiting) // however it ends, the broker has seen the probe
}

func TestALoadBalancersProbeIsNotWarnedOf(t *testing.T) {
	t.Parallel()
	files := selfSigned(t)
	for name, certificates := range map[string]adapter.TLSConfig{"plain": {}, "TLS": files} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := listening(t, withOpenWire(adapter.Config{HTTP: "127.0.0.1:0", TLS: certificates}))
			_, clients, _ := strings.Cut(r.url, "://")
			_, web, _ := strings.Cut(r.webURL(), "://")
			for _, address := range []string{clients, r.config.OpenWire, web, r.linkAddress} {
				r.probe(address)
			}

			faults := map[string]string{clients: "CONNECT {nonsense}\r\n", r.config.OpenWire: "GET / HTTP/1.1\r\n\r\n"}
			if name == "TLS" {
				own := clientTLS(t, files, true)
				own.ServerName = "127.0.0.1"
				for _, address := range []string{r.config.OpenWire, web} {
					socket := r.dial(address)
					ok(t, tls.Client(socket, own).Handshake())
					ok(t, socket.SetLinger(0))
					socket.Close()
				}
				const unknownAuthority = "\x15\x03\x03\x00\x02\x02\x30" // a client's alert
				faults = map[string]string{clients: unknownAuthority, r.config.OpenWire: unknownAuthority, web: unknownAuthority}
			}
			var faulty []string
			for address, fault := range faults {
				socket := r.dial(address)
				must(io.WriteString(socket, fault))(t)
				r.awaitLog(socket.LocalAddr().String())
				faulty = append(faulty, regexp.QuoteMeta(socket.LocalAddr().String()))
			}
			for _, line := range warningLines.FindAllString(r.log.String(), -1) {
				if !regexp.MustCompile(strings.Join(faulty, "|")).MatchString(line) {
					t.Errorf("a probe is warned of: %s", line)
				}
			}
		})
	}
}
