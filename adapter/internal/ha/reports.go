package ha

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
	"github.com/postbag/postbag/internal/backup"
)

const (
	reportSubject = "POSTBAG_NODES.report"
	reportEvery   = 200 * time.Millisecond
)

// report is what a node of a replicated group tells the others about its data directory.
type report struct {
	Node    string `json:"node"`
	Free    int64  `json:"free"`
	Reserve int64  `json:"reserve"`
	// Backup is the ID of the backup that waits to be loaded, or "".
	Backup string `json:"backup"`
}

// reports is the exchange of reports through one engine. It ends with that engine.
type reports struct {
	engine *engine.Engine
	sender sync.WaitGroup

	mu sync.Mutex
	// backups is by node, this one included.
	backups map[string]string
}

func exchangeReports(e *engine.Engine, node, dir string, space *jetstream.Space) (*reports, error) {
	closed := make(chan struct{})
	conn, err := e.ConnectStore(nats.ClosedHandler(func(*nats.Conn) { close(closed) }))
	if err != nil {
		return nil, err
	}
	r := &reports{engine: e, backups: map[string]string{}}
	_, err = conn.Subscribe(reportSubject, func(m *nats.Msg) {
		var theirs report
		if json.Unmarshal(m.Data, &theirs) != nil {
			return
		}
		if theirs.Node != node {
			space.NoteReplica(theirs.Node, theirs.Free, theirs.Reserve)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.backups[theirs.Node] = theirs.Backup
	})
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("listen to the other nodes: %w", err)
	}
	r.sender.Go(func() {
		for tick := time.Tick(reportEvery); ; {
			_ = conn.Publish(reportSubject, ownReport(node, dir, space)) // the next one makes up for it
			select {
			case <-closed:
				return
			case <-tick:
			}
		}
	})
	return r, nil
}

func ownReport(node, dir string, space *jetstream.Space) []byte {
	space.KeepBallast() // a standby has no checkpoints, which would take its ballast back
	own := report{Node: node}
	own.Free, own.Reserve = space.Usage()
	var err error
	own.Backup, err = backup.ID(jetstream.RestoreFile(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		own.Backup = "unreadable"
	}
	encoded, _ := json.Marshal(own) // strings and numbers cannot fail
	return encoded
}

// checkBackups reports why a new group must not start. A master that
// lacks the backup would serve an empty store in its place.
func (r *reports) checkBackups(nodes int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.backups) < nodes {
		return &Standby{Reason: "this node does not lead the journal"}
	}
	if len(slices.Compact(slices.Sorted(maps.Values(r.backups)))) == 1 {
		return nil
	}
	var holdings []string
	for _, node := range slices.Sorted(maps.Keys(r.backups)) {
		if id := r.backups[node]; id == "" {
			holdings = append(holdings, node+" has none")
		} else {
			holdings = append(holdings, fmt.Sprintf("%s has %.10s", node, id))
		}
	}
	return &Standby{Reason: "the nodes were not restored from one backup (" + strings.Join(holdings, ", ") +
		"): stop each that differs, empty its data directory, and run postbag restore there"}
}
