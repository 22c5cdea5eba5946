package jetstream

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/postbag/postbag/internal/fault"
)

const (
	// The reserve is a sixteenth of the disk, within these bounds.
	minReserve = 4 << 20
	maxReserve = 128 << 20
	maxBallast = 8 << 20
	// maxUnwritten bounds the messages that wait in memory for a slow disk.
	maxUnwritten = 512 << 20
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

	mu       sync.Mutex
	free     int64
	measured time.Time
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

func (p *Space) ballast() string { return filepath.Join(p.dir, "ballast") }

// Tend gives up the ballast when the disk is full, and takes it back when
// there is room again.
func (p *Space) Tend() {
	if p.dir == "" {
		return
	}
	size := min(p.reserve/2, maxBallast)
	free := p.available(0)
	if info, err := os.Stat(p.ballast()); (err == nil && info.Size() == size) || free < p.reserve+size {
		return
	}
	// Without the ballast the broker still runs, only with less to fall back on.
	_ = os.WriteFile(p.ballast(), make([]byte, size), 0o600)
}

// available returns the free bytes, by a reading no older than maxAge.
func (p *Space) available(maxAge time.Duration) int64 {
	if p.dir == "" {
		return math.MaxInt64
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.measured) < maxAge {
		return p.free
	}
	p.measure()
	if p.free < p.reserve/4 && os.Remove(p.ballast()) == nil {
		p.measure()
	}
	return p.free
}

func (p *Space) measure() {
	// If the directory cannot be read, the next write will say why.
	if usage, err := disk.Usage(p.dir); err == nil {
		p.free = int64(usage.Free)
		p.measured = time.Now()
	}
}

func (p *Space) wrote(bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free -= bytes
	for i := range p.replicas {
		p.replicas[i].free -= bytes
	}
}

// NoteReplica takes another node's Usage, which must come again well within two seconds.
func (p *Space) NoteReplica(node string, free, reserve int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i, known := slices.BinarySearchFunc(p.replicas, node, func(n nodeSpace, name string) int { return strings.Compare(n.node, name) })
	if !known {
		p.replicas = slices.Insert(p.replicas, i, nodeSpace{})
	}
	p.replicas[i] = nodeSpace{node, free, reserve, time.Now()}
}

// fullReplicas returns the other nodes that are up, and cannot take so many bytes.
func (p *Space) fullReplicas(bytes int64, settling bool) (full []nodeSpace) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, n := range p.replicas {
		if n.free-bytes < n.kept(settling) && time.Since(n.reported) < replicaReportAge {
			full = append(full, n)
		}
	}
	return full
}

// batchBytes bounds an atomic batch, which the engine stages on the disk too.
func (p *Space) batchBytes() int { return int(min(p.reserve/4, 4<<20)) }

func (p *Space) fitsCheckpoint(bytes int64) bool {
	const engineOverhead = 256 << 10
	staged := min(bytes, parallelStreams*int64(p.batchBytes()))
	return p.available(0) > bytes+bytes/8+staged+engineOverhead
}

// AdmitSend reports why new messages of the given size cannot be stored now.
func (s *Store) AdmitSend(bytes int64) error {
	if s.unwritten() > maxUnwritten {
		return fault.New(fault.Full, "more than %d MiB are waiting for the disk", maxUnwritten>>20)
	}
	return s.checkRoom(bytes, false)
}

// AdmitSettling does the same for work that drains a queue.
func (s *Store) AdmitSettling(bytes int64) error { return s.checkRoom(bytes, true) }

// checkRoom reports why a disk cannot take messages of the given size. Settling
// work, such as a move to the dead message queue, may use half the reserve.
func (s *Store) checkRoom(bytes int64, settling bool) error {
	// A message is in the journal and in its stream at once, for a while.
	promised := 2*bytes + s.unwritten() + s.shelves.unshelvedBytes()
	full, found := s.fullDisk(promised, settling)
	if !found {
		return nil
	}
	s.checkpoints.hasten()
	if full.free-promised+2*bytes < full.kept(settling) {
		s.shelves.dropSnapshots()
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
func (p *Space) Usage() (free, reserve int64) {
	if p == nil || p.dir == "" {
		return 0, 0
	}
	return p.available(measureEvery), p.reserve
}
