package peers

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/internal/message"
)

// MaxBacklog bounds the bytes of messages that wait on one link.
const MaxBacklog = 8 << 20

// Transport carries packets to a peer. Its methods must neither block nor start a step.
type Transport interface {
	SendBatch(packet []byte)
	SendReport(packet []byte)
	// Backlog returns how many bytes of batches the peer has yet to read.
	Backlog() int
	// EnvelopeVersion returns the latest version of a message's envelope that the peer reads.
	EnvelopeVersion() uint8
}

// Link is the broker's end of a transport.
type Link struct {
	Peer      *Peer
	transport Transport
	// unreleased counts the bytes of the batches that wait for the store. It falls outside any step.
	unreleased atomic.Int64
}

// LinkUp says that a peer has proved who it is.
func (r *Registry) LinkUp(s *core.Step, name string, transport Transport) *Link {
	p := r.ensure(name)
	p.Link = &Link{Peer: p, transport: transport}
	p.Problem = ""
	if r.Options.KeepName {
		r.storeName(s, r.Options.Self)
	}
	for _, o := range r.observers {
		o.LinkUp(s, p)
	}
	return p.Link
}

// LinkDown says that the transport has ended.
func (r *Registry) LinkDown(s *core.Step, l *Link, cause error) {
	if !l.IsCurrent() {
		return
	}
	l.Peer.Link = nil
	l.Peer.Problem = cause.Error()
	for _, o := range r.observers {
		o.LinkDown(s, l.Peer)
	}
	r.forgetIfUnused(l.Peer)
}

// NoteProblem records why there is no link to a peer.
func (r *Registry) NoteProblem(name, problem string) {
	if p := r.byName[name]; p != nil && p.Link == nil {
		p.Problem = problem
	}
}

// IsCurrent is false once it has ended, or a newer link has replaced it. Whatever it then brings is ignored.
func (l *Link) IsCurrent() bool { return l.Peer.Link == l }

// Backlog returns the bytes of the batches that the peer has yet to read.
func (l *Link) Backlog() int { return int(l.unreleased.Load()) + l.transport.Backlog() }

// SendBatch transmits once the store says that it may have been.
func (l *Link) SendBatch(s *core.Step, packet []byte) {
	l.unreleased.Add(int64(len(packet)))
	s.WhenStored(func() {
		l.transport.SendBatch(packet)
		l.unreleased.Add(-int64(len(packet)))
	})
}

// SendReport transmits once the verdicts are stored.
func (l *Link) SendReport(s *core.Step, packet []byte) {
	s.WhenStored(func() { l.transport.SendReport(packet) })
}

// DecodeEnvelope checks a peer's message.
func DecodeEnvelope(data []byte) (*message.Envelope, error) {
	e, err := message.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("the message is malformed: %w", err)
	}
	for _, id := range []string{e.OriginalID, e.FirstID} { // the sender may have re-registered it
		if id != "" {
			err = cmp.Or(err, message.CheckID(id))
		}
	}
	if e.Schedule != nil {
		return nil, errors.New("the message is a schedule, which stays at its broker")
	}
	plain := *e
	plain.OriginalID, plain.FirstID = "", ""
	if err := cmp.Or(err, plain.Check()); err != nil {
		return nil, fmt.Errorf("the message is not valid: %w", err)
	}
	return e, nil
}
