//go:build unix

package integration

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/pemfile"
	"github.com/postbag/postbag/jms"
)

// overhear listens at a node's address, and returns all that the first route there is sent.
func overhear(t *testing.T, address string, secured *tls.Config) <-chan string {
	listener := must(net.Listen("tcp", address))(t)
	t.Cleanup(func() { listener.Close() })
	heard := make(chan string, 1)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if secured != nil {
				conn = tls.Server(conn, secured)
			}
			_ = conn.SetDeadline(time.Now().Add(waitLimit))
			_, _ = io.WriteString(conn, "INFO {}\r\n")
			line, _ := bufio.NewReader(conn).ReadString('\r')
			conn.Close()
			select {
			case heard <- line:
			default:
			}
		}
	}()
	return heard
}

func TestS5_AListenerAtANodesAddressIsSentNoPassword(t *testing.T) {
	t.Parallel()
	mutual := selfSigned(t)
	oneWay := mutual
	oneWay.OneWay = []string{"routes"}
	// The listener has the nodes' own certificate and key, and lacks only the secret.
	withCertificate := &tls.Config{Certificates: []tls.Certificate{must(pemfile.KeyPair(mutual.Cert, mutual.Key))(t)}}
	for name, c := range map[string]struct {
		nodes    adapter.TLSConfig
		listener *tls.Config
	}{
		"no certificates":      {},
		"a listener with TLS":  {listener: withCertificate},
		"mutual certificates":  {mutual, withCertificate},
		"one-way certificates": {oneWay, withCertificate},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			group := replicatedConfig(3, adapter.Config{TLS: c.nodes})
			heard := overhear(t, group.HA.Nodes[1], c.listener)
			newRig(t, inProcess, nodeOf(group, 0))
			for range 3 {
				if line := await(t, heard, "a route"); strings.Contains(line, "CONNECT") {
					t.Fatalf("the listener was sent %q", line)
				}
			}
		})
	}
}

func TestS5_ANodeNeedsTheSecretAndTheCertificateThatTheGroupAsksFor(t *testing.T) {
	t.Parallel()
	ours, theirs := selfSigned(t), selfSigned(t)
	theirs.CA = ours.CA
	for name, c := range map[string]struct {
		group   adapter.TLSConfig
		spoil   func(*adapter.Config)
		warning string
	}{
		"another secret":           {adapter.TLSConfig{}, func(c *adapter.Config) { c.HA.Secret = "another" }, "another ha.secret"},
		"the certificate alone":    {ours, func(c *adapter.Config) { c.HA.Secret = "another" }, "another ha.secret"},
		"the secret alone":         {ours, func(c *adapter.Config) { c.TLS = adapter.TLSConfig{} }, "has no tls.cert"},
		"an untrusted certificate": {ours, func(c *adapter.Config) { c.TLS = theirs }, "tls.cert is not accepted"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			group := replicatedConfig(3, adapter.Config{TLS: c.group})
			stranger := nodeOf(group, 1)
			c.spoil(&stranger)
			newRig(t, inProcess, stranger)
			member := newRig(t, inProcess, nodeOf(group, 0))
			member.awaitLog(c.warning)
			if log := member.log.String(); strings.Contains(log, "2 of the 3") {
				t.Errorf("the stranger has joined:\n%s", log)
			}
		})
	}
}

func TestC3_ANodeWhoseNameIsTakenDoesNotStart(t *testing.T) {
	t.Parallel()
	group := replicatedConfig(3, adapter.Config{})
	first, second := newRig(t, inProcess, nodeOf(group, 0)), nodeOf(group, 1)
	second.HA.Node, second.DataDir = "n1", t.TempDir()
	fails(t, refusal(t, second), jms.ErrInvalidArgument, "ha.node", `"n1"`, first.config.HA.Listen)
	second.HA.Node = "n2"
	ok(t, refusal(t, second))
}

func TestC3_OfTwoNodesThatFindTheyHaveOneNameTheLaterLeaves(t *testing.T) {
	t.Parallel()
	way := newProxy(t)
	group := replicatedConfig(3, adapter.Config{})
	group.HA.Nodes[0] = way.Address()
	earlier, later := nodeOf(group, 0), nodeOf(group, 1)
	earlier.HA.Listen, later.HA.Node = strings.Replace(freeAddress(), "127.0.0.1", "localhost", 1), "n1"
	first, second := newRig(t, inProcess, earlier), newRig(t, inProcess, later)
	second.awaitLog("give each node its own ha.node")
	way.SetTarget(earlier.HA.Listen)
	second.awaitLog("the node whose ha.listen is " + way.Address())
	if strings.Contains(first.log.String(), "give each node its own ha.node") {
		t.Error("the earlier node has left too")
	}
}
