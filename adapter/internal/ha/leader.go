package ha

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
)

// Leader elects the node whose server leads the journal. A failover then takes
// one Raft election and no lease on top, and the master's writes start locally.
type Leader struct {
	// Engine returns the node's server, which is replaced after a failed write.
	Engine func() *engine.Engine
	Nodes  int
	// Node is this one's name, and Dir and Space are its data directory's.
	Node, Dir string
	Space     *jetstream.Space

	reports *reports
}

// Try implements Elector.
func (l *Leader) Try(ctx context.Context) (*Term, error) {
	e := l.Engine()
	if l.reports == nil || l.reports.engine != e {
		var err error
		l.reports, err = exchangeReports(e, l.Node, l.Dir, l.Space)
		if err != nil {
			return nil, err
		}
	}
	if e.Leads(jetstream.JournalStream) {
		t := newTerm(func() { e.StepDown(jetstream.JournalStream) })
		t.watch(100*time.Millisecond, func() error {
			if !e.Leads(jetstream.JournalStream) {
				return cmp.Or(e.Broken(), errors.New("this node no longer leads the journal"))
			}
			return e.Broken()
		})
		return t, nil
	}
	reachable := e.Reachable()
	if reachable <= l.Nodes/2 {
		return nil, &Standby{Reason: fmt.Sprintf("there is no quorum: %d of the %d ha.nodes are connected, with the same ha.secret and each its own ha.node", reachable, l.Nodes)}
	}
	if reachable < l.Nodes {
		return nil, &Standby{Reason: fmt.Sprintf("this node does not lead the journal, and %d of the %d ha.nodes are connected: "+
			"a first start needs all, and so does an election while a node has an empty disk", reachable, l.Nodes)}
	}
	if e.Lacks(jetstream.JournalStream) {
		if err := l.reports.checkBackups(l.Nodes); err != nil {
			return nil, err
		}
		_ = l.createJournal(ctx, e) // the cluster may still be forming; the next try asks again
	}
	return nil, &Standby{Reason: "this node does not lead the journal"}
}

func (l *Leader) createJournal(ctx context.Context, e *engine.Engine) error {
	conn, err := e.ConnectStore()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return jetstream.CreateJournal(ctx, conn, l.Nodes)
}

// Pause implements Elector.
func (*Leader) Pause() time.Duration { return 25 * time.Millisecond }

// Close implements Elector. The engine has stopped.
func (l *Leader) Close() {
	if l.reports != nil {
		l.reports.sender.Wait()
	}
}
