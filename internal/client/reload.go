package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// reloadTarget is a node that is to reload.
type reloadTarget struct {
	NodeReport
	// node is nil if nothing leads to it.
	node *nodeConn
}

// Reload has every server of a URL read its configuration again, and the other replicas of their group. A report's
// Status is from before that. A node that the URL lacks has a report without one, which says so if it is out of reach.
func Reload(ctx context.Context, o Options) ([]NodeReport, error) {
	o, err := o.resolved()
	if err != nil {
		return nil, err
	}
	greeting, stop := halfOfTheTime(ctx) // so that a silent node leaves the others time to reload
	defer stop()
	targets := make([]*reloadTarget, len(o.servers))
	var asking sync.WaitGroup
	for i, server := range o.servers {
		t := &reloadTarget{NodeReport{URL: server}, newNodeConn(ctx, o, server)}
		defer t.node.close()
		targets[i] = t
		asking.Go(func() {
			defer context.AfterFunc(greeting, t.node.giveUp)()
			t.Status, t.Err = t.node.askStatus()
		})
	}
	asking.Wait()
	if o.InProcess == nil && o.Through == nil { // those stand for one node
		targets = append(targets, unlistedNodes(ctx, targets)...)
	}
	for round := range lastRound + 1 {
		for _, t := range targets {
			if t.round() == round && t.Err == nil {
				asking.Go(func() { t.Err = t.node.reload() })
			}
		}
		asking.Wait()
	}
	reports := make([]NodeReport, len(targets))
	for i, t := range targets {
		reports[i] = t.NodeReport
	}
	return reports, nil
}

const lastRound = 2

// round puts the master first. It then takes a revoked user's messages back uncharged, before a standby closes that
// user's sockets. The URL's standbys come last, since the socket that leads to the others may be among those.
func (t *reloadTarget) round() int {
	switch {
	case t.Status.Role != wire.Standby:
		return 0
	case t.URL == "":
		return 1
	}
	return lastRound
}

// unlistedNodes returns the nodes that the listed ones know of. Only a replicated group knows all of its own, and can reach them.
func unlistedNodes(ctx context.Context, listed []*reloadTarget) (unlisted []*reloadTarget) {
	var via *reloadTarget
	answered := map[string]bool{}
	for _, t := range listed {
		if t.Err != nil {
			continue
		}
		answered[t.Status.Node] = true
		if via == nil || via.Status.Role != wire.Standby {
			via = t
		}
	}
	if via == nil {
		return nil
	}
	status := via.Status
	if len(answered) < status.GroupSize {
		unlisted = otherReplicas(ctx, via.node, answered)
	}
	const advice = "list every node in the URL, or send the others SIGHUP"
	switch known := len(answered) + len(unlisted); {
	case slices.ContainsFunc(listed, func(t *reloadTarget) bool { return t.Err != nil }): // that one may be any of them
	case known < status.GroupSize:
		err := fault.New(fault.Unavailable, "only %d of the group's %d nodes are known, since no master has named the rest: %s", known, status.GroupSize, advice)
		unlisted = append(unlisted, &reloadTarget{NodeReport: NodeReport{Err: err}})
	case status.GroupSize == 0 && status.Master != "" && !answered[status.Master]:
		master := wire.NodeStatus{Node: status.Master, Role: wire.Master}
		err := fault.New(fault.Unavailable, "a standby cannot pass a reload on: %s", advice)
		unlisted = append(unlisted, &reloadTarget{NodeReport: NodeReport{Status: master, Err: err}})
	}
	return unlisted
}

// otherReplicas learns their names from the master, and asks each for its status through the group's routes.
func otherReplicas(ctx context.Context, via *nodeConn, answered map[string]bool) (others []*reloadTarget) {
	ctx, stop := halfOfTheTime(ctx)
	defer stop()
	master, _ := AskEndpoint(ctx, via.conn, wire.MasterEndpoint, via.user) // without one, the group is reported as incomplete
	var asking sync.WaitGroup
	for _, replica := range master.Replicas {
		if answered[replica.Node] {
			continue
		}
		node := *via
		node.endpoint = wire.ReplicaEndpoint(replica.Node)
		t := &reloadTarget{node: &node}
		others = append(others, t)
		asking.Go(func() {
			t.Status, t.Err = AskEndpoint(ctx, node.conn, node.endpoint, node.user)
			if t.Err != nil {
				t.Status.Node = replica.Node
				t.Err = fault.New(fault.Unavailable, "it does not answer through %s: it may be down, or too old for reloading", via.transport.server)
			}
		})
	}
	asking.Wait()
	return others
}

func halfOfTheTime(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, has := ctx.Deadline(); has {
		return context.WithTimeout(ctx, time.Until(deadline)/2)
	}
	return context.WithTimeout(ctx, 2*loginTimeout)
}

func (n *nodeConn) giveUp() { n.transport.end(errors.New("the node did not answer in time")) }

func (n *nodeConn) reload() error {
	var outcome wire.Reloaded
	switch err := ask(n.transport.ctx, n.conn, wire.ReloadEndpoint(n.endpoint), n.user, &outcome); {
	case errors.Is(err, errNotServing):
		return fault.New(fault.InvalidArgument, "the broker at %s is too old for reloading: upgrade it", n.transport.server)
	case err != nil:
		return fault.New(fault.OutcomeUnknown, "the node may have reloaded: %v", err)
	case outcome.Refusal != "":
		return &fault.Error{Kind: outcome.Kind, Text: outcome.Refusal}
	}
	return nil
}
