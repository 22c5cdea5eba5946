package node

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/pemfile"
)

// The listeners, as TLSFiles.OneWay names them.
const (
	ForClients  = "clients"
	ForHTTP     = "http"
	ForOpenWire = "openwire"
	ForLinks    = "links"
	ForRoutes   = "routes"
)

// TLSFiles names PEM files, and the listeners that require no certificate. The adapter's TLSConfig describes the fields.
type TLSFiles struct {
	Cert, Key string
	CA        string
	OneWay    []string
}

// Certificates is TLSFiles with the files read. The zero value encrypts nothing.
type Certificates struct {
	own         []tls.Certificate
	authorities *x509.CertPool
	oneWay      []string
}

// LoadCertificates reads the files.
func LoadCertificates(c TLSFiles) (loaded Certificates, err error) {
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
func (c Certificates) listening(listener string) *tls.Config {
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
func (c Certificates) dialling() *tls.Config {
	if c.own == nil && c.authorities == nil {
		return nil
	}
	return &tls.Config{Certificates: c.own, RootCAs: c.authorities, MinVersion: tls.VersionTLS12}
}

// covers reports whether this broker's certificate is for a host.
func (c Certificates) covers(host string) bool {
	return c.own != nil && c.own[0].Leaf != nil && c.own[0].Leaf.VerifyHostname(host) == nil
}
