package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/postbag/postbag/adapter/internal/link"
	"github.com/postbag/postbag/internal/composite"
	"github.com/postbag/postbag/internal/wire"
)

// Options describe a connector.
type Options struct {
	Specs []Spec
	// Own is the address that this broker's peers dial, or "".
	Own string
	// Allows is the connection filter, or nil.
	Allows func(netip.Addr) bool
	// Connect is link.Hub's, which has the broker's TLS settings. Encrypted says that there are any.
	Connect   func(address string, timeout time.Duration, answered func()) error
	Encrypted bool
	Logger    *slog.Logger
}

// What has become of an event. A name can come to lead elsewhere, so all but a
// malformed one are tried again.
const (
	connecting = "connecting"
	connected  = "connected"
	retrying   = "retrying"
	malformed  = "malformed"
	self       = "self"
	filtered   = "filtered"
)

// Connector turns its agents' events into links.
type Connector struct {
	Options
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu     sync.Mutex
	events map[string]*eventStatus
}

type eventStatus struct {
	wire.DiscoveryInfo
	// busy says that it is being acted on, so that a repeat is ignored.
	busy bool
}

// Start runs the agents. It does not wait for any peer.
func Start(o Options) (*Connector, error) {
	c := &Connector{Options: o, events: map[string]*eventStatus{}}
	c.ctx, c.stop = context.WithCancel(context.Background())
	for _, s := range o.Specs {
		var a agent = newListAgent(s)
		if s.IsMulticast() {
			var err error
			a, err = newMulticastAgent(s, o.Own, o.Logger)
			if err != nil {
				c.Stop()
				return nil, fmt.Errorf("network.discovery: multicast: %w", err)
			}
		}
		if len(s.ignored) > 0 {
			o.Logger.Warn("options of network.discovery have no effect", "options", s.ignored)
		}
		c.workers.Go(func() { a.run(c.ctx, func(e event) { c.found(a, s, e) }) })
	}
	return c, nil
}

// Stop has events ignored from now on.
func (c *Connector) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stop()
}

// Wait follows Stop and the end of the links.
func (c *Connector) Wait() { c.workers.Wait() }

// Describe returns what has become of each event, in order of address.
func (c *Connector) Describe() (events []wire.DiscoveryInfo) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(c.events)) {
		events = append(events, c.events[key].DiscoveryInfo)
	}
	return events
}

func (c *Connector) found(a agent, s Spec, e event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	info := c.events[e.String()]
	first := info == nil
	if c.ctx.Err() != nil || (!first && info.busy) || (first && !c.makeRoom()) {
		return
	}
	if first {
		info = &eventStatus{DiscoveryInfo: wire.DiscoveryInfo{Address: e.String(), State: connecting}}
		c.events[info.Address] = info
	}
	info.busy = true
	c.workers.Go(func() {
		state, wasUp, err := c.connect(c.targets(s, e, first), info)
		c.setState(info, state, err)
		if state != malformed && c.ctx.Err() == nil {
			a.failed(e, wasUp)
		}
	})
}

// makeRoom forgets an event that has no link, if there are too many.
func (c *Connector) makeRoom() bool {
	for key, info := range c.events {
		if len(c.events) >= len(c.Specs)*maxAddresses && (!info.busy || info.State == malformed) {
			delete(c.events, key)
		}
	}
	return len(c.events) < len(c.Specs)*maxAddresses
}

type target struct {
	address string
	timeout time.Duration
}

// targets leaves out the addresses that are malformed, and options that cannot be applied.
func (c *Connector) targets(s Spec, e event, warn bool) (targets []target) {
	for _, member := range e {
		address, query, err := splitMember(member, c.Encrypted)
		if err != nil {
			if warn {
				c.Logger.Warn("a discovered address is malformed, and is skipped", "address", member, "error", err)
			}
			continue
		}
		t := target{address: address}
		options, err := composite.ParseOptions(query)
		if err == nil {
			t.timeout, err = readConnectionOptions(options)
		}
		t.timeout = cmp.Or(t.timeout, s.timeout)
		if cmp.Or(err, s.badOptions) != nil && warn {
			c.Logger.Warn("a connection's options cannot be applied; connecting without them", "address", address, "error", cmp.Or(err, s.badOptions))
		}
		targets = append(targets, t)
	}
	return targets
}

// connect returns once there has been a link and it has ended, or there can be none.
func (c *Connector) connect(targets []target, info *eventStatus) (state string, wasUp bool, err error) {
	state = malformed
	for _, t := range targets {
		if t.address == c.Own {
			return self, false, nil
		}
		allowed, failure := c.isAllowed(t.address)
		if allowed {
			failure = c.Connect(t.address, t.timeout, func() { c.setState(info, connected, nil) })
		}
		switch {
		case errors.Is(failure, link.ErrSelf):
			return self, false, nil
		case failure != nil:
			state = retrying
			err = errors.Join(err, failure)
		case allowed:
			return retrying, true, nil
		case state != retrying:
			state = filtered
		}
	}
	return state, false, err
}

func (c *Connector) isAllowed(address string) (bool, error) {
	if c.Allows == nil {
		return true, nil
	}
	host, _, _ := net.SplitHostPort(address) // it is well formed
	addresses, err := net.DefaultResolver.LookupNetIP(c.ctx, "ip", host)
	return err == nil && !slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !c.Allows(a) }), err
}

// setState logs only the first of consecutive failures, since a standby's address always fails.
func (c *Connector) setState(info *eventStatus, state string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ctx.Err() != nil:
	case err != nil && info.Problem == "":
		c.Logger.Warn("a discovered broker cannot be reached; still trying", "address", info.Address, "cause", err)
	case state == filtered && info.State != filtered:
		c.Logger.Info("a discovered address is not in network.allow, and is skipped", "address", info.Address)
	}
	info.busy = state == connected || state == malformed
	info.State = state
	info.Problem = ""
	if err != nil {
		info.Problem = fmt.Sprintf("%.512s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
}
