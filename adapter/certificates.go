package adapter

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/pemfile"
)

// The listeners, as TLSConfig.OneWay names them.
const (
	forClients  = "clients"
	forHTTP     = "http"
	forOpenWire = "openwire"
	forLinks    = "links"
	forRoutes   = "routes"
)

var listeners = []string{forClients, forHTTP, forOpenWire, forLinks, forRoutes}

func checkListener(name string) error { return checkChoice(strings.ToLower(name), listeners...) }

// certificates is a TLSConfig with its files read.
type certificates struct {
	own         []tls.Certificate
	authorities *x509.CertPool
	oneWay      []string
}

func loadCertificates(c TLSConfig) (loaded certificates, err error) {
	for _, name := range c.OneWay {
		loaded.oneWay = append(loaded.oneWay, strings.ToLower(name))
	}
	if c.Cert != "" {
		pair, err := pemfile.KeyPair(c.Cert, c.Key)
		if err != nil {
			return loaded, fault.New(fault.InvalidArgument, "tls.cert and tls.key: %w", err)
		}
		loaded.own = []tls.Certificate{pair}
	}
	if c.CA != "" {
		loaded.authorities, err = pemfile.Authorities(c.CA)
		if err != nil {
			return loaded, fault.New(fault.InvalidArgument, "tls.ca: %w", err)
		}
	}
	return loaded, nil
}

// listening is nil for no encryption. It also serves to dial, as a route's does.
func (c certificates) listening(listener string) *tls.Config {
	if c.own == nil {
		return nil
	}
	config := c.dialling()
	if c.authorities != nil && !slices.Contains(c.oneWay, listener) {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		config.ClientCAs = c.authorities
	}
	return config
}

// dialling is nil for no encryption.
func (c certificates) dialling() *tls.Config {
	if c.own == nil && c.authorities == nil {
		return nil
	}
	return &tls.Config{Certificates: c.own, RootCAs: c.authorities, MinVersion: tls.VersionTLS12}
}

// covers reports whether this broker's certificate is for a host.
func (c certificates) covers(host string) bool {
	return c.own != nil && c.own[0].Leaf != nil && c.own[0].Leaf.VerifyHostname(host) == nil
}
