package adapter

import (
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

func TestPoliciesOfAFileReachTheRules(t *testing.T) {
	c, err := LoadConfig(writeConfigFile(t, "yaml", `
policies:
  - {match: ">", max_messages: 5, max_bytes: 1KiB, ttl: 1m, max_delivery_num: 3, mode: serial, when_full: wait, expired: delete, delete_when_idle: 1h, exclusive: true}
  - {match: "queue://free.>", max_messages: 0, max_bytes: 0, ttl: 0, max_delivery_num: 0, mode: parallel, when_full: fail, expired: dmq, delete_when_idle: 0, exclusive: false}
  - {match: "topic://prices", when_full: DROP}
queues:
  - {name: plain}
  - {name: "own.*", max_messages: 0, max_bytes: 0, ttl: 0, max_delivery_num: 0, mode: parallel}
`))
	if err == nil {
		c, err = c.resolved()
	}
	if err != nil {
		t.Fatal(err)
	}
	o := c.brokerOptions()
	table := routing.NewTable[int](routing.Options{MaxDeliveryNum: o.MaxDeliveryNum, Rules: o.Policies})
	declared := map[string]wire.QueueSettings{}
	for _, q := range o.Queues {
		declared[q.Name] = q.Settings
	}
	limited := routing.Policy{
		MaxMessages: 5, MaxBytes: 1024, TTL: time.Minute, DeliveryLimit: 3,
		Serial: true, WhenFull: routing.Wait, DeleteExpired: true, DeleteWhenIdle: time.Hour, Exclusive: true,
	}
	dropping := limited
	dropping.WhenFull = routing.Drop
	for d, want := range map[message.Destination]routing.Policy{
		{Name: "plain"}:               limited,
		{Name: "free.a"}:              {WhenFull: routing.Fail},
		{Name: "prices", Topic: true}: dropping,
		{Name: "own.*"}:               {WhenFull: routing.Wait, DeleteExpired: true, DeleteWhenIdle: time.Hour, Exclusive: true},
		{Name: "own.a"}:               limited,
	} {
		if got := table.Policy(d, declared[d.Name], false); got != want {
			t.Errorf("%v has %+v, want %+v", d, got, want)
		}
	}
}

func TestPoliciesInAPropertiesFileKeepTheirOrder(t *testing.T) {
	path := writeConfigFile(t, "properties", "policies.10.match=b\npolicies.2.match=a.>\npolicies.2.ttl=0")
	assertLoads(t, path, Config{Policies: []PolicyConfig{{Match: "a.>", TTL: Unlimited}, {Match: "b"}}})
}

func TestEveryFormatListsAPolicysTargets(t *testing.T) {
	want := Config{Policies: []PolicyConfig{{Match: "a", Exclusive: true, Forward: []ForwardConfig{{To: "b"}, {To: "topic://c", Selector: "x = 'y'"}}}}}
	for format, text := range map[string]string{
		"yaml":       "policies:\n- match: a\n  exclusive: true\n  forward:\n  - to: b\n  - to: topic://c\n    selector: >\n      x = 'y'\n",
		"json":       `{"policies": [{"match": "a", "exclusive": true, "forward": [{"to": "b"}, {"to": "topic://c", "selector": "x = 'y'"}]}]}`,
		"toml":       "[[policies]]\nmatch = 'a'\nexclusive = true\nforward = [{to = 'b'}, {to = 'topic://c', selector = \"x = 'y'\"}]",
		"properties": "policies.0.match=a\npolicies.0.exclusive=true\npolicies.0.forward.2.to=b\npolicies.0.forward.10.to=topic://c\npolicies.0.Forward.10.selector=x = 'y'",
	} {
		t.Run(format, func(t *testing.T) { assertLoads(t, writeConfigFile(t, format, text), want) })
	}
}

func TestATargetWithoutAKindHasThatOfTheMatch(t *testing.T) {
	for _, c := range []struct {
		match, to string
		isTopic   bool
	}{{"a", "b", false}, {"topic://a", "b", true}, {"topic://a", "queue://b", false}, {"a", "topic://b", true}} {
		got := PolicyConfig{Match: c.match, Forward: []ForwardConfig{{To: c.to}}}.forwards()[0].To
		if want := (message.Destination{Name: "b", Topic: c.isTopic}); got != want {
			t.Errorf("from %s, %s is %v, want %v", c.match, c.to, got, want)
		}
	}
}

func TestABadPolicyInAFileIsRefused(t *testing.T) {
	for policy, want := range map[string]string{
		`{ttl: 1s}`:                                                      "policies: item 1 has no match",
		`orders`:                                                         "expected a policy's keys, such as match",
		`{match: "topic://a.>.b"}`:                                       `item 1 ("topic://a.>.b"): match: `,
		`{match: "a,b"}`:                                                 "is not one pattern",
		`{match: "topic://a", exclusive: true}`:                          "Exclusive (exclusive): it is only for queues",
		`{match: a, forward: []}`:                                        "forward: the list is empty",
		`{match: a, forward: [b]}`:                                       "expected a target's keys, such as to",
		`{match: a, forward: [{selector: x}]}`:                           "forward: item 1 has no to",
		`{match: a, forward: [{to: "b.>"}]}`:                             `"b.>" is a pattern`,
		`{match: a, forward: [{to: "b,c"}]}`:                             `"b,c" is not one name`,
		`{match: a, forward: [{to: "topic:b"}]}`:                         `"topic:b" is not one name`,
		`{match: a, forward: [{to: $TMP.b}]}`:                            "kept for temporary destinations",
		`{match: a, forward: [{to: DMQ}]}`:                               "it is the dead message queue",
		`{match: a, forward: [{to: b, selector: "x >"}]}`:                `item 1 ("b"): selector: `,
		`{match: a, forward: [{to: b}]}, {match: b, forward: [{to: a}]}`: `a cycle: queue "b" to queue "a" to queue "b"`,
		`{match: a, max_messages: -1}`:                                   "max_messages: -1 is negative",
		`{match: a, delete_when_idle: -1s}`:                              "delete_when_idle: -1s is negative",
		`{match: a, when_full: block}`:                                   "expected fail, wait or drop",
		`{match: a, expired: keep}`:                                      "expected dmq or delete",
		`{match: "queue://a", when_full: drop}`:                          "drop is only for topics",
	} {
		t.Run(want, func(t *testing.T) {
			c, err := LoadConfig(writeConfigFile(t, "yaml", "policies: ["+policy+"]"))
			if err == nil {
				_, err = c.resolved()
			}
			assertConfigError(t, err, want)
		})
	}
}

func TestABadPolicyInCodeIsRefused(t *testing.T) {
	for want, p := range map[string]PolicyConfig{
		`policy 1 (""): Match (match): it is required`:           {},
		"it contradicts NoExclusive":                             {Match: "a", Exclusive: true, NoExclusive: true},
		`target 1 (""): To (to): it is required`:                 {Match: "a", Forward: []ForwardConfig{{}}},
		`target 1 ("b"): Selector (selector): `:                  {Match: "a", Forward: []ForwardConfig{{To: "b", Selector: "("}}},
		"it has 65 targets, and the limit is 64":                 {Match: "a", Forward: make([]ForwardConfig, 65)},
		"* and > must be whole":                                  {Match: "orders*"},
		"MaxMessages (max_messages): -2 is negative":             {Match: "a", MaxMessages: -2},
		"MaxBytes (max_bytes): -2 is negative":                   {Match: "a", MaxBytes: -2},
		"TTL (ttl): -1s is negative":                             {Match: "a", TTL: -time.Second},
		"MaxDeliveryNum (max_delivery_num): 513 is out of range": {Match: "a", MaxDeliveryNum: 513},
		`Mode (mode): "fifo" is not one of`:                      {Match: "a", Mode: "fifo"},
		`WhenFull (when_full): "block" is not one of`:            {Match: "a", WhenFull: "block"},
		`Expired (expired): "keep" is not one of`:                {Match: "a", Expired: "keep"},
		"DeleteWhenIdle (delete_when_idle): -1s is negative":     {Match: "a", DeleteWhenIdle: -time.Second},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := Config{Policies: []PolicyConfig{p}}.resolved()
			assertConfigError(t, err, "Policies (policies)", want)
		})
	}
}
