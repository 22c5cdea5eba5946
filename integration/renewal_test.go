package integration

import (
	"bufio"
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/jms"
)

const renewed = "loaded the changed certificate files"

// mountedSecret is certificate files behind one symbolic link, as Kubernetes keeps them.
type mountedSecret struct {
	t   *testing.T
	dir string
}

func mount(t *testing.T, first adapter.TLSConfig) (mountedSecret, adapter.TLSConfig) {
	m := mountedSecret{t, t.TempDir()}
	m.swap(first)
	path := func(name string) string { return filepath.Join(m.dir, "data", name) }
	return m, adapter.TLSConfig{Cert: path("tls.crt"), Key: path("tls.key"), CA: path("ca.crt")}
}

func (m mountedSecret) swap(files adapter.TLSConfig) {
	version := m.t.TempDir()
	for name, from := range map[string]string{"tls.crt": files.Cert, "tls.key": files.Key, "ca.crt": files.CA} {
		ok(m.t, os.WriteFile(filepath.Join(version, name), must(os.ReadFile(from))(m.t), 0o600))
	}
	ok(m.t, os.Symlink(version, filepath.Join(m.dir, "next")))
	ok(m.t, os.Rename(filepath.Join(m.dir, "next"), filepath.Join(m.dir, "data")))
}

// admits reports whether a listener shows the certificate of files, and accepts the same. One that greets has a line to say first.
func admits(t *testing.T, address string, greets bool, files adapter.TLSConfig) bool {
	socket := must(net.Dial("tcp", address))(t)
	defer socket.Close()
	if greets {
		must(bufio.NewReader(socket).ReadString('\n'))(t)
	}
	config := clientTLS(t, files, true)
	config.ServerName = "127.0.0.1"
	config.MaxVersion = tls.VersionTLS12 // in which the handshake has the listener's verdict
	return tls.Client(socket, config).Handshake() == nil
}

func TestO3_EveryListenerPicksUpRenewedCertificateFiles(t *testing.T) {
	t.Parallel()
	first, second, third := selfSigned(t), selfSigned(t), selfSigned(t)
	secret, files := mount(t, first)
	r := listening(t, withOpenWire(adapter.Config{TLS: files, HTTP: "127.0.0.1:0"}))
	r.own = r.sessionOf(&jms.ConnectionFactory{URL: r.url, TLS: clientTLS(t, first, true)}, jms.AutoAcknowledge)
	inUse := func(want, earlier adapter.TLSConfig) {
		t.Helper()
		for address, greets := range map[string]bool{
			strings.TrimPrefix(r.url, "nats://"): true, r.linkAddress: true, strings.TrimPrefix(r.webURL(), "https://"): false, r.config.OpenWire: false,
		} {
			equal(t, "what "+address+" admits", []bool{admits(t, address, greets, want), admits(t, address, greets, earlier)}, []bool{true, false})
		}
		r.send(orders, "on the first connection")
	}

	secret.swap(adapter.TLSConfig{Cert: second.Cert, Key: first.Key, CA: first.CA})
	r.awaitLog("do not load")
	inUse(first, second)
	fails(t, r.tryReload(func(*adapter.Config) {}), jms.ErrInvalidArgument, "tls.cert and tls.key")
	secret.swap(second)
	r.awaitLog(renewed)
	inUse(second, first)

	r.reload(func(c *adapter.Config) { c.TLS = third })
	inUse(third, second)
}

func TestO3_ALinkThatIsRefusedComesUpWithRenewedCertificateFiles(t *testing.T) {
	t.Parallel()
	accepted := selfSigned(t)
	osaka := listening(t, adapter.Config{TLS: accepted})
	secret, files := mount(t, selfSigned(t))
	tokyo := dialling(t, "tokyo", adapter.PeerConfig{Name: "osaka", Address: osaka.linkAddress}, files)
	tokyo.awaitLog("a link cannot be made")
	secret.swap(accepted)
	tokyo.awaitLog("a link is up")
}

func TestO3_ANodeJoinsItsGroupWithRenewedCertificateFiles(t *testing.T) {
	t.Parallel()
	accepted := selfSigned(t)
	secret, files := mount(t, selfSigned(t))
	group := replicatedConfig(3, adapter.Config{TLS: accepted})
	late := nodeOf(group, 1)
	late.TLS = files
	member := newRig(t, inProcess, nodeOf(group, 0))
	joiner := newRig(t, inProcess, late)
	member.awaitLog("tls.cert is not accepted")
	secret.swap(accepted)
	newRig(t, inProcess, nodeOf(group, 2))
	eventually(t, "the node reaches a master", func() bool {
		reports := must(client.Survey(joiner.ctx, client.Options{URL: joiner.url, TLS: clientTLS(t, accepted, true)}))(t)
		return reports[0].Status.Ready
	})
}

func TestO3_AnExternalClusterIsDialledWithRenewedCertificateFiles(t *testing.T) {
	t.Parallel()
	first, second := selfSigned(t), selfSigned(t)
	secret, files := mount(t, first)
	cluster := newNATSCluster(t, 1, "1MB", "")
	plain := cluster.configs[0]
	restartWith := func(own adapter.TLSConfig) {
		for _, path := range []string{own.Cert, own.Key} { // nats-server takes no byte-order mark
			ok(t, os.WriteFile(path, []byte(strings.TrimPrefix(string(must(os.ReadFile(path))(t)), "\ufeff")), 0o600))
		}
		cluster.servers[0].signal(os.Interrupt)
		cluster.configs[0] = plain + "tls { cert_file: '" + own.Cert + "', key_file: '" + own.Key + "', ca_file: '" + own.CA + "', verify: true }"
		cluster.start(0)
	}
	restartWith(first)
	r := newRig(t, inProcess, cluster.config(adapter.Config{TLS: files}))
	secret.swap(second)
	r.awaitLog(renewed)
	restartWith(second)
	r.awaitLog("no longer the master")
	r.sendWith(r.session(jms.AutoAcknowledge).CreateProducer(), orders, "stored in the cluster")
	r.stop()
}
