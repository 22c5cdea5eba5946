package broker

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/store/memory"
)

func TestABackupThatNobodyReadsGivesUpItsPlace(t *testing.T) {
	logger := slog.New(slog.DiscardHandler)
	b, err := Start(t.Context(), Options{
		Store: func(ctx context.Context, into store.Loader, afterBatch func()) (store.Store, error) {
			return memory.NewDisk().Open(ctx, into, afterBatch)
		},
		CountFailures: func(func([]store.Key), func(error)) (FailureCounter, error) { return noCounter{}, nil },
		Counters:      new(Counters), Logger: logger,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()

	c, ended := new(core.Conn), make(chan struct{})
	b.step(func(*core.Step) {
		if err := b.beginBackup(c); err != nil {
			t.Fatal(err)
		}
		stop := b.backups[c].stop
		b.backups[c].stop = func(cause error) { stop(cause); close(ended) }
		b.backups[c].idle.Reset(0)
	})
	select {
	case <-ended:
	case <-time.After(backupTimeout / 4):
	}
	b.step(func(*core.Step) {
		if len(b.backups) != 0 {
			t.Errorf("%d backups are still under way", len(b.backups))
		}
	})
}

type noCounter struct{}

func (noCounter) Record(store.Key, int, int) {}
func (noCounter) Forget(store.Key)           {}
func (noCounter) Close()                     {}
