package node

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/pemfile"
)

// The listeners, as TLSFiles.OneWay names them.
const (
	ForClients        = "clients"
	ForHTTP           = "http"
	ForOpenWire       = "openwire"
	ForStomp          = "stomp"
	ForStompWebSocket = "stomp_websocket"
	ForLinks          = "links"
	ForRoutes         = "routes"
)

// TLSFiles names PEM files, and the listeners that require no certificate. The adapter's TLSConfig describes the fields.
type TLSFiles struct {
	Cert, Key string
	CA        string
	OneWay    []string
}

// loadedCertificates is TLSFiles with the files read. It never changes.
type loadedCertificates struct {
	files TLSFiles
	// content was taken before the files were loaded, so that a write in between counts as a change.
	content fileContent
	// oneWay serves to dial too. It is nil for no encryption, and mutual is nil if no listener has any.
	oneWay, mutual *tls.Config
}

func loadCertificates(files TLSFiles) (*loadedCertificates, error) {
	loaded := &loadedCertificates{files: files, content: files.content()}
	if files.Cert == "" && files.CA == "" {
		return loaded, nil
	}
	var own []tls.Certificate
	if files.Cert != "" {
		pair, err := pemfile.KeyPair(files.Cert, files.Key)
		if err != nil {
			return nil, fault.New(fault.InvalidArgument, "tls.cert and tls.key: %w", err)
		}
		own = []tls.Certificate{pair}
	}
	var authorities *x509.CertPool
	if files.CA != "" {
		var err error
		authorities, err = pemfile.Authorities(files.CA)
		if err != nil {
			return nil, fault.New(fault.InvalidArgument, "tls.ca: %w", err)
		}
	}
	loaded.oneWay = &tls.Config{Certificates: own, RootCAs: authorities, MinVersion: tls.VersionTLS12}
	if own != nil {
		loaded.mutual = loaded.oneWay.Clone()
	}
	if own != nil && authorities != nil {
		loaded.mutual.ClientAuth = tls.RequireAndVerifyClientCert
		loaded.mutual.ClientCAs = authorities
	}
	return loaded, nil
}

// certificates gives each handshake what was loaded last. Whether there is a certificate, or an authority, never changes.
type certificates struct {
	current atomic.Pointer[loadedCertificates]
}

// forListener is nil for no encryption. It also serves to dial, as a route's does. The result stays the same until the files are loaded again.
func (c *certificates) forListener(listener string) *tls.Config {
	loaded := c.current.Load()
	isOneWay := slices.ContainsFunc(loaded.files.OneWay, func(name string) bool { return strings.EqualFold(name, listener) })
	if isOneWay && loaded.mutual != nil {
		return loaded.oneWay
	}
	return loaded.mutual
}

// listening is forListener for a listener that keeps one tls.Config for good.
func (c *certificates) listening(listener string) *tls.Config {
	config := c.forListener(listener).Clone()
	if config != nil {
		config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return c.forListener(listener), nil }
	}
	return config
}

// dialling is nil for no encryption. The result stays the same until the files are loaded again.
func (c *certificates) dialling() *tls.Config { return c.current.Load().oneWay }

// own returns this broker's certificate, or nil.
func (l *loadedCertificates) own() *x509.Certificate {
	if l.mutual == nil {
		return nil
	}
	return l.mutual.Certificates[0].Leaf
}

// covers reports whether this broker's certificate is for a host.
func (c *certificates) covers(host string) bool {
	own := c.current.Load().own()
	return own != nil && own.VerifyHostname(host) == nil
}
