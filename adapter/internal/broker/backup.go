package broker

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/backup"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

const (
	maxBackups = 4
	backupPart = 1 << 20
	// backupTimeout ends a backup that nobody reads, since it keeps settled messages on the disk.
	backupTimeout = time.Minute
)

// backupRun is a backup that a client is reading.
type backupRun struct {
	file    *io.PipeReader
	offset  uint64
	reading bool
	idle    core.Timer
	stop    context.CancelCauseFunc
}

// continueBackup answers with the next part.
func (b *Broker) continueBackup(c *core.Conn, s *core.Step, r core.Request, request *wire.Backup) error {
	if request.Offset == 0 {
		if err := b.beginBackup(c); err != nil {
			return err
		}
		c.Audit(s, r, nil)
	}
	run := b.backups[c]
	if run == nil || run.reading || run.offset != request.Offset {
		return fault.New(fault.Unavailable, "the backup has ended: its connection was interrupted, or it was not read for %v", backupTimeout)
	}
	run.reading = true
	run.idle.Stop()
	b.workers.Go(func() {
		part, err := io.ReadAll(io.LimitReader(run.file, backupPart))
		b.step(func(s *core.Step) {
			run.reading = false
			run.offset += uint64(len(part))
			switch {
			case b.backups[c] != run:
			case err != nil || len(part) == 0:
				b.endBackup(c)
			default:
				run.idle.Reset(backupTimeout)
			}
			c.Reply(s, r, part, err)
		})
	})
	return core.ErrLater
}

func (b *Broker) beginBackup(c *core.Conn) error {
	b.endBackup(c)
	switch {
	case b.store == nil:
		return fault.New(fault.IllegalState, "the non-persistent adapter stores nothing to back up")
	case len(b.backups) >= maxBackups:
		return fault.New(fault.LimitExceeded, "%d backups are under way already", maxBackups)
	}
	ctx, stop := context.WithCancelCause(b.ctx)
	file, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })
	run := &backupRun{file: file, stop: stop}
	run.idle = b.env.NewTimer(func(*core.Step) {
		if b.backups[c] == run && !run.reading {
			b.endBackup(c)
		}
	})
	b.backups[c] = run
	c.OnClose = func() { b.endBackup(c) }
	header := backup.Header{Broker: b.Name(), Time: time.Now().UTC()}
	b.workers.Go(func() { w.CloseWithError(WriteBackup(ctx, w, b.store, header)) })
	return nil
}

func (b *Broker) endBackup(c *core.Conn) {
	if run := b.backups[c]; run != nil {
		run.idle.Stop()
		run.stop(fault.New(fault.Unavailable, "the backup was given up"))
		delete(b.backups, c)
	}
}

// WriteBackup adds the counts to the header. It needs no broker, and so not its lock.
func WriteBackup(ctx context.Context, w io.Writer, from store.Store, header backup.Header) error {
	ctx, release := context.WithCancel(ctx)
	defer release()
	snapshot, err := from.Snapshot(ctx)
	if err != nil {
		return err
	}
	for encoded, messages := range snapshot.Queues {
		var def core.Definition
		if err := json.Unmarshal(encoded, &def); err != nil {
			return err
		}
		header.Messages += messages
		if def.Subscription != nil {
			header.Subscriptions++
		} else if def.Name != "" {
			header.Queues++
		}
	}
	return backup.Write(w, header, snapshot.Entries)
}
