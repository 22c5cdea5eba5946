// Package pemfile reads certificates and keys, also as Windows editors save them.
package pemfile

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/postbag/postbag/internal/textfile"
)

// KeyPair reads a certificate chain and its private key.
func KeyPair(certPath, keyPath string) (tls.Certificate, error) {
	cert, certErr := textfile.Read(certPath)
	key, keyErr := textfile.Read(keyPath)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

// Authorities reads the certificates that others must be signed by.
func Authorities(path string) (*x509.CertPool, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", path)
	}
	return pool, nil
}
