package native

import (
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// ServeReload takes requests to reload a node, one at a time, until conn is closed. endpoint is that of its status.
// reload checks the user's right, and calls answer once. By its return, the answer has reached the NATS server.
func ServeReload(conn *nats.Conn, endpoint string, reload func(user string, answer func(error))) error {
	return serveEndpoint(conn, wire.ReloadEndpoint(endpoint), func(user string, answer func([]byte)) {
		reload(user, func(err error) {
			var outcome wire.Reloaded
			if err != nil {
				refusal := fault.Flatten(err)
				outcome = wire.Reloaded{Kind: refusal.Kind, Refusal: refusal.Text}
			}
			answer(wire.Result(outcome))
			_ = conn.FlushTimeout(time.Second) // the asker times out
		})
	})
}
