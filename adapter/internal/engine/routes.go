package engine

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postbag/postbag/internal/fault"
)

// routes is a replica's side of its connections to the others. All use TLS, and a
// node says nothing on one that it dials until the other end has proved ha.secret.
type routes struct {
	*Replica
	keys *routeKeys
	own  tls.Certificate
	// nameTaken says that a node which started earlier has this one's name.
	nameTaken atomic.Bool
}

func newRoutes(r *Replica) (*routes, error) {
	keys, err := deriveRouteKeys(r.Secret)
	if err != nil {
		return nil, fmt.Errorf("derive keys from ha.secret: %w", err)
	}
	own, err := keys.issue(r.Node)
	if err == nil {
		_, err = endorse(own, r.TLS())
	}
	if err != nil {
		return nil, fmt.Errorf("make the routes' certificate: %w", err)
	}
	return &routes{Replica: r, keys: keys, own: own}, nil
}

// tlsConfig serves both ends of a route. Each handshake uses the tls.cert and tls.ca of its time.
func (r *routes) tlsConfig() *tls.Config { return r.tlsConfigFor(r.own) }

func (r *routes) tlsConfigFor(issued tls.Certificate) *tls.Config {
	authority := x509.NewCertPool()
	authority.AddCert(r.keys.authority)
	dialling := &tls.Config{
		ServerName: routeHost, RootCAs: authority, MinVersion: tls.VersionTLS13, VerifyConnection: r.verifyListener,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return endorse(issued, r.TLS()) },
	}
	listening := &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return endorse(issued, r.TLS()) },
		ClientAuth:     tls.RequireAndVerifyClientCert, ClientCAs: authority, MinVersion: tls.VersionTLS13,
		VerifyConnection: r.verifyDialler, SessionTicketsDisabled: true,
	}
	dialling.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		// A monitor of certificates sees tls.cert here as on every other port. Without the password it gets no further.
		if configured := r.TLS(); hello.ServerName != routeHost && configured != nil {
			return configured, nil
		}
		return listening, nil
	}
	return dialling
}

func (r *routes) verifyListener(state tls.ConnectionState) error {
	if own := r.TLS(); own != nil {
		configured, err := verifyConfigured(state.PeerCertificates, own.RootCAs, x509.ExtKeyUsageServerAuth)
		if err != nil {
			return err
		}
		namesNode := slices.ContainsFunc(r.Nodes, func(address string) bool {
			host, _, _ := net.SplitHostPort(address) // it was checked
			return configured.VerifyHostname(host) == nil
		})
		if !namesNode {
			return errors.New("its tls.cert is not accepted: it names no host of ha.nodes")
		}
	}
	r.noteName(state.PeerCertificates[0])
	return nil
}

func (r *routes) verifyDialler(state tls.ConnectionState) error {
	if own := r.TLS(); own != nil && own.ClientAuth == tls.RequireAndVerifyClientCert {
		if _, err := verifyConfigured(state.PeerCertificates, own.ClientCAs, x509.ExtKeyUsageClientAuth); err != nil {
			return err
		}
	}
	r.noteName(state.PeerCertificates[0])
	return nil
}

// verifyConfigured returns the other node's tls.cert, from a chain as endorse makes it.
func verifyConfigured(chain []*x509.Certificate, roots *x509.CertPool, usage x509.ExtKeyUsage) (*x509.Certificate, error) {
	if len(chain) < 3 {
		return nil, errors.New("it has no tls.cert, and this node asks for one")
	}
	first, second, configured := chain[0], chain[1], chain[2]
	err := configured.CheckSignature(second.SignatureAlgorithm, second.RawTBSCertificate, second.Signature)
	if err != nil || !bytes.Equal(first.RawSubjectPublicKeyInfo, second.RawSubjectPublicKeyInfo) {
		return nil, errors.New("its tls.cert is not accepted: it does not prove that it has the key")
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, intermediate := range chain[3:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := configured.Verify(options); err != nil {
		return nil, fmt.Errorf("its tls.cert is not accepted: %w", err)
	}
	return configured, nil
}

// noteName finds two nodes of one name that checkName let start, because they could not yet
// reach each other. Both compare the same two numbers, so one of them leaves.
func (r *routes) noteName(theirs *x509.Certificate) {
	if nodeIn(theirs) == r.Node && !theirs.Equal(r.own.Leaf) && theirs.SerialNumber.Cmp(r.own.Leaf.SerialNumber) <= 0 {
		r.nameTaken.Store(true)
	}
}

// checkName asks the nodes that are up for their names, before this one listens. Raft knows
// a node by its name, so two of one name could vote twice, or each hold half of its writes.
func (r *routes) checkName() error {
	const answerTime = time.Second
	ctx, cancel := context.WithTimeout(context.Background(), answerTime)
	defer cancel()
	nameless, err := r.keys.issue("")
	if err != nil {
		return err
	}
	dialer := tls.Dialer{Config: r.tlsConfigFor(nameless)}
	var questions errgroup.Group
	for _, address := range r.Nodes {
		questions.Go(func() error {
			conn, err := dialer.DialContext(ctx, "tcp", address)
			if err != nil {
				return nil // it is down, or the engine will log what is wrong
			}
			defer conn.Close()
			if nodeIn(conn.(*tls.Conn).ConnectionState().PeerCertificates[0]) != r.Node {
				return nil
			}
			return fault.New(fault.InvalidArgument, "ha.node: the node whose ha.listen is %s is named %q already: give each node its own ha.node", address, r.Node)
		})
	}
	return questions.Wait()
}
