package adapter

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
)

const (
	minRestartPause = 100 * time.Millisecond
	maxRestartPause = 5 * time.Second
	// maxTakeoverPause is short, because the turn may be this node's at any moment.
	maxTakeoverPause = time.Second
	// gapsBeforeMending is how often a cluster's streams must show a gap before it is believed.
	gapsBeforeMending = 5
)

var (
	errRecovering = errors.New("the broker is recovering")
	errStopping   = errors.New("the broker is shutting down")
)

// supervisor takes a node through its runs: one for each spell as the master, and
// a new one, recovered from the store, whenever the store fails. To clients each
// change is a restart like any other.
type supervisor struct {
	*Broker
	// pause follows the next failure.
	pause time.Duration
	// gaps counts the recoveries in a row that found a cluster's streams incomplete.
	gaps    int
	lastGap time.Time
	// told is the last reason for not serving that was logged.
	told     string
	failures rate.Sometimes
	// seedWarning is given at most once.
	seedWarning sync.Once
}

// begin serves at once if it is this node's turn. What fails here fails the start.
func (s *supervisor) begin(ctx context.Context) error {
	s.pause = minRestartPause
	s.failures.Interval = 5 * time.Second
	err := s.campaign(ctx)
	if _, standsBy := errors.AsType[*ha.Standby](err); standsBy {
		return nil
	}
	// A cluster that is electing, or that the last master still writes to, is no fault of this node's.
	if s.config.hasLastingFront() && ctx.Err() == nil && (engine.IsTransient(err) || errors.Is(err, jetstream.ErrIncomplete)) {
		s.fail("this node cannot take over; still trying", err)
		return nil
	}
	return err
}

// supervise returns the failure of the last run, if it had one.
func (s *supervisor) supervise() (err error) {
	for {
		pause := s.elector.Pause()
		if r := s.current.Load(); r != nil {
			err = s.outlast(r)
			if s.ctx.Err() == nil {
				pause = s.fail("this node is no longer the master", err)
			}
		} else if failure := s.campaign(s.ctx); failure == nil {
			err = nil
			if s.config.HA.Mode == "" {
				s.config.Logger.Info("the broker is serving again")
			}
			continue
		} else if _, standsBy := errors.AsType[*ha.Standby](failure); standsBy {
			err = nil
		} else if s.ctx.Err() == nil {
			pause = s.fail("this node cannot take over; still trying", failure)
		}
		select {
		case <-s.ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// outlast waits until a run has to end, and ends it.
func (s *supervisor) outlast(r *run) error {
	began := time.Now()
	select {
	case <-r.broker.Failed():
		s.absence.Store(&errRecovering)
	case <-s.ctx.Done():
		s.absence.Store(&errStopping)
	}
	s.current.Store(nil)
	if time.Since(began) > maxRestartPause {
		s.pause = minRestartPause
	}
	return s.endRun(r)
}

// fail returns how long to wait before the next try.
func (s *supervisor) fail(what string, err error) (pause time.Duration) {
	s.absence.Store(&err)
	if s.config.HA.Mode == "" {
		s.config.Logger.Error("the store failed; restarting from the disk", "error", err)
		pause = s.pause
		s.pause = min(2*s.pause, maxRestartPause)
		return pause
	}
	log := func() { s.config.Logger.Error(what, "node", s.identity.Node, "error", err) }
	if s.told == err.Error() {
		s.failures.Do(log)
	} else {
		log()
	}
	pause, s.pause, s.told = s.pause, min(2*s.pause, maxTakeoverPause), err.Error()
	return pause
}

// campaign starts a run if it is this node's turn. Otherwise it says why not.
func (s *supervisor) campaign(ctx context.Context) error {
	if err := s.keepLastingFront(); err != nil {
		return err
	}
	term, err := s.elector.Try(ctx)
	if err != nil {
		return s.standBy(err)
	}
	s.absence.Store(&errRecovering)
	if time.Since(s.lastGap) > time.Minute {
		s.gaps = 0
	}
	r, err := s.startRun(ctx, term, s.config.Sync == SyncPeriodic && s.gaps >= gapsBeforeMending)
	if errors.Is(err, jetstream.ErrIncomplete) {
		s.gaps = s.gaps + 1
		s.lastGap = time.Now()
	}
	if err != nil {
		return err
	}
	s.gaps = 0
	s.told = ""
	if s.config.HA.Mode != "" {
		s.config.Logger.Info("this node is the master", "node", s.identity.Node, "url", s.URL())
	}
	s.current.Store(r)
	return nil
}

// standBy lets a node that does not serve say so to whoever asks.
func (s *supervisor) standBy(reason error) error {
	s.absence.Store(&reason)
	standby, expected := errors.AsType[*ha.Standby](reason)
	if expected && s.told != standby.Reason {
		s.told = standby.Reason
		s.config.Logger.Info("this node is a standby", "node", s.identity.Node, "reason", standby.Reason)
		s.seedWarning.Do(s.warnOfKeptSeed)
	}
	if err := s.openStandbyFront(); err != nil && expected {
		return err
	}
	if !expected {
		s.listenWithoutStore()
	}
	return reason
}

// listenWithoutStore lets postbag status ask a node whose shared directory is gone. A
// standby otherwise learns from that directory whether its address is free to use.
func (s *supervisor) listenWithoutStore() {
	f := s.front.Load()
	address := *s.clientAddress.Load()
	if s.config.hasLastingFront() || address == "" || (f != nil && f.Addr() != "") {
		return
	}
	if ha.LastMaster(s.config.DataDir).Host == "" {
		_ = s.openFront("", address) // the log and /readyz give the reason too
	}
}

// warnOfKeptSeed is for a node with a directory of its own, where no other master can remove the file.
func (s *supervisor) warnOfKeptSeed() {
	seed := jetstream.RestoreFile(s.config.DataDir)
	if _, err := os.Stat(seed); err == nil && s.config.hasLastingFront() {
		s.config.Logger.Warn("a standby keeps its copy of the backup until it is the master: delete the file once another node serves the restored messages", "file", seed)
	}
}
