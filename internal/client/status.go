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
			node := newNodeConn(ctx, o, server)
			defer node.close()
			reports[i].Status, reports[i].Err = node.askStatus()
		})
	}
	asking.Wait()
	return reports, nil
}

// nodeConn is a connection to one server, for requests that need no master.
type nodeConn struct {
	transport *transport
	user      string
	// askStatus sets these.
	conn     *nats.Conn
	endpoint string
}

func newNodeConn(ctx context.Context, o Options, server string) *nodeConn {
	return &nodeConn{transport: (&Conn{options: o, ctx: ctx}).newTransport(server), user: o.User}
}

func (n *nodeConn) close() {
	if n.conn != nil {
		n.conn.Close()
	}
	n.transport.end(nil)
}

// askStatus connects first.
func (n *nodeConn) askStatus() (status wire.NodeStatus, err error) {
	t := n.transport
	n.conn, err = t.connectNATS(t)
	if err != nil {
		return status, asUnavailable(t.failDial(err))
	}
	n.endpoint = n.conn.ConnectedServerId()
	status, err = AskEndpoint(t.ctx, n.conn, n.endpoint, n.user)
	if errors.Is(err, errNotServing) { // a server that is not Postbag's own has no endpoint, but may lead to the master's
		n.endpoint = wire.MasterEndpoint
		return AskEndpoint(t.ctx, n.conn, n.endpoint, n.user)
	}
	return status, err
}

// AskEndpoint asks one status endpoint, on a connection of the given user.
func AskEndpoint(ctx context.Context, conn *nats.Conn, endpoint, user string) (status wire.NodeStatus, err error) {
	err = ask(ctx, conn, endpoint, user, &status)
	return status, err
}

func ask[T any](ctx context.Context, conn *nats.Conn, endpoint, user string, result *T) error {
	address := wire.NewAddress(user)
	answers, err := conn.SubscribeSync(wire.ToClient + address)
	if err != nil {
		return asUnavailable(err)
	}
	defer func() { _ = answers.Unsubscribe() }()
	var answer *nats.Msg
	err = conn.PublishRequest(wire.ToStatus+endpoint+"."+address, answers.Subject, nil)
	if err == nil {
		answer, err = answers.NextMsgWithContext(ctx)
	}
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return errNotServing
	case err != nil:
		return asUnavailable(fmt.Errorf("no answer came: %w", err))
	}
	return json.Unmarshal(answer.Data, result)
}
