// Package peers knows which other brokers exist and the link to each, and has the
// loop that numbers and resends messages on a link. Packages channel and bridge stand
// on it. Like package core it runs inside steps, and does no I/O.
package peers

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/wire"
)

// The names of stored values.
const (
	stopsPrefix = "peer:"
	nameValue   = "name"
)

// ErrReceiveStopped tells a peer why its messages must wait.
var ErrReceiveStopped = errors.New("an operator has stopped receiving from this peer")

// Registry is the peers that this broker knows of.
type Registry struct {
	// Options.Self is final once the store's values are loaded.
	Options   Options
	byName    map[string]*Peer
	observers []Observer
	// storedName is the name that the store has for this broker, or "".
	storedName string
}

// Observer is told what happens to a peer.
type Observer interface {
	// LinkUp may follow another LinkUp, when a newer link replaces the last.
	LinkUp(*core.Step, *Peer)
	LinkDown(*core.Step, *Peer)
	StopsChanged(*core.Step, *Peer)
}

// Peer is another broker.
type Peer struct {
	Name  string
	Stops Stops
	// Link is nil while it is down, and Problem then says why.
	Link    *Link
	Problem string
	// channels counts the transfers to and from it.
	channels int
}

// Stops is what the store keeps about a peer, as JSON.
type Stops struct {
	Send    bool `json:"send_stopped,omitempty"`
	Receive bool `json:"receive_stopped,omitempty"`
}

// NewRegistry knows the listed peers, and those that the recovery loads.
func NewRegistry(o Options, r *core.Recovery) *Registry {
	registry := &Registry{Options: o, byName: map[string]*Peer{}}
	for name := range o.Listed {
		registry.ensure(name)
	}
	r.OnValue(stopsPrefix, registry.loadStops)
	r.OnValue(nameValue, registry.loadName)
	return registry
}

// Start is part of the first step.
func (r *Registry) Start(s *core.Step) {
	if !r.Options.KeepName {
		r.storeName(s, "")
	}
}

// Observe adds an observer. They are told in the order that they were added.
func (r *Registry) Observe(o Observer) { r.observers = append(r.observers, o) }

// Named returns a peer, or nil.
func (r *Registry) Named(name string) *Peer { return r.byName[name] }

// All returns the peers in order of name.
func (r *Registry) All() []*Peer { return ordered.Values(r.byName) }

func (r *Registry) ensure(name string) *Peer {
	if r.byName[name] == nil {
		r.byName[name] = &Peer{Name: name}
	}
	return r.byName[name]
}

// AddChannel returns a peer, which is then remembered until RemoveChannel.
func (r *Registry) AddChannel(name string) *Peer {
	p := r.ensure(name)
	p.channels++
	return p
}

// RemoveChannel undoes AddChannel.
func (r *Registry) RemoveChannel(p *Peer) {
	p.channels--
	r.forgetIfUnused(p)
}

func (r *Registry) forgetIfUnused(p *Peer) {
	if !r.Options.IsListed(p.Name) && p.Link == nil && p.Stops == (Stops{}) && p.channels == 0 {
		delete(r.byName, p.Name)
	}
}

// SetStops stops or starts either direction.
func (r *Registry) SetStops(s *core.Step, p *Peer, stops Stops) {
	p.Stops = stops
	op := &store.SetValue{Name: stopsPrefix + p.Name}
	if stops != (Stops{}) {
		op.Value = wire.Result(stops)
	}
	s.Store(op)
	for _, o := range r.observers {
		o.StopsChanged(s, p)
	}
	r.forgetIfUnused(p)
}

func (r *Registry) loadStops(_ *core.Step, peer string, value []byte) error {
	if err := json.Unmarshal(value, &r.ensure(peer).Stops); err != nil {
		return fmt.Errorf("the stops of peer %q: %w", peer, err)
	}
	return nil
}

func (r *Registry) storeName(s *core.Step, name string) {
	if r.storedName != name {
		r.storedName = name
		s.Store(&store.SetValue{Name: nameValue, Value: []byte(name)})
	}
}

func (r *Registry) loadName(s *core.Step, rest string, value []byte) error {
	if rest != "" {
		return core.UnknownValueError(nameValue + rest)
	}
	r.storedName = string(value)
	if r.Options.KeepName && r.storedName != r.Options.Self {
		s.Log(slog.LevelWarn, "this broker's peers know it by another name, which it keeps; to rename it, start it once without links",
			"name", r.storedName, "configured", r.Options.Self)
		r.Options.Self = r.storedName
	}
	return nil
}
