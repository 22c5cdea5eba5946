package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/pemfile"
	"github.com/postbag/postbag/jms"
)

func listening(t *testing.T, config adapter.Config) *rig {
	config.Name, config.Link.Listen, config.Link.Secret = "osaka", "127.0.0.1:0", linkSecret
	return newRig(t, inProcess, config)
}

// dialling starts a broker whose toOsaka leads to the peer's orders.
func dialling(t *testing.T, name string, peer adapter.PeerConfig, certificates adapter.TLSConfig) *rig {
	return newRig(t, inProcess, adapter.Config{
		Name: name, TLS: certificates, Link: adapter.LinkConfig{Secret: linkSecret, Peers: []adapter.PeerConfig{peer}},
		Queues: []adapter.QueueConfig{transferQueue(toOsaka, peer.Name, orders), transferQueue("to.payroll", peer.Name, "payroll")},
	})
}

func (r *rig) awaitProblem(peer, problem string) {
	r.Helper()
	eventually(r, "the link's problem is "+problem, func() bool { return strings.Contains(r.peer(peer).Problem, problem) })
}

func TestThreeBrokersThatAllDialFormATriangle(t *testing.T) {
	t.Parallel()
	names := []string{"tokyo", "大阪", "kobe:@/.*"}
	var configs []adapter.Config
	for i, name := range names {
		configs = append(configs, adapter.Config{Name: name, Queues: []adapter.QueueConfig{
			transferQueue("next", names[(i+1)%3], "from the last"), transferQueue("last", names[(i+2)%3], "from the next"),
		}})
	}
	rigs, texts := mesh(t, inProcess, configs...), numbered(100)
	for _, r := range rigs {
		r.fill(jms.Queue("next"), texts)
		r.fill(jms.Queue("last"), texts)
	}
	for _, r := range rigs {
		r.awaitDepth("next", 0)
		r.awaitDepth("last", 0)
	}
	for _, r := range rigs {
		equal(t, "from the last", r.drain("from the last"), texts)
		equal(t, "from the next", r.drain("from the next"), texts)
	}
}

func TestALinkCarriesBothWaysWhicheverSideDials(t *testing.T) {
	t.Parallel()
	osaka := listening(t, adapter.Config{Queues: []adapter.QueueConfig{transferQueue("to.tokyo", "tokyo", "replies")}})
	osaka.send(jms.Queue("to.tokyo"), "reply")
	tokyo := dialling(t, "tokyo", adapter.PeerConfig{Name: "osaka", Address: osaka.linkAddress}, adapter.TLSConfig{})
	tokyo.send(toOsaka, "order")
	equal(t, "at osaka", delivered(tokyo, osaka), []string{"order"})
	osaka.awaitDepth("to.tokyo", 0)
	equal(t, "at tokyo", tokyo.drain("replies"), []string{"reply"})
}

func TestASilentLinkIsReplaced(t *testing.T) {
	tokyo, osaka := twoSites(t, inProcess, adapter.Config{})
	tokyo.send(toOsaka, "a")
	equal(t, "before", delivered(tokyo, osaka), []string{"a"})
	for _, r := range []*rig{tokyo, osaka} {
		r.linkProxy.LoseAnswers()
		r.linkProxy.LoseRequests()
	}
	tokyo.send(toOsaka, "b")
	equal(t, "after", delivered(tokyo, osaka), []string{"b"})
}

func TestAMessageThatTakesLongerThanTheLeaseCrossesASlowLink(t *testing.T) {
	tokyo, osaka := twoSites(t, inProcess, adapter.Config{})
	tokyo.linkProxy.Throttle(200 << 10)
	osaka.linkProxy.Throttle(200 << 10)
	tokyo.send(toOsaka, strings.Repeat("x", 2<<20), "behind it")
	equal(t, "what arrived", len(delivered(tokyo, osaka)), 2)
}

func TestOnlyAListedPeerWithItsOwnSecretLinks(t *testing.T) {
	t.Parallel()
	osaka := listening(t, adapter.Config{Link: adapter.LinkConfig{Peers: []adapter.PeerConfig{
		{Name: "tokyo"}, {Name: "kobe", Secret: "kobe's own", Queues: []string{"orders", "orders.>"}},
	}}})
	for _, c := range []struct{ name, peer, secret, problem string }{
		{"kobe", "osaka", "", "refused"},
		{"tokyo", "osaka", "kobe's own", "refused"},
		{"stranger", "osaka", "", "refused"},
		{"tokyo", "kyoto", "", `is named "osaka"`},
	} {
		r := dialling(t, c.name, adapter.PeerConfig{Name: c.peer, Address: osaka.linkAddress, Secret: c.secret}, adapter.TLSConfig{})
		r.send(toOsaka, "intruder")
		r.awaitProblem(c.peer, c.problem)
		r.stop()
	}
	osaka.awaitProblem("kobe", "another secret")

	kobe := dialling(t, "kobe", adapter.PeerConfig{Name: "osaka", Address: osaka.linkAddress, Secret: "kobe's own"}, adapter.TLSConfig{})
	kobe.send(jms.Queue("to.payroll"), "raise")
	kobe.send(toOsaka, "order")
	equal(t, "what arrived", delivered(kobe, osaka), []string{"order"})
	if entry := kobe.awaitDead(1)[0]; entry.Cause != dmq.TransferFailed || !strings.Contains(entry.Detail, "may write to") {
		t.Errorf("it died as %+v", entry)
	}
	equal(t, "payroll", osaka.drain("payroll"), nil)
	if log := osaka.log.String() + kobe.log.String(); strings.Contains(log, linkSecret) || strings.Contains(log, "kobe's own") {
		t.Error("a secret is in the log")
	}
	if conn, err := nats.Connect("nats://"+osaka.linkAddress, nats.UserInfo("tokyo", linkSecret)); err == nil {
		conn.Close()
		t.Error("a plain client connected to the links' port")
	}
}

// selfSigned writes a certificate for 127.0.0.1 that is its own authority.
func selfSigned(t *testing.T) adapter.TLSConfig {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	save := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		text := strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})), "\n", "\r\n")
		ok(t, os.WriteFile(path, []byte("\ufeff"+text), 0o600))
		return path
	}
	cert := save("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key))(t))
	return adapter.TLSConfig{Cert: cert, Key: save("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))(t)), CA: cert}
}

func TestTLSSecuresLinksAndClients(t *testing.T) {
	t.Parallel()
	certificates := selfSigned(t)
	certificates.OneWay = []string{"clients", "links"}
	osaka, plain := listening(t, adapter.Config{TLS: certificates}), listening(t, adapter.Config{})
	for _, c := range []struct {
		to      *rig
		trusted adapter.TLSConfig
		problem string
	}{
		{osaka, adapter.TLSConfig{}, "certificate"},
		{osaka, adapter.TLSConfig{CA: selfSigned(t).CA}, "certificate"},
		{plain, adapter.TLSConfig{CA: certificates.CA}, "TLS"},
	} {
		r := dialling(t, "tokyo", adapter.PeerConfig{Name: "osaka", Address: c.to.linkAddress}, c.trusted)
		r.send(toOsaka, "exposed")
		r.awaitProblem("osaka", c.problem)
		r.stop()
	}
	equal(t, "without TLS", plain.drain(orders), nil)

	factory := &jms.ConnectionFactory{URL: osaka.url}
	fails(t, errorOf(factory.CreateSession(osaka.ctx, jms.AutoAcknowledge)), jms.ErrUnavailable, "certificate")
	factory.TLS = &tls.Config{RootCAs: must(pemfile.Authorities(certificates.CA))(t)}
	osaka.own = osaka.sessionOf(factory, jms.AutoAcknowledge)
	tokyo := dialling(t, "tokyo", adapter.PeerConfig{Name: "osaka", Address: osaka.linkAddress}, adapter.TLSConfig{CA: certificates.CA})
	tokyo.send(toOsaka, "private")
	tokyo.awaitDepth(toOsaka, 0)
	consumer := must(osaka.own.CreateConsumer(osaka.ctx, orders))(t)
	equal(t, "what arrived", osaka.rest(consumer), []string{"private"})
}
