package node

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// Settings is the part of a node's configuration that a reload replaces.
type Settings struct {
	Accounts []access.Account
	// Broker lacks the store, the users, the counters and the logger, which the node adds.
	Broker broker.Options
	// HTTPHosts are further names of the console.
	HTTPHosts []string
	TLS       TLSFiles
}

// reloads is what keeps a node's settings and its broker's the same.
type reloads struct {
	settings atomic.Pointer[Settings]
	// lock is held throughout a reload, and guards broker.
	lock *semaphore.Weighted
	// broker is the last that was started, or nil. It may have stopped.
	broker *broker.Broker

	failed atomic.Bool
	// succeededAt is in seconds since 1970. The start counts.
	succeededAt atomic.Int64
}

var errNoSource = fault.New(fault.IllegalState, "the broker is embedded in a program, and has no file to read again: that program must call Broker.Reload")

// Reload applies the settings that load returns, or changes nothing. The context applies until the change begins.
func (n *Node) Reload(ctx context.Context, load func() (Settings, error)) error {
	return n.reloadAndReport(ctx, load, func(error) {})
}

// reloadAndReport calls report before it closes the sockets of revoked users, since the one that asked may be among them.
func (n *Node) reloadAndReport(ctx context.Context, load func() (Settings, error), report func(error)) error {
	r := &n.reloads
	if err := r.lock.Acquire(ctx, 1); err != nil {
		report(err)
		return err
	}
	defer r.lock.Release(1)
	users, err := n.apply(load)
	r.failed.Store(err != nil)
	if err != nil {
		n.config.Logger.Error("the reload was refused, and nothing has changed", "error", err)
		report(err)
		return err
	}
	r.succeededAt.Store(time.Now().Unix())
	report(nil)
	users.EndLogins()
	n.config.Logger.Info("reloaded the configuration")
	return nil
}

// apply does all that can fail before it changes anything.
func (n *Node) apply(load func() (Settings, error)) (*access.Change, error) {
	if n.ctx.Err() != nil {
		return nil, errClosed
	}
	settings, err := load()
	if err != nil {
		return nil, err
	}
	if err := checkTransfers(n.reloads.settings.Load().Broker.Queues, settings.Broker.Queues); err != nil {
		return nil, err
	}
	certificates, err := loadCertificates(settings.TLS)
	if err != nil {
		return nil, err
	}
	users := n.users.Prepare(settings.Accounts)
	if running := n.reloads.broker; running == nil {
		users.Apply()
	} else if err := running.Reload(settings.Broker, users); err != nil {
		return nil, err
	}
	n.certificates.current.Store(certificates)
	n.reloads.settings.Store(&settings)
	return users, nil
}

// checkTransfers lets a standby, which knows only the declared queues, refuse what the master would.
func checkTransfers(before, after []wire.CreateQueue) error {
	earlier := make(map[string]wire.TransferSettings, len(before))
	for _, q := range before {
		earlier[q.Name] = q.Settings.Transfer
	}
	for _, q := range after {
		transfer, wasDeclared := earlier[q.Name]
		if err := transfer.CheckChange(q.Settings.Transfer); wasDeclared && err != nil {
			return fmt.Errorf("queue %q: %w", q.Name, err)
		}
	}
	return nil
}

// followReloads has later reloads reach a broker that was started with the given settings. It catches up with those during its recovery.
func (n *Node) followReloads(ctx context.Context, b *broker.Broker, startedWith *Settings) error {
	r := &n.reloads
	if err := r.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.lock.Release(1)
	r.broker = b
	if latest := r.settings.Load(); latest != startedWith {
		if err := b.Reload(latest.Broker, n.users.Prepare(latest.Accounts)); err != nil {
			return fmt.Errorf("the configuration was reloaded during the recovery, which must be repeated: %w", err)
		}
	}
	return nil
}

// stopFollowingReloads lets go of a broker that has stopped, and so of its memory.
func (n *Node) stopFollowingReloads() {
	_ = n.reloads.lock.Acquire(context.Background(), 1) // this context never ends
	defer n.reloads.lock.Release(1)
	n.reloads.broker = nil
}

// reloadFor carries out a client's request.
func (n *Node) reloadFor(user string, answer func(error)) {
	report := func(err error) {
		n.auditReload(user, err)
		answer(err)
	}
	switch rights := n.users.Rights(user); {
	case rights == nil || !rights.Admin:
		report(fault.New(fault.Security, "user %q may not reload, which needs admin: true", user))
	case n.config.Source == nil:
		report(errNoSource)
	default:
		_ = n.reloadAndReport(n.ctx, n.config.Source, report) // it was reported
	}
}

func (n *Node) auditReload(user string, err error) {
	log := n.config.Logger.With("user", user, "action", "reload")
	switch {
	case err == nil:
		log.Info("audit", "outcome", "done")
	case errors.Is(err, fault.Security):
		n.denialLog.Do(func() { log.Warn("audit", "outcome", "denied", "error", err) })
	default:
		log.Warn("audit", "outcome", "failed", "error", err)
	}
}
