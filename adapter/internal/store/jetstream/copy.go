package jetstream

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/message"
)

const (
	// smallBacklog is the size up to which a queue's messages go to the shared stream.
	smallBacklog = 1 << 20
	// One round copies up to so much, and so much of one queue.
	roundBytes, roundQueueBytes = 32 << 20, 8 << 20
	// maxNewStreams bounds those of one checkpoint. The other queues share until the next.
	maxNewStreams = 8
	// createTimeout is short on a cluster, because failing costs little. It is asked again after retryCreateAfter.
	createTimeout, retryCreateAfter = 2 * time.Second, 30 * time.Second
)

// copier is one checkpoint's copying of messages from the journal into packs.
type copier struct {
	logs   *queueLogs
	state  *store.State
	logger *slog.Logger
	jobs   []*copyJob
	// bytes is the size of all that is to be copied.
	bytes int64
	// placed holds the rows of the shared bodies that are in a pack already.
	placed     map[*body]row
	newStreams int
}

// copyJob is a queue's messages up to a number.
type copyJob struct {
	queue   *queueLog
	through uint64
	// backlog is the size of its messages, without the bodies that it shares and has yet to copy.
	backlog int64
	// rows are those of the current round, which covers the first taken of the tail.
	rows  []row
	taken int
	done  bool
}

// newCopier forgets the tails' settled messages.
func (logs *queueLogs) newCopier(s *store.State, logger *slog.Logger) *copier {
	c := &copier{logs: logs, state: s, logger: logger, placed: map[*body]row{}}
	counted := map[*body]bool{}
	for _, ql := range logs.allLogs(logs.withTail) {
		job := &copyJob{queue: ql, through: math.MaxUint64, backlog: ql.packedBytes}
		if q := s.Queues[ql.id]; q != nil {
			job.through = q.LastSeq
		} else if ql.id > s.LastQueue {
			continue // it is yet to reach the state
		}
		tail, needed := logs.tailThrough(ql, job.through), logs.neededIn(s, ql.id)
		kept := slices.DeleteFunc(slices.Clone(tail), func(m tailMessage) bool { return !needed(m.seq) })
		if len(kept) < len(tail) {
			logs.trimTail(ql, len(tail), kept)
		}
		for _, m := range kept {
			size := int64(len(m.body.envelope))
			switch {
			case !m.body.shared:
				job.backlog += size
				c.bytes += size
			case !counted[m.body]:
				counted[m.body] = true
				c.bytes += size
			}
		}
		if len(kept) > 0 {
			c.bytes += int64(len(kept) * rowBytes)
			c.jobs = append(c.jobs, job)
		}
	}
	return c
}

// copyRound copies the next messages that are still needed.
func (c *copier) copyRound(ctx context.Context) error {
	writers := packWriters{}
	var bytes int64
	started := 0
	for ; started < len(c.jobs) && bytes < roundBytes; started++ {
		size, err := c.assign(ctx, c.jobs[started], writers)
		if err != nil {
			return err
		}
		bytes += size
	}
	if err := writers.write(ctx); err != nil {
		return err
	}
	for _, job := range c.jobs[:started] {
		c.logs.setRows(job.queue, job.rows)
		c.logs.trimTail(job.queue, job.taken, nil)
		job.rows = nil
	}
	c.jobs = slices.DeleteFunc(c.jobs, func(job *copyJob) bool { return job.done })
	return nil
}

// assign gives a queue's next messages their places, and returns their size in memory.
func (c *copier) assign(ctx context.Context, job *copyJob, writers packWriters) (bytes int64, err error) {
	const rowInMemory = 96
	tail, needed := c.logs.tailThrough(job.queue, job.through), c.logs.neededIn(c.state, job.queue.id)
	var unplaced [message.MaxPriority + 1][]int
	var bodies []*body
	for job.taken = 0; job.taken < len(tail) && bytes < roundQueueBytes; job.taken++ {
		m := tail[job.taken]
		if !needed(m.seq) {
			continue
		}
		r, isPlaced := c.placed[m.body]
		if !isPlaced {
			r.Row, err = m.message(job.queue.id).Row()
			if err != nil {
				return 0, err
			}
			priority := min(r.Priority, message.MaxPriority)
			unplaced[priority] = append(unplaced[priority], len(job.rows))
			bytes += int64(len(m.body.envelope))
		}
		r.Seq, r.Expires = m.seq, m.expires
		job.rows = append(job.rows, r)
		bodies = append(bodies, m.body)
		bytes += rowInMemory
	}
	job.done = job.taken == len(tail)

	slices.Reverse(unplaced[:])
	for _, i := range slices.Concat(unplaced[:]...) {
		id := streamIDFor(job.queue.id, job.backlog)
		if bodies[i].shared {
			id = topicsID
		}
		target, err := c.stream(ctx, id)
		if err != nil {
			return 0, err
		}
		writers.of(target, c.logs.tag).add(&job.rows[i], bodies[i].envelope)
		if bodies[i].shared {
			c.placed[bodies[i]] = job.rows[i]
		}
	}
	return bytes, nil
}

func streamIDFor(queue uint64, backlog int64) uint64 {
	if backlog < smallBacklog {
		return sharedID
	}
	return queue
}

// stream returns the shared one in place of a stream that cannot be created now. A cluster refuses when its
// account is at a limit, and after a restart while it lacks a server that it has not heard from.
func (c *copier) stream(ctx context.Context, id uint64) (*packStream, error) {
	logs := c.logs
	wanted := logs.streamOf(id)
	if wanted.created {
		return wanted, nil
	}
	if c.newStreams == maxNewStreams || time.Now().Before(logs.createAfter) {
		return logs.streamOf(sharedID), nil
	}
	c.newStreams++
	wanted.timeout = createTimeout
	err := wanted.create(ctx)
	if err == nil && logs.cluster != nil {
		err = wanted.confirm(ctx)
	}
	wanted.timeout = 0
	switch {
	case logs.cluster != nil && err != nil && ctx.Err() == nil:
		c.logger.Warn("the cluster gives a queue no stream, so its messages go to the shared one", "error", err)
		logs.createAfter = time.Now().Add(retryCreateAfter)
		return logs.streamOf(sharedID), nil
	case err != nil:
		return nil, err
	case logs.cluster != nil && wanted.last > 0:
		return nil, wanted.errorf("create", errDeposed)
	}
	wanted.created = true
	return wanted, nil
}
