package adapter

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/postbag/postbag/adapter/internal/node"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// Backup writes the broker's store as it is at one instant, while the broker
// goes on serving: queues, persistent messages with their counts, durable
// subscriptions and the state of transfers. After an error, discard what was written.
func (b *Broker) Backup(ctx context.Context, w io.Writer) error {
	session, err := b.ConnectionFactory().CreateSession(ctx, jms.AutoAcknowledge)
	if err == nil {
		defer session.Close()
		err = admin.New(session).Backup(ctx, w, 0)
	}
	if err != nil {
		return fmt.Errorf("back up: %w", err)
	}
	return nil
}

// Restore checks a backup and puts it in a new data directory, from which the
// next [Start] loads it. Each node of a replicated group needs its own.
//
// A damaged backup gives [jms.ErrInvalidArgument], and a directory that has a
// store, or a running broker, [jms.ErrInUse]. Neither changes the directory.
func Restore(ctx context.Context, from io.Reader, dataDir string) error {
	if err := node.Restore(ctx, from, dataDir); err != nil {
		return fmt.Errorf("restore: %w", err)
	}
	return nil
}

// RestoreInto puts a backup where a broker with this configuration keeps its store. With [Database]
// it loads the messages in one transaction, and needs no [Init]. Otherwise it is [Restore] on Config.DataDir.
//
// A store in the database that has had a master, or a backup, gives [jms.ErrInUse].
func RestoreInto(ctx context.Context, from io.Reader, config Config) error {
	config, err := config.resolved()
	if err != nil {
		return err
	}
	if err := node.RestoreInto(ctx, from, config.forNode()); err != nil {
		return fmt.Errorf("restore: %w", err)
	}
	return nil
}

// BackupReport says how far a stopped node had got.
type BackupReport struct {
	// Node is the HAConfig.Node of a replicated group's node, and otherwise "".
	Node string
	// LastRecord is the number of the last write to the journal that the node had, and LastWrite
	// its time. Of a group's nodes, the one with the highest number has the most.
	LastRecord uint64
	LastWrite  time.Time
	// Gaps describes what the store should hold and does not, as after damage
	// to the disk. The backup then has what is left, and may lack confirmed messages.
	Gaps []string
}

// BackupDir writes a backup of the store in a stopped node's data directory, which may be
// one of a replicated group. It changes nothing there: it works on a copy in [os.TempDir],
// which needs as much room. After an error, discard what was written.
//
// A directory that a broker is using gives [jms.ErrInUse], and one that holds no
// store, such as that of an [External] node, [jms.ErrInvalidArgument].
func BackupDir(ctx context.Context, w io.Writer, dataDir string) (BackupReport, error) {
	report, err := node.BackupDir(ctx, w, dataDir)
	if err != nil {
		return BackupReport{}, fmt.Errorf("read the store: %w", err)
	}
	return BackupReport(report), nil
}
