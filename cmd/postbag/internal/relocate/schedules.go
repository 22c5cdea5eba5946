package relocate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

const (
	// maxListed bounds the jobs of one round.
	maxListed = 100_000
	// maxIdleRounds is how often a job may fire just as it is looked for.
	maxIdleRounds = 5
)

// scheduleMove is the move of ActiveMQ's scheduled messages. Each is stored with a note, and only
// then removed there. The latest go first, which is the order in which ActiveMQ removes them without fault.
type scheduleMove struct {
	*mover
	*Tally
	scheduler *scheduler
	// refused holds the jobs that stay, and checked the answer of each destination.
	refused map[string]bool
	checked map[message.Destination]error
	// slack is added to the window in which a job is looked for at last, in milliseconds.
	slack    int64
	hasCrons bool

	batch []dueJob
	bytes int
	// stored holds the jobs that Postbag has, and that are yet to be removed.
	stored []string
	// ranks holds each job's place in the last listing.
	ranks map[string]int
}

type dueJob struct {
	*job
	next time.Time
}

// moveSchedules returns an error only if nothing else can be tried.
func (m *mover) moveSchedules(ctx context.Context) (*Tally, error) {
	s := &scheduleMove{
		mover: m, Tally: &Tally{Queue: message.SchedulerDestination, Scheduled: true},
		refused: map[string]bool{}, checked: map[message.Destination]error{},
	}
	err := m.conn.withScheduler(func(scheduler *scheduler) error {
		s.scheduler = scheduler
		if err := s.run(ctx); err != nil {
			return err
		}
		return s.noteHidden()
	})
	s.Left += len(s.refused)
	s.emptied = err == nil
	switch {
	case m.conn.ctx.Err() != nil:
		return s.Tally, context.Cause(m.conn.ctx)
	case errors.Is(err, jms.ErrUnavailable) || errors.Is(err, jms.ErrOutcomeUnknown):
		return s.Tally, err
	case s.Taken+s.Left == 0 && err != nil:
		m.Warn(fmt.Sprintf("if ActiveMQ has scheduled messages, they stay there: browse %s: %v", message.SchedulerDestination, err))
	case err != nil:
		s.Problem = err.Error()
	case s.Left > 0:
		s.Problem = "they cannot be read there, or stored here"
	}
	return s.Tally, nil
}

func (s *scheduleMove) run(ctx context.Context) error {
	for idle := 0; ; {
		jobs, err := s.list(ctx)
		if err == nil {
			err = s.removeStored()
		}
		s.Left = len(jobs)
		if err != nil || len(jobs) == 0 {
			return err
		}
		if idle == maxIdleRounds {
			return errors.New("they fire too often for their times to be found")
		}
		before := s.Stored
		s.slack = int64(idle) * time.Second.Milliseconds()
		err = s.scheduler.locate(allTime, jobs, func(w window, found []listedJob) error { return s.take(ctx, w, found) })
		if err == nil {
			err = s.flush(ctx)
		}
		if err == nil {
			err = s.removeStored()
		}
		s.Left -= s.Stored - before
		if err != nil {
			return err
		}
		if s.Stored == before {
			idle++
		}
	}
}

// list returns the jobs that are yet to be stored.
func (s *scheduleMove) list(ctx context.Context) (jobs []listedJob, err error) {
	s.ranks = map[string]int{}
	err = s.scheduler.browse(allTime, func(m *openwire.Message) error {
		id := jobID(m)
		if len(jobs) < maxListed {
			s.ranks[id] = len(s.ranks)
		}
		switch {
		case s.journal.hasJob(id):
			s.stored = append(s.stored, id)
			s.Earlier++
			return nil
		case s.refused[id] || isProbe(m) || len(jobs) == maxListed || (m != oversized && !s.isChosen(m.Origin)):
			return nil
		}
		j, err := readJob(m, time.Now())
		if err == nil {
			err = s.checkTargets(ctx, j)
		}
		switch {
		case errors.Is(err, jms.ErrUnavailable):
			return err
		case err != nil:
			s.refuse(id, err)
		default:
			jobs = append(jobs, listedJob{id, time.Unix(0, j.sent.Timestamp).Add(j.schedule.FirstDelay()).UnixMilli()})
		}
		return nil
	})
	return jobs, err
}

// isChosen keeps a move of some queues to the jobs that are for those alone.
func (s *scheduleMove) isChosen(to openwire.Destination) bool {
	return len(s.Queues) == 0 || !slices.ContainsFunc(partsOf(to), func(d message.Destination) bool {
		return d.Topic || !slices.Contains(s.Queues, d.Name)
	})
}

// checkTargets keeps one job from having its whole batch refused.
func (s *scheduleMove) checkTargets(ctx context.Context, j *job) error {
	for _, to := range j.targets {
		err, known := s.checked[to]
		if !known {
			err = s.journal.ask(ctx, &wire.CheckSend{Destination: to}, 0)
			s.checked[to] = err
		}
		if err != nil {
			return fmt.Errorf("%s: %w", to, err)
		}
	}
	return nil
}

func (s *scheduleMove) refuse(id string, why error) {
	if !s.refused[id] {
		s.refused[id] = true
		s.Warn(fmt.Sprintf("the scheduled message %q stays in ActiveMQ: %v", id, why))
	}
}

// noteHidden counts them as left only in a move of everything, since their destinations are not known.
func (s *scheduleMove) noteHidden() error {
	hidden, err := s.scheduler.countHidden()
	if hidden == 0 {
		return err
	}
	if len(s.Queues) == 0 {
		s.Left += hidden
	}
	s.Warn(fmt.Sprintf("scheduled messages stay in ActiveMQ (%d), because it shows none that has waited longer than its time to live: "+
		"import again once they are due, or have their senders schedule them here", hidden))
	return nil
}

// take stores those of the jobs that are still due in the window, as of its end, so that none comes early.
func (s *scheduleMove) take(ctx context.Context, w window, jobs []listedJob) error {
	wanted := map[string]bool{}
	for _, j := range jobs {
		wanted[j.id] = true
	}
	w.through = min(w.through+s.slack, allTime.through)
	next := time.UnixMilli(w.through)
	err := s.scheduler.browse(w, func(m *openwire.Message) error {
		if !wanted[jobID(m)] {
			return nil
		}
		delete(wanted, jobID(m))
		j, err := readJob(m, time.Now())
		if err != nil {
			return err
		}
		s.batch = append(s.batch, dueJob{j, next})
		s.bytes += j.sent.Size() * len(j.targets)
		if len(s.batch) < batchSize && s.bytes < batchBytes {
			return nil
		}
		return s.flush(ctx)
	})
	// One that is due soon would fire in ActiveMQ while it waited for the batch to fill.
	const soon = 5 * time.Minute
	if err == nil && (time.Until(next) < soon || len(s.stored) > 0) {
		err = s.flush(ctx)
	}
	if err != nil {
		return err
	}
	return s.removeStored()
}

func (s *scheduleMove) flush(ctx context.Context) error {
	if len(s.batch) == 0 {
		return nil
	}
	now, err := s.journal.now(ctx)
	if err != nil {
		return err
	}
	s.explainBatch()
	var commit wire.Commit
	n := note{From: s.From.Address, Queue: message.SchedulerDestination, Only: s.Queues}
	for _, j := range s.batch {
		for _, to := range j.targets {
			commit.Sends = append(commit.Sends, j.envelope(to, j.rest(j.next, now)).Encode())
		}
		n.Messages = append(n.Messages, j.id)
		if j.firesOnce() {
			n.Once = append(n.Once, j.id)
		}
	}
	id, err := s.journal.store(ctx, &commit, s.bytes, n)
	if err != nil {
		return fmt.Errorf("a batch of %d was not confirmed: %w", len(s.batch), err)
	}
	s.journal.keep(id, n)
	s.Stored += len(s.batch)
	s.stored = append(s.stored, n.Messages...)
	s.batch = nil
	s.bytes = 0
	return nil
}

// explainBatch comes before the commit, or a kill would leave it unsaid.
func (s *scheduleMove) explainBatch() {
	if s.Stored == 0 {
		s.Warn("ActiveMQ does not show a scheduled message's JMSType and JMSMessageID, so each that moves has no type and a new ID")
	}
	for _, j := range s.batch {
		if j.isCron() && !s.hasCrons {
			s.hasCrons = true
			s.Warn("cron lines now run in the time zone of Postbag's broker: check the next times with postbag schedule list")
		}
		if left, isEstimate := j.repeatsLeft(j.next); isEstimate {
			s.Warn(fmt.Sprintf("ActiveMQ does not say how often the scheduled message %q for %s has been sent; by its times, %d of its %d are left",
				j.id, j.targets[0], int64(left)+1, int64(j.schedule.Repeat)+1))
		}
	}
}

func (s *scheduleMove) removeStored() error {
	slices.SortStableFunc(s.stored, func(a, b string) int { return s.ranks[b] - s.ranks[a] })
	for len(s.stored) > 0 {
		if err := s.scheduler.remove(s.stored[0]); err != nil {
			s.Left += len(s.stored)
			return fmt.Errorf("remove a scheduled message that Postbag has stored: %w", err)
		}
		s.stored = s.stored[1:]
		s.Taken++
		s.Progress(s.Queue, 1)
	}
	return nil
}
