package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/internal/wire"
)

// NodeReport is what one server of a URL said of itself, or why it did not.
type NodeReport struct {
	URL    string
	Status wire.NodeStatus
	Err    error
}

// Survey asks every server of a URL how it is. It needs no master.
func Survey(ctx context.Context, o Options) ([]NodeReport, error) {
	o, err := o.resolved()
	if err != nil {
		return nil, err
	}
	reports := make([]NodeReport, len(o.servers))
	var asking sync.WaitGroup
	for i, server := range o.servers {
		asking.Go(func() {
			reports[i].URL = server
			reports[i].Status, reports[i].Err = askNode(ctx, o, server)
		})
	}
	asking.Wait()
	return reports, nil
}

func askNode(ctx context.Context, o Options, server string) (status wire.NodeStatus, err error) {
	t := (&Conn{options: o, ctx: ctx}).newTransport(server)
	defer t.end(nil)
	conn, err := t.connectNATS(t)
	if err != nil {
		return status, asUnavailable(t.failDial(err))
	}
	defer conn.Close()
	// A server that is not Postbag's own has no status endpoint, but may lead to the master's.
	status, err = AskEndpoint(t.ctx, conn, conn.ConnectedServerId(), o.User)
	if errors.Is(err, errNotServing) {
		return AskEndpoint(t.ctx, conn, wire.MasterEndpoint, o.User)
	}
	return status, err
}

// AskEndpoint asks one status endpoint, on a connection of the given user.
func AskEndpoint(ctx context.Context, conn *nats.Conn, endpoint, user string) (status wire.NodeStatus, err error) {
	address := wire.NewAddress(user)
	answers, err := conn.SubscribeSync(wire.ToClient + address)
	if err != nil {
		return status, asUnavailable(err)
	}
	defer func() { _ = answers.Unsubscribe() }()
	var answer *nats.Msg
	err = conn.PublishRequest(wire.ToStatus+endpoint+"."+address, answers.Subject, nil)
	if err == nil {
		answer, err = answers.NextMsgWithContext(ctx)
	}
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return status, errNotServing
	case err != nil:
		return status, asUnavailable(fmt.Errorf("no answer came: %w", err))
	}
	return status, json.Unmarshal(answer.Data, &status)
}
