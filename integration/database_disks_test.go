//go:build postgres && disks

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

// onSmallDisk gives the tables a disk of their own. PostgreSQL stops when that of its WAL is full.
func onSmallDisk(t *testing.T) *rig {
	t.Parallel()
	volume := newDisk(t, 80<<20)
	d := newDatabase(t)
	d.Tablespace("small", volume.dataDir())
	d.Set("default_tablespace", "small")
	return newRig(t, ownProcess, inDatabase(t, dsn(d.Address), time.Hour, adapter.Config{HTTP: "127.0.0.1:0"}))
}

// Vacuum can give the file system nothing back, because the newest messages are at the tables' ends.
func TestU13_SendsUseTheRoomThatConsumersMakeOnTheDatabasesFullDisk(t *testing.T) {
	r := onSmallDisk(t)
	send := func(to jms.Queue, size int) error {
		return errorOf(r.producer().Send(r.ctx, to, jms.NewBytesMessage(make([]byte, size))))
	}
	const size = 64 << 10
	sent := 0
	for send(orders, size) == nil {
		sent++
	}
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	for range sent * 3 / 4 {
		r.receive(consumer)
	}
	for range 2 * 8 << 20 / size { // more than the ballast's room
		eventually(t, "a send succeeds", func() bool { return send(backlog, size) == nil })
	}
	// With one message left, all the room comes back.
	r.drain(backlog)
	for range sent - sent*3/4 - 1 {
		r.receive(consumer)
	}
	eventually(t, "a large send succeeds", func() bool { return send(backlog, 12<<20) == nil })
	equal(t, "the orders", r.info(orders).Depth, 1)
}

func TestU13_AFullDiskUnderTheDatabaseRefusesSendsAndConsumersStillDrain(t *testing.T) {
	r := onSmallDisk(t)
	trySend := func(text string) error { return errorOf(r.producer().Send(r.ctx, orders, r.text(text))) }
	// The ballast has room for a small message that finds the disk full, and not for a large one.
	for _, size := range []int{64 << 10, 12 << 20} {
		var sent []string
		for {
			text := fmt.Sprint(len(sent), strings.Repeat(".", size))
			if err := trySend(text); err != nil {
				fails(t, err, jms.ErrFull, "database's disk")
				break
			}
			sent = append(sent, text)
		}
		if size < 1<<20 {
			equal(t, "the free space", r.metric("postbag_disk_free_bytes"), 0)
		}
		if len(sent)*size < 20<<20 {
			t.Fatalf("the disk took only %d messages", len(sent))
		}
		equal(t, "the queue", r.drain(orders), sent)
		eventually(t, "sends go on", func() bool { return trySend("again") == nil })
		equal(t, "the queue", r.drain(orders), []string{"again"})
		// Small sends go on within the tables before that, but not large ones.
		eventually(t, "the disk has room again", func() bool {
			_, page := r.get("/metrics")
			return !strings.Contains(page, "postbag_disk_free_bytes")
		})
	}
}

// readOnly runs a program that can write nowhere, but in the directories that are spared.
func readOnly(spared string) []string {
	const script = `for dir in $(findmnt -rno TARGET); do [ "$dir" = "$0" ] || mount -o remount,bind,ro "$dir" 2>/dev/null; done
		[ ! -w "${TMPDIR:-/tmp}" ] && exec "$@"`
	return []string{"unshare", "--mount", "sh", "-c", script, spared}
}

func TestC9_ANodeOnADatabaseRunsWithoutAWritableDisk(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	for name, spared := range map[string]string{"shared_memory": "/dev/shm", "nothing": "none"} {
		config := adapter.Config{Name: name, MaxDeliveryNum: 1}
		if spared != "none" {
			config.Link = member(name).Link
		}
		r := bareRig(t, ownProcess, inDatabase(t, dsn(d.Address), time.Hour, config))
		r.enter = readOnly(spared)
		r.launch().send(orders, "bad")
		session, consumer := r.consumer(jms.Transacted, orders)
		r.failTimes(session, consumer, "bad", 1, 1)
		r.awaitDead(1)
		r.restart()
		r.awaitDead(1)
	}
}
