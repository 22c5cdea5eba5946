package integration

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/pemfile"
	"github.com/postbag/postbag/jms"
)

// clientTLS trusts a broker's certificate, and with own shows the same one.
func clientTLS(t *testing.T, files adapter.TLSConfig, own bool) *tls.Config {
	config := &tls.Config{RootCAs: must(pemfile.Authorities(files.CA))(t)}
	if own {
		config.Certificates = []tls.Certificate{must(pemfile.KeyPair(files.Cert, files.Key))(t)}
	}
	return config
}

func TestWithAnAuthorityEveryListenerRequiresACertificate(t *testing.T) {
	t.Parallel()
	files := selfSigned(t)
	osaka := listening(t, adapter.Config{TLS: files, HTTP: "127.0.0.1:0"})
	foreign := clientTLS(t, selfSigned(t), true)
	foreign.RootCAs = clientTLS(t, files, false).RootCAs
	for name, config := range map[string]*tls.Config{"none": clientTLS(t, files, false), "a stranger's": foreign, "its own": clientTLS(t, files, true)} {
		session, err := (&jms.ConnectionFactory{URL: osaka.url, TLS: config}).CreateSession(osaka.ctx, jms.AutoAcknowledge)
		equal(t, "a client with "+name+" is admitted", err == nil, name == "its own")
		if err == nil {
			osaka.own = session
		}
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}).Get(osaka.webURL() + "/dmq")
		equal(t, "a browser with "+name+" is admitted", err == nil, name == "its own")
		if err == nil {
			equal(t, "the status", response.StatusCode, http.StatusOK)
			response.Body.Close()
		}
	}

	peer := adapter.PeerConfig{Name: "osaka", Address: osaka.linkAddress}
	stranger := dialling(t, "tokyo", peer, adapter.TLSConfig{CA: files.CA})
	stranger.send(toOsaka, "without a certificate")
	stranger.awaitProblem("osaka", "certificate")
	stranger.stop()
	files.OneWay = []string{"clients"}
	tokyo := dialling(t, "tokyo", peer, files)
	tokyo.own = tokyo.sessionOf(&jms.ConnectionFactory{URL: tokyo.url, TLS: clientTLS(t, files, false)}, jms.AutoAcknowledge)
	tokyo.send(toOsaka, "with one")
	tokyo.awaitDepth(toOsaka, 0)
	equal(t, "what arrived", osaka.rest(must(osaka.own.CreateConsumer(osaka.ctx, orders))(t)), []string{"with one"})
}

// With TLS 1.3, a client hears of the refusal only after its own side of the handshake.
func TestAClientWithoutACertificateFailsAtOnce(t *testing.T) {
	t.Parallel()
	files := selfSigned(t)
	r := listening(t, adapter.Config{TLS: files})
	factory := &jms.ConnectionFactory{URL: r.url, TLS: clientTLS(t, files, false)}
	err := errorOf(factory.CreateSession(r.ctx, jms.AutoAcknowledge))
	fails(t, err, jms.ErrUnavailable, "certificate")
	if errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("it tried until its deadline: %v", err)
	}
}

// Nothing is opened off loopback: the data directory's lock is taken, so a start that passes the check ends there.
func TestAnAuthorityWithoutACertificateDoesNotPassForMutualTLS(t *testing.T) {
	const exposed = "192.0.2.1:4222"
	authority := adapter.TLSConfig{CA: selfSigned(t).CA}
	r := parallelRig(t, inProcess, adapter.Config{TLS: authority})
	for listener, config := range map[string]adapter.Config{"clients": {Listen: exposed}, "HTTP": {HTTP: exposed}, "openwire": {OpenWire: exposed}} {
		config.DataDir, config.TLS, config.AllowAnonymous = r.config.DataDir, authority, true
		fails(t, errorOf(adapter.Start(r.ctx, config)), jms.ErrInvalidArgument, exposed, "tls.cert", "tls.one_way")
		config.TLS.OneWay = []string{listener}
		fails(t, errorOf(adapter.Start(r.ctx, config)), jms.ErrInUse)
	}
	r.awaitLog("tls.ca alone")
}
