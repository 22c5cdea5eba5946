package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// Reload has every server of a URL read its configuration again. A report's Status is from before that.
//
// A standby waits for the master, if that answers. The master then takes a revoked user's messages back uncharged,
// before the standby closes the sockets through which that user has reached it.
func Reload(ctx context.Context, o Options) ([]NodeReport, error) {
	o, err := o.resolved()
	if err != nil {
		return nil, err
	}
	reports := make([]NodeReport, len(o.servers))
	nodes := make([]*nodeConn, len(o.servers))
	greeting, stop := halfOfTheTime(ctx) // so that a silent node leaves the others time to reload
	defer stop()
	var asking sync.WaitGroup
	for i, server := range o.servers {
		reports[i].URL = server
		nodes[i] = newNodeConn(ctx, o, server)
		asking.Go(func() {
			defer context.AfterFunc(greeting, nodes[i].giveUp)()
			reports[i].Status, reports[i].Err = nodes[i].askStatus()
		})
	}
	asking.Wait()
	for _, standbys := range []bool{false, true} {
		for i := range reports {
			if report := &reports[i]; report.Err == nil && (report.Status.Role == wire.Standby) == standbys {
				asking.Go(func() { report.Err = nodes[i].reload() })
			}
		}
		asking.Wait()
	}
	for _, node := range nodes {
		node.close()
	}
	return reports, nil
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
