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
  - {match: ">", max_messages: 5, max_bytes: 1KiB, ttl: 1m, max_delivery_num: 3, mode: serial, when_full: wait, expired: delete, delete_when_idle: 1h}
  - {match: "queue://free.>", max_messages: 0, max_bytes: 0, ttl: 0, max_delivery_num: 0, mode: parallel, when_full: fail, expired: dmq, delete_when_idle: 0}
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
		Serial: true, WhenFull: routing.Wait, DeleteExpired: true, DeleteWhenIdle: time.Hour,
	}
	dropping := limited
	dropping.WhenFull = routing.Drop
	for d, want := range map[message.Destination]routing.Policy{
		{Name: "plain"}:               limited,
		{Name: "free.a"}:              {WhenFull: routing.Fail},
		{Name: "prices", Topic: true}: dropping,
		{Name: "own.*"}:               {WhenFull: routing.Wait, DeleteExpired: true, DeleteWhenIdle: time.Hour},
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

func TestABadPolicyInAFileIsRefused(t *testing.T) {
	for policy, want := range map[string]string{
		`{ttl: 1s}`:                             "policies: item 1 has no match",
		`orders`:                                "expected a policy's keys, such as match",
		`{match: "topic://a.>.b"}`:              `item 1 ("topic://a.>.b"): match: `,
		`{match: "a,b"}`:                        "is not one pattern",
		`{match: a, exclusive: true}`:           `unknown key "exclusive"`,
		`{match: a, forward: [{to: b}]}`:        `unknown key "forward"`,
		`{match: a, max_messages: -1}`:          "max_messages: -1 is negative",
		`{match: a, delete_when_idle: -1s}`:     "delete_when_idle: -1s is negative",
		`{match: a, when_full: block}`:          "expected fail, wait or drop",
		`{match: a, expired: keep}`:             "expected dmq or delete",
		`{match: "queue://a", when_full: drop}`: "drop is only for topics",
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
