package native

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/wire"
)

// ServeStatus answers questions about a node until conn is closed. Like a Server, it
// answers on the asker's own subject, never on one that the asker names.
func ServeStatus(conn *nats.Conn, name string, users *access.Users, status func() wire.NodeStatus) error {
	const maxWaiting = 256
	prefix := wire.ToStatus + name + "."
	questions, err := conn.Subscribe(prefix+"*.*", func(m *nats.Msg) {
		address := strings.TrimPrefix(m.Subject, prefix)
		s := status()
		if rights := users.Rights(wire.UserOf(address)); rights == nil || !rights.SeesAll() {
			s.Serving = wire.Serving{}
		}
		_ = conn.Publish(wire.ToClient+address, wire.Result(s)) // the asker times out
	})
	if err == nil {
		err = errors.Join(questions.SetPendingLimits(maxWaiting, maxWaiting<<10), conn.Flush())
	}
	if err != nil {
		return fmt.Errorf("open the status endpoint: %w", err)
	}
	return nil
}
