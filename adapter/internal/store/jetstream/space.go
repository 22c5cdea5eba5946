package jetstream

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// The reserve is a sixteenth of the disk, within these bounds.
	minReserve = 4 << 20
	maxReserve = 128 << 20
	maxBallast = 8 << 20
	// measureEvery is how long a reading of the free space is trusted.
	measureEvery = 50 * time.Millisecond
	// replicaReportAge is how long a replica may be silent before it is taken to be down.
	replicaReportAge = 2 * time.Second
)

// Space watches the free space under a data directory. Sends stop while a
// reserve remains, so that consumers can still settle. Should something else
// fill the disk, a ballast file is given up for the same purpose.
type Space struct {
	dir     string
	reserve int64
	damaged atomic.Bool

	mu       sync.Mutex
	free     int64
	measured time.Time
	// readFree, if set, replaces the reading of the disk in a test.
	readFree func() int64
	// replicas holds the other nodes of a replicated group, in the order of their names.
	replicas []nodeSpace
}

// nodeSpace is a reading of one disk. This node's own has no name.
type nodeSpace struct {
	node          string
	free, reserve int64
	reported      time.Time
}

// kept returns what must stay free. Settling work may use half the reserve.
func (n nodeSpace) kept(settling bool) int64 {
	if settling {
		return n.reserve / 2
	}
	return n.reserve
}

// WatchSpace starts watching an existing directory.
func WatchSpace(dir string) (*Space, error) {
	usage, err := disk.Usage(dir)
	if err != nil {
		return nil, fmt.Errorf("measure the free space in %s: %w", dir, err)
	}
	return &Space{dir: dir, reserve: min(max(int64(usage.Total/16), minReserve), maxReserve)}, nil
}

// UnseenSpace stands for disks on other machines, which are taken to have room.
func UnseenSpace() *Space { return &Space{reserve: maxReserve} }

func (sp *Space) ballast() string { return filepath.Join(sp.dir, "ballast") }

// KeepBallast gives up the ballast when the disk is full, and takes it back when
// there is room again.
func (sp *Space) KeepBallast() {
	if sp.dir == "" {
		return
	}
	size := min(sp.reserve/2, maxBallast)
	free := sp.available(0)
	if info, err := os.Stat(sp.ballast()); (err == nil && info.Size() == size) || free < sp.reserve+size {
		return
	}
	// Without the ballast the broker still runs, only with less to fall back on.
	_ = os.WriteFile(sp.ballast(), make([]byte, size), 0o600)
}

// available returns the free bytes, by a reading no older than maxAge.
func (sp *Space) available(maxAge time.Duration) int64 {
	if sp.dir == "" {
		return math.MaxInt64
	}
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if time.Since(sp.measured) < maxAge {
		return sp.free
	}
	sp.measure()
	if sp.free < sp.reserve/4 && os.Remove(sp.ballast()) == nil {
		sp.measure()
	}
	return sp.free
}

func (sp *Space) measure() {
	if sp.readFree != nil {
		sp.free = sp.readFree()
		return
	}
	// If the directory cannot be read, the next write will say why.
	if usage, err := disk.Usage(sp.dir); err == nil {
		sp.free = int64(usage.Free)
		sp.measured = time.Now()
	}
}

func (sp *Space) wrote(bytes int64) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	sp.free -= bytes
	for i := range sp.replicas {
		sp.replicas[i].free -= bytes
	}
}

// NoteReplica takes another node's Usage, which must come again well within two seconds.
func (sp *Space) NoteReplica(node string, free, reserve int64) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	i, known := slices.BinarySearchFunc(sp.replicas, node, func(n nodeSpace, name string) int { return strings.Compare(n.node, name) })
	if !known {
		sp.replicas = slices.Insert(sp.replicas, i, nodeSpace{})
	}
	sp.replicas[i] = nodeSpace{node, free, reserve, time.Now()}
}

// Replicas describes the disks of the other nodes that are up.
func (sp *Space) Replicas() (disks []wire.DiskInfo) {
	if sp == nil {
		return nil
	}
	sp.mu.Lock()
	defer sp.mu.Unlock()
	for _, n := range sp.replicas {
		if time.Since(n.reported) < replicaReportAge {
			disks = append(disks, wire.DiskInfo{Node: n.node, Free: n.free, Reserve: n.reserve})
		}
	}
	return disks
}

// fullReplicas returns the other nodes that are up, and cannot take so many bytes.
func (sp *Space) fullReplicas(bytes int64, settling bool) (full []nodeSpace) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	for _, n := range sp.replicas {
		if n.free-bytes < n.kept(settling) && time.Since(n.reported) < replicaReportAge {
			full = append(full, n)
		}
	}
	return full
}

func (sp *Space) fitsCheckpoint(bytes int64) bool {
	const engineOverhead = 256 << 10
	return sp.available(0) > bytes+bytes/8+engineOverhead
}

// roomToRelocate returns how many bytes of messages may be copied before their old packs are freed.
// On a full disk that is a part of the reserve. The rest is for acknowledgements and the state.
func (sp *Space) roomToRelocate() int64 {
	room := sp.available(0) - min(sp.reserve/4, maxBallast/2)
	return room - room/8
}

// AdmitSend reports why new messages of the given size cannot be stored now.
func (s *Store) AdmitSend(bytes int64, settling bool) error {
	if err := s.journal.writer.CheckBacklog(); err != nil {
		return err
	}
	return s.checkRoom(bytes, settling)
}

// AdmitSettling does the same for work that drains a queue.
func (s *Store) AdmitSettling(bytes int64) error { return s.checkRoom(bytes, true) }

// checkRoom reports why a disk cannot take messages of the given size. Settling
// work, such as a move to the dead message queue, may use half the reserve.
func (s *Store) checkRoom(bytes int64, settling bool) error {
	// A message is in the journal and in its stream at once, for a while.
	promised := 2*bytes + s.unwrittenBytes() + s.queueLogs.uncopiedBytes()
	full, found := s.fullDisk(promised, settling)
	if !found {
		return nil
	}
	s.checkpoints.startEarly()
	if full.free-promised+2*bytes < full.kept(settling) {
		s.queueLogs.dropSnapshots()
	}
	which := "the disk"
	if full.node != "" {
		which = fmt.Sprintf("the disk of node %q", full.node)
	}
	return fault.New(fault.Full, "%s has %d KiB free, of which %d KiB are kept so that consumers can drain",
		which, max(full.free, 0)>>10, full.kept(settling)>>10)
}

// fullDisk lets any replica stop sends, since it would otherwise drop out and leave the group
// one failure from an outage. Settling goes on while a majority has room, as it does with a node down.
func (s *Store) fullDisk(bytes int64, settling bool) (_ nodeSpace, found bool) {
	own := nodeSpace{free: s.Space.available(measureEvery), reserve: s.Space.reserve}
	if own.free-bytes < own.kept(settling) {
		return own, true
	}
	full := s.Space.fullReplicas(bytes, settling)
	if len(full) == 0 || (settling && len(full) <= s.Cluster.Replicas/2) {
		return nodeSpace{}, false
	}
	return full[0], true
}

// Usage returns the bytes that are free, and those of them that are kept for settling. Both are 0 if the disk is not seen.
func (sp *Space) Usage() (free, reserve int64) {
	if sp == nil || sp.dir == "" {
		return 0, 0
	}
	return sp.available(measureEvery), sp.reserve
}
