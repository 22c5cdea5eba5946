package node

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
)

const (
	minRestartPause = 100 * time.Millisecond
	maxRestartPause = 5 * time.Second
	// maxTakeoverPause is short, because this node may be elected at any moment.
	maxTakeoverPause = time.Second
	// gapsBeforeAccepting is how often a cluster's streams must show a gap before it is believed.
	gapsBeforeAccepting = 5
)

var (
	errRecovering = errors.New("the broker is recovering")
	errStopping   = errors.New("the broker is shutting down")
)

// supervisor starts an instance for each of the node's terms as the master, and a
// new one, recovered from the store, whenever the store fails. To clients each
// change is a restart like any other.
type supervisor struct {
	*Node
	// pause follows the next failure.
	pause time.Duration
	// gaps counts the recoveries in a row that found a cluster's streams incomplete.
	gaps    int
	lastGap time.Time
	// lastLogged is the last reason for not serving that was logged.
	lastLogged string
	failures   rate.Sometimes
}

// begin serves at once if this node is elected. What fails here fails the start.
func (s *supervisor) begin(ctx context.Context) error {
	s.pause = minRestartPause
	s.failures.Interval = 5 * time.Second
	err := s.campaign(ctx)
	if _, standsBy := errors.AsType[*ha.Standby](err); standsBy {
		return nil
	}
	if ctx.Err() == nil && s.backend.isTransient(err) {
		s.fail("this node cannot take over; still trying", err)
		return nil
	}
	return err
}

// supervise returns the failure of the last instance, if it had one.
func (s *supervisor) supervise() (err error) {
	for {
		pause := s.elector.Pause()
		if i := s.current.Load(); i != nil {
			err = s.awaitEnd(i)
			if s.ctx.Err() == nil {
				pause = s.fail("this node is no longer the master", err)
			}
		} else {
			failure := s.campaign(s.ctx)
			switch _, standsBy := errors.AsType[*ha.Standby](failure); {
			case failure == nil:
				err = nil
				if s.config.HA.Mode == "" {
					s.config.Logger.Info("the broker is serving again")
				}
				continue
			case standsBy:
				err = nil
			case s.ctx.Err() == nil:
				pause = s.fail("this node cannot take over; still trying", failure)
			}
		}
		select {
		case <-s.ctx.Done():
		case <-time.After(pause):
		}
		// Both may be ready, since a lone node has no pause.
		if s.ctx.Err() != nil {
			return err
		}
	}
}

// awaitEnd waits until an instance has to end, and ends it.
func (s *supervisor) awaitEnd(i *instance) error {
	began := time.Now()
	select {
	case <-i.broker.Failed():
		s.notServing.Store(&errRecovering)
	case <-s.ctx.Done():
		s.notServing.Store(&errStopping)
	}
	s.current.Store(nil)
	if time.Since(began) > maxRestartPause {
		s.pause = minRestartPause
	}
	return s.stopInstance(i)
}

// fail returns how long to wait before the next try.
func (s *supervisor) fail(what string, err error) (pause time.Duration) {
	s.notServing.Store(&err)
	if s.config.HA.Mode == "" {
		s.config.Logger.Error("the store failed; restarting from the disk", "error", err)
		pause = s.pause
		s.pause = min(2*s.pause, maxRestartPause)
		return pause
	}
	log := func() { s.config.Logger.Error(what, "node", s.config.Identity.Node, "error", err) }
	if s.lastLogged == err.Error() {
		s.failures.Do(log)
	} else {
		log()
	}
	pause = s.pause
	s.pause = min(2*s.pause, maxTakeoverPause)
	s.lastLogged = err.Error()
	return pause
}

// campaign starts an instance if this node is elected. Otherwise it says why not.
func (s *supervisor) campaign(ctx context.Context) error {
	if err := s.backend.beforeElection(); err != nil {
		return err
	}
	term, err := s.elector.Try(ctx)
	if err != nil {
		return s.standBy(err)
	}
	s.notServing.Store(&errRecovering)
	if time.Since(s.lastGap) > time.Minute {
		s.gaps = 0
	}
	i, err := s.startInstance(ctx, term, s.config.SyncPeriodic && s.gaps >= gapsBeforeAccepting)
	if errors.Is(err, jetstream.ErrIncomplete) {
		s.gaps++
		s.lastGap = time.Now()
	}
	if err != nil {
		return err
	}
	s.gaps = 0
	s.lastLogged = ""
	if s.config.HA.Mode != "" {
		s.config.Logger.Info("this node is the master", "node", s.config.Identity.Node, "url", s.URL())
	}
	s.current.Store(i)
	return nil
}

// standBy lets a node that does not serve say so to whoever asks.
func (s *supervisor) standBy(reason error) error {
	s.notServing.Store(&reason)
	standby, expected := errors.AsType[*ha.Standby](reason)
	if expected && s.lastLogged != standby.Reason {
		s.lastLogged = standby.Reason
		s.config.Logger.Info("this node is a standby", "node", s.config.Identity.Node, "reason", standby.Reason)
	}
	if err := s.backend.standBy(expected); err != nil {
		return err
	}
	return reason
}
