package engine

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"strings"
	"testing"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// configured returns the TLS settings of a node whose certificate is its own authority.
func configured(t *testing.T, host string) *tls.Config {
	key := ed25519.NewKeyFromSeed([]byte(rand.Text() + "padding")[:ed25519.SeedSize])
	template := lastingCertificate(pkix.Name{CommonName: host})
	template.DNSNames = []string{host}
	encoded := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)
	trusted := x509.NewCertPool()
	trusted.AddCert(must(x509.ParseCertificate(encoded))(t))
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{encoded}, PrivateKey: key}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}
}

// handshake returns what the two ends of a route say of each other.
func handshake(t *testing.T, dialler, listener *routes) error {
	socket := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer socket.Close()
	near, far := must(net.Dial("tcp", socket.Addr().String()))(t), must(socket.Accept())(t)
	defer near.Close()
	defer far.Close()
	listened := make(chan error, 1)
	go func() { listened <- tls.Server(far, listener.tlsConfig()).Handshake() }()
	return errors.Join(tls.Client(near, dialler.tlsConfig()).Handshake(), <-listened)
}

func TestS5_EachEndOfARouteChecksTheOther(t *testing.T) {
	keys, otherKeys := must(deriveRouteKeys("secret"))(t), must(deriveRouteKeys("another"))(t)
	node := func(keys *routeKeys, config *tls.Config) *routes {
		r := &Replica{Node: rand.Text(), Nodes: []string{"n1:6222"}, TLS: func() *tls.Config { return config }}
		return &routes{Replica: r, keys: keys, own: must(keys.issue(r.Node))(t)}
	}
	mutual, elsewhere := configured(t, "n1"), configured(t, "elsewhere")
	oneWay := mutual.Clone()
	oneWay.ClientAuth = tls.NoClientCert
	// These accept the listener, so that it is the listener that must refuse.
	withoutSecret, copier := node(keys, mutual), node(keys, nil)
	withoutSecret.own = node(otherKeys, mutual).own
	copier.own.Certificate = append(copier.own.Certificate, must(endorse(node(keys, mutual).own, mutual))(t).Certificate[1:]...)

	for name, c := range map[string]struct {
		dialler, listener *routes
		refusal           string
	}{
		"the secret":                         {node(keys, nil), node(keys, nil), ""},
		"the secret and certificates":        {node(keys, mutual), node(keys, mutual), ""},
		"no certificate, where none is due":  {node(keys, nil), node(keys, oneWay), ""},
		"a listener without the secret":      {node(keys, mutual), node(otherKeys, mutual), "unknown authority"},
		"a dialler without the secret":       {withoutSecret, node(keys, oneWay), "unknown authority"},
		"a listener without a certificate":   {node(keys, oneWay), node(keys, nil), "has no tls.cert"},
		"a dialler without a certificate":    {node(keys, nil), node(keys, mutual), "has no tls.cert"},
		"a certificate copied from another":  {copier, node(keys, mutual), "does not prove"},
		"a certificate of another authority": {node(keys, mutual), node(keys, configured(t, "n1")), "is not accepted"},
		"a certificate for another host":     {node(keys, elsewhere), node(keys, elsewhere), "names no host"},
	} {
		err := handshake(t, c.dialler, c.listener)
		if (err == nil) != (c.refusal == "") || (err != nil && !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%s: got %v, want the refusal %q", name, err, c.refusal)
		}
	}
}
