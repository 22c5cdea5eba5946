package engine

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"time"

	"golang.org/x/crypto/argon2"
)

// routeHost is the name in every node's route certificate, whatever the node's address.
const routeHost = "route.postbag.invalid"

// routeKeys is what every node derives from ha.secret.
type routeKeys struct {
	authority    *x509.Certificate
	authorityKey ed25519.PrivateKey
	password     string
}

// deriveRouteKeys is slow on purpose: whoever reaches a node is shown a signature, and
// can test guesses of the secret against it. The nodes share nothing else to use as a salt.
func deriveRouteKeys(secret string) (*routeKeys, error) {
	const passes, memoryKiB, threads = 3, 32 << 10, 1
	derived := argon2.IDKey([]byte(secret), []byte("postbag route keys 1"), passes, memoryKiB, threads, 2*ed25519.SeedSize)
	k := &routeKeys{authorityKey: ed25519.NewKeyFromSeed(derived[:ed25519.SeedSize]), password: hex.EncodeToString(derived[ed25519.SeedSize:])}
	template := lastingCertificate(pkix.Name{CommonName: "postbag ha.secret"})
	template.IsCA = true
	template.BasicConstraintsValid = true
	template.KeyUsage = x509.KeyUsageCertSign
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, k.authorityKey.Public(), k.authorityKey)
	if err != nil {
		return nil, err
	}
	k.authority, err = x509.ParseCertificate(encoded)
	return k, err
}

// lastingCertificate is valid whatever a node's clock says.
func lastingCertificate(subject pkix.Name) *x509.Certificate {
	return &x509.Certificate{
		Subject: subject, SerialNumber: big.NewInt(1),
		NotBefore: time.Date(1950, time.January, 1, 0, 0, 0, 0, time.UTC), NotAfter: time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC),
	}
}

// issue returns a certificate for a new key. It names the node, and its serial number is the time.
func (k *routeKeys) issue(node string) (tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := lastingCertificate(pkix.Name{CommonName: routeHost})
	if node != "" {
		template.Subject.OrganizationalUnit = []string{node}
	}
	template.DNSNames = []string{routeHost}
	template.SerialNumber = big.NewInt(max(time.Now().UnixNano(), 1))
	encoded, err := x509.CreateCertificate(rand.Reader, template, k.authority, public, k.authorityKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	issued := tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: private}
	issued.Leaf, err = x509.ParseCertificate(encoded)
	return issued, err
}

// endorse adds to an issued certificate, if there is a tls.cert. The chain goes on with a second certificate for
// the same key, signed with tls.key, and then tls.cert's own chain. So one handshake proves both secret and
// certificate, and neither proof is of use to whoever has only the other.
func endorse(issued tls.Certificate, configured *tls.Config) (*tls.Certificate, error) {
	if configured == nil {
		return &issued, nil
	}
	own := configured.Certificates[0]
	signer, err := x509.ParseCertificate(own.Certificate[0])
	if err != nil {
		return nil, fmt.Errorf("tls.cert: %w", err)
	}
	second, err := x509.CreateCertificate(rand.Reader, lastingCertificate(pkix.Name{CommonName: "postbag route key"}), signer, issued.Leaf.PublicKey, own.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("sign with tls.key: %w", err)
	}
	issued.Certificate = slices.Concat(issued.Certificate, [][]byte{second}, own.Certificate)
	return &issued, nil
}

// nodeIn returns the name in a route certificate, or "".
func nodeIn(certificate *x509.Certificate) string {
	if names := certificate.Subject.OrganizationalUnit; len(names) == 1 {
		return names[0]
	}
	return ""
}
