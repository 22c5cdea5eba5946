package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/jms/admin"
)

const (
	maxRunning, maxRunningOfUser = 16, 4
	// A job's outcome is kept for jobRetention, unless its user has run maxJobsOfUser since.
	jobRetention  = 12 * time.Hour
	maxJobsOfUser = 100
)

var errStopped = errors.New("an operator stopped the job")

// jobs holds the changes that outlast their requests. They end with the process.
type jobs struct {
	workers sync.WaitGroup

	mu sync.Mutex
	// byUser has each user's, oldest first.
	byUser map[string][]*job
}

// job is one confirmed change.
type job struct {
	id     string
	change change
	// total is what the confirmation counted.
	total int
	began time.Time
	stop  context.CancelCauseFunc
	done  chan struct{}

	mu      sync.Mutex
	current jobState
}

type jobState struct {
	tally      admin.Tally
	isStopping bool
	// ended is zero while it runs.
	ended time.Time
	err   error
}

func (s jobState) isRunning() bool { return s.ended.IsZero() }

func (j *job) state() jobState {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.current
}

func (j *job) update(change func(*jobState)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.current)
}

// jobID is the same for each submission of one form, so a double click or a repeated POST joins the first one's job.
func (p *pageRequest) jobID() string {
	values := maps.Clone(p.request.Form)
	values.Del("from")
	sum := sha256.Sum256([]byte(withQuery(p.request.URL.Path, values)))
	return hex.EncodeToString(sum[:12])
}

// startJob returns the user's job of that ID, if there is one already.
func (c *Console) startJob(user, id string, ch change, total int) (*job, error) {
	ctx, stop := context.WithCancelCause(c.ctx)
	fresh := &job{id: id, change: ch, total: total, began: time.Now(), stop: stop, done: make(chan struct{})}
	j, err := c.jobs.add(user, fresh)
	if j != fresh {
		stop(nil)
		return j, err
	}
	c.jobs.workers.Go(func() {
		defer close(j.done)
		defer stop(nil)
		defer context.AfterFunc(c.Users.UntilRevoked(user), func() { stop(access.ErrRevoked) })()
		tally, err := c.runJob(ctx, user, j)
		j.update(func(s *jobState) { *s = jobState{tally: tally, ended: time.Now(), err: err} })
	})
	return j, nil
}

func (c *Console) runJob(ctx context.Context, user string, j *job) (admin.Tally, error) {
	session, err := c.openSession(ctx, user, "console-job-"+rand.Text())
	if err != nil {
		return admin.Tally{}, cmp.Or(context.Cause(ctx), err)
	}
	defer session.Close()
	// A broker that shuts down answers no more, so the batch under way is not awaited.
	defer context.AfterFunc(c.ctx, func() { session.Close() })()
	how := j.change.how
	how.Progress = func(tally admin.Tally) { j.update(func(s *jobState) { s.tally = tally }) }
	return j.change.apply(ctx, admin.New(session), how)
}

// awaitBriefly lets the form of a small job lead straight to the outcome.
func (j *job) awaitBriefly() {
	select {
	case <-j.done:
	case <-time.After(300 * time.Millisecond):
	}
}

// requestStop lets the batch under way finish, so that the count is true.
func (j *job) requestStop() {
	j.update(func(s *jobState) { s.isStopping = s.isRunning() })
	j.stop(errStopped)
}

func (js *jobs) add(user string, fresh *job) (*job, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	js.forgetOld(fresh.began)
	own := js.byUser[user]
	if i := slices.IndexFunc(own, func(j *job) bool { return j.id == fresh.id }); i >= 0 {
		return own[i], nil
	}
	running := 0
	for _, others := range js.byUser {
		running += countRunning(others)
	}
	if running >= maxRunning || countRunning(own) >= maxRunningOfUser {
		return nil, fault.New(fault.LimitExceeded, "a user can run %d jobs at a time, and all together %d: wait for one, or stop one", maxRunningOfUser, maxRunning)
	}
	if len(own) >= maxJobsOfUser {
		oldest := slices.IndexFunc(own, func(j *job) bool { return !j.state().isRunning() })
		own = slices.Delete(own, oldest, oldest+1)
	}
	if js.byUser == nil {
		js.byUser = map[string][]*job{}
	}
	js.byUser[user] = append(own, fresh)
	return fresh, nil
}

func (js *jobs) forgetOld(now time.Time) {
	for user, own := range js.byUser {
		js.byUser[user] = slices.DeleteFunc(own, func(j *job) bool {
			s := j.state()
			return !s.isRunning() && now.Sub(s.ended) > jobRetention
		})
	}
	maps.DeleteFunc(js.byUser, func(_ string, own []*job) bool { return len(own) == 0 })
}

func countRunning(jobs []*job) (running int) {
	for _, j := range jobs {
		if j.state().isRunning() {
			running++
		}
	}
	return running
}

func (js *jobs) of(user string) []*job {
	js.mu.Lock()
	defer js.mu.Unlock()
	js.forgetOld(time.Now())
	return slices.Clone(js.byUser[user])
}

func (js *jobs) runningOf(user string) int { return countRunning(js.of(user)) }

// find returns nil for another user's job too.
func (js *jobs) find(user, id string) *job {
	for _, j := range js.of(user) {
		if j.id == id {
			return j
		}
	}
	return nil
}
