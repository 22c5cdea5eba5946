//go:build unix && torture

package integration

import (
	"testing"

	"github.com/postbag/postbag/adapter"
)

// Only the sinks pause, so that the ledger knows what had left at the backup's instant.
func TestTortureAcrossABackupAndARestore(t *testing.T) {
	x := newTorture(t, *tortureSeed, adapter.Config{}, "")
	x.inflict(processFaults, x.killed(2))
	progress := func(by int) {
		before := x.ledger.Confirmed()
		eventually(t, "the producers get on", func() bool { return x.ledger.Confirmed() >= before+by })
	}
	for _, stop := range x.stopSinks {
		stop()
	}
	progress(300)
	certain := x.ledger.ConfirmedSoFar()
	file := &pausingWriter{pause: func() { progress(300) }}
	ok(t, jmsHook.Session(x.operator()).Backup(x.ctx, file, waitLimit))

	for _, c := range x.clients {
		c.kill()
	}
	x.readers.Wait()
	x.ledger.DoubtAllBut(certain)
	x.goBackTo(file.Bytes())
	x.clients, x.stopSinks = nil, nil
	x.begin()
	progress(200)
	x.pass()
}
