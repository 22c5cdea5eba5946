package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
	"github.com/postbag/postbag/internal/backup"
	"github.com/postbag/postbag/internal/fault"
)

// BackupReport says how far a stopped node had got. The adapter's type of this name describes the fields.
type BackupReport struct {
	Node       string
	LastRecord uint64
	LastWrite  time.Time
	Gaps       []string
}

// BackupDir writes a backup of a stopped node's store, from a copy of its data directory.
func BackupDir(ctx context.Context, w io.Writer, dir string) (report BackupReport, err error) {
	scratch, err := os.MkdirTemp("", "postbag-backup-")
	if err != nil {
		return report, err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // the backup is good all the same
	report.Node, err = copyStopped(ctx, dir, scratch)
	if err != nil {
		return report, err
	}
	if err := jetstream.CheckFormat(scratch); err != nil {
		return report, fmt.Errorf("in the copy of %s: %w", dir, err)
	}
	space, err := jetstream.WatchSpace(scratch)
	if err != nil {
		return report, err
	}
	silent := slog.New(slog.DiscardHandler)
	server, err := engine.Start(engine.Options{Dir: scratch, Logger: silent})
	if err != nil {
		return report, err
	}
	defer server.StopWhenIdle()
	last, err := lastWrite(ctx, server, scratch, report.Node != "")
	if err != nil {
		return report, err
	}
	report.LastRecord = last.Record
	report.LastWrite = last.Time.UTC()

	// No broker runs on the copy, so no message expires and no delivery is counted.
	copied, err := jetstream.OpenUnloaded(ctx, jetstream.Options{
		Connect: server.ConnectStore, Space: space, RestoreFile: jetstream.RestoreFile(scratch), Logger: silent,
		FlushInterval: time.Millisecond, // with any, the store carries on past a gap
		OnGap:         func(gap error) { report.Gaps = append(report.Gaps, gap.Error()) },
	})
	if err != nil {
		return report, err
	}
	defer copied.Close()
	header := backup.Header{Broker: ha.LastMaster(dir).Broker, Time: cmp.Or(report.LastWrite, time.Now().UTC())}
	return report, broker.WriteBackup(ctx, w, copied, header)
}

// copyStopped returns the node's name if it is a replica.
func copyStopped(ctx context.Context, dir, scratch string) (node string, err error) {
	content, err := ha.Inspect(dir)
	if err != nil {
		return "", err
	}
	if content == ha.NoStore {
		return "", fault.New(fault.InvalidArgument, "%s holds no store: check the path; "+
			"with ha.mode external the messages are in the cluster, so back up a running broker", dir)
	}
	lock, err := ha.LockToRead(dir)
	if err == nil {
		defer lock.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	node, err = engine.CopyStore(ctx, dir, scratch)
	for _, file := range jetstream.Files(dir) {
		if err == nil {
			err = engine.Copy(ctx, file, filepath.Join(scratch, filepath.Base(file)))
		}
	}
	if err != nil {
		return "", fmt.Errorf("copy the store to %s: %w", os.TempDir(), err)
	}
	return node, nil
}

// lastWrite first brings a replica's streams up to its Raft logs.
func lastWrite(ctx context.Context, server *engine.Engine, dir string, isReplica bool) (engine.Position, error) {
	if !isReplica {
		return server.Position(ctx, jetstream.JournalStream)
	}
	positions, err := server.Replay(ctx, dir, jetstream.RecordNumber)
	return positions[jetstream.JournalStream], err
}
