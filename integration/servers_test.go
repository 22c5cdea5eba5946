package integration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/postbag/postbag/adapter"
)

// serverRole is a plain nats-server, with the text of its configuration file.
type serverRole struct{ Config string }

func (s *serverRole) play(ctx context.Context) error {
	options := &server.Options{NoSigs: true}
	if err := options.ProcessConfigString(s.Config); err != nil {
		return err
	}
	running, err := server.NewServer(options)
	if err != nil {
		return err
	}
	running.Start()
	if !running.ReadyForConnections(waitLimit) {
		return errors.New("the server did not start")
	}
	fmt.Println("ready")
	<-ctx.Done()
	running.Shutdown()
	return nil
}

// natsCluster is a JetStream cluster such as a user has, with the account APP.
type natsCluster struct {
	t         testing.TB
	log       logBuffer
	addresses []string
	configs   []string
	servers   []*process
}

const natsPassword = "pass-word"

func newNATSCluster(t testing.TB, count int, maxPayload, accountLimits string) *natsCluster {
	c := &natsCluster{t: t, servers: make([]*process, count)}
	var routes []string
	for range count {
		c.addresses, routes = append(c.addresses, freeAddress()), append(routes, freeAddress())
	}
	for i := range count {
		config := fmt.Sprintf(`server_name: s%d, listen: %q, max_payload: %s, jetstream { store_dir: %q, sync_interval: always }
			accounts { APP { jetstream: { %s }, users: [{user: app, password: %q}] } }
			`, i, c.addresses[i], maxPayload, t.TempDir(), accountLimits, natsPassword)
		if count > 1 {
			config += fmt.Sprintf(`cluster { name: theirs, listen: %q, routes: ["nats-route://%s"] }`, routes[i], strings.Join(routes, `", "nats-route://`))
		}
		c.configs = append(c.configs, config)
		c.start(i)
	}
	return c
}

func (c *natsCluster) start(i int) {
	c.servers[i] = spawn(c.t, role{Server: &serverRole{c.configs[i]}}, &c.log)
	c.servers[i].expect("ready")
}

func (c *natsCluster) url() string {
	prefix := "nats://app:" + natsPassword + "@"
	return prefix + strings.Join(c.addresses, ","+prefix)
}

func (c *natsCluster) config(config adapter.Config) adapter.Config {
	config.HA = adapter.HAConfig{Mode: adapter.External, URL: c.url()}
	config.DataDir = cmp.Or(config.DataDir, c.t.TempDir())
	return config
}
