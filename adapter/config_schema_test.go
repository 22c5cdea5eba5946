package adapter

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/postbag/postbag/adapter/internal/configfile"
)

// everyKey need not make sense: settings that depend on each other are left to Start.
const everyKey = `
name: a
data: /a
listen: a:1
http: a:2
http_hosts: [a]
openwire: a:3
stomp: a:13
stomp_websocket: a:14
stomp_origins: [https://a]
persistent: false
sync: periodic
auto_create: false
dead_message_queue: "%s"
max_delivery_num: 1
max_memory: 1
idempotency_window: 1s
auto_delete_message: true
allow_anonymous: true
queues:
  - {name: a, max_messages: 1, max_bytes: 1, ttl: 1s, max_delivery_num: 1, mode: serial, transfer:
      {peer: b, queue: a, qos: in_order, lifetime: 1s, resend_interval: 1s, resend_count: 1, long_resend_interval: 1s}}
policies:
  - {match: a, max_messages: 1, max_bytes: 1, ttl: 1s, max_delivery_num: 1, mode: serial, when_full: wait, limit_durable: false, expired: delete, delete_when_idle: 1s,
      exclusive: %s, forward: [{to: b, selector: a = 1}]}
tls: {cert: a, key: a, ca: a, one_way: [http]}
link: {listen: "a:4", secret: a, peers: [{name: b, address: "b:4", secret: b, queues: [a]}]}
network: {discovery: "static:(b:4)", allow: [10.0.0.0/8], max_hops: 1, include: [a], exclude: [b]}
ha: {mode: external, node: a, dsn: a, lease: 1s, listen: "a:5", nodes: ["a:5"], secret: a, url: a, credentials: a, replicas: 1}
users: [{name: a, password: a, send: [a], receive: [a], admin: %s, monitor: true}]
`

// markSet records, for each field at any depth, whether it has ever been other than zero.
func markSet(isSet map[string]bool, path string, v reflect.Value) {
	switch {
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			markSet(isSet, path+"."+field.Name, value)
		}
	case v.Kind() == reflect.Slice && v.Len() > 0:
		markSet(isSet, path, v.Index(0))
	default:
		isSet[path] = isSet[path] || !v.IsZero()
	}
}

// A new setting needs a field in the schema, a parser and a line in configOf.
func TestEveryKeyReachesAFieldOfConfig(t *testing.T) {
	isSet := map[string]bool{}
	for _, text := range []string{fmt.Sprintf(everyKey, "dead", "true", "true"), fmt.Sprintf(everyKey, "", "false", "[a]")} {
		file, err := configfile.Load(writeConfigFile(t, "yaml", text), valueParsers)
		if err != nil {
			t.Fatal(err)
		}
		markSet(isSet, "schema.File", reflect.ValueOf(file))
		markSet(isSet, "Config", reflect.ValueOf(configOf(file)))
	}
	delete(isSet, "Config.Logger")
	for path, set := range isSet {
		if !set {
			t.Errorf("no key of everyKey sets %s", path)
		}
	}
}
