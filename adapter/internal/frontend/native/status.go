package native

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/wire"
)

// ServeStatus answers questions about a node until conn is closed.
func ServeStatus(conn *nats.Conn, name string, users *access.Users, status func() wire.NodeStatus) error {
	return serveEndpoint(conn, name, func(user string, answer func([]byte)) {
		s := status()
		if rights := users.Rights(user); rights == nil || !rights.SeesAll() {
			s.Serving = wire.Serving{}
		}
		answer(wire.Result(s))
	})
}

// serveEndpoint, like a Server, answers on the asker's own subject, never on one that the asker names.
func serveEndpoint(conn *nats.Conn, name string, handle func(user string, answer func([]byte))) error {
	const maxWaiting = 256
	prefix := wire.ToStatus + name + "."
	questions, err := conn.Subscribe(prefix+"*.*", func(m *nats.Msg) {
		address := strings.TrimPrefix(m.Subject, prefix)
		handle(wire.UserOf(address), func(answer []byte) {
			_ = conn.Publish(wire.ToClient+address, answer) // the asker times out
		})
	})
	if err == nil {
		err = errors.Join(questions.SetPendingLimits(maxWaiting, maxWaiting<<10), conn.Flush())
	}
	if err != nil {
		return fmt.Errorf("open the status endpoint: %w", err)
	}
	return nil
}
