package broker

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/backup"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

const (
	maxBackups = 4
	backupPart = 1 << 20
	// backupPatience ends a backup that nobody reads, since it keeps settled messages on the disk.
	backupPatience = time.Minute
)

// backupRun is a backup that a client is reading.
type backupRun struct {
	file    *io.PipeReader
	offset  uint64
	reading bool
	idle    *time.Timer
	stop    context.CancelCauseFunc
}

// continueBackup answers with the next part.
func (c *Conn) continueBackup(r Request, request *wire.Backup) error {
	b := c.broker
	if request.Offset == 0 {
		if err := c.beginBackup(); err != nil {
			return err
		}
		c.audit(r, nil)
	}
	run := c.backup
	if run == nil || run.reading || run.offset != request.Offset {
		return fault.New(fault.Unavailable, "the backup has ended: its connection was interrupted, or it was not read for %v", backupPatience)
	}
	run.reading = true
	run.idle.Stop()
	b.workers.Go(func() {
		part, err := io.ReadAll(io.LimitReader(run.file, backupPart))
		b.do(func() {
			run.reading, run.offset = false, run.offset+uint64(len(part))
			if c.backup == run && (err != nil || len(part) == 0) {
				c.endBackup()
			} else if c.backup == run {
				run.idle.Reset(backupPatience)
			}
			c.reply(r, part, err)
		})
	})
	return errLater
}

func (c *Conn) beginBackup() error {
	b := c.broker
	switch c.endBackup(); {
	case b.store == nil:
		return fault.New(fault.IllegalState, "the non-persistent adapter stores nothing to back up")
	case b.backups >= maxBackups:
		return fault.New(fault.LimitExceeded, "%d backups are under way already", maxBackups)
	}
	ctx, stop := context.WithCancelCause(b.ctx)
	file, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })
	run := &backupRun{file: file, stop: stop}
	run.idle = time.AfterFunc(backupPatience, func() {
		b.do(func() {
			if c.backup == run && !run.reading {
				c.endBackup()
			}
		})
	})
	b.backups++
	c.backup = run
	header := backup.Header{Broker: b.Name(), Time: time.Now().UTC()}
	b.workers.Go(func() { w.CloseWithError(WriteBackup(ctx, w, b.store, header)) })
	return nil
}

func (c *Conn) endBackup() {
	if run := c.backup; run != nil {
		run.idle.Stop()
		run.stop(fault.New(fault.Unavailable, "the backup was given up"))
		c.backup = nil
		c.broker.backups--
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
		var d definition
		if err := json.Unmarshal(encoded, &d); err != nil {
			return err
		}
		if header.Messages += messages; d.Subscription != nil {
			header.Subscriptions++
		} else if d.Name != "" {
			header.Queues++
		}
	}
	return backup.Write(w, header, snapshot.Entries)
}
