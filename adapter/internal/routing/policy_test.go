package routing

import (
	"testing"
	"time"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

func TestALaterRuleWinsAndAQueuesOwnSettingsWinOverAll(t *testing.T) {
	table := NewTable[int](Options{DMQ: "DMQ", MaxDeliveryNum: 10, Rules: []Rule{
		{Match: "a.>", MaxMessages: 1, MaxBytes: 2, TTL: time.Second, Serial: On, WhenFull: Drop},
		{Match: "a.later", MaxMessages: 3, TTL: Unlimited, MaxDeliveryNum: Unlimited, Serial: Off, WhenFull: Wait},
		{Match: "DMQ", MaxMessages: 4, TTL: time.Second, MaxDeliveryNum: 1, DeleteWhenIdle: time.Second},
	}})
	for _, c := range []struct {
		to   message.Destination
		own  wire.QueueSettings
		want Policy
	}{
		{to: message.Destination{Name: "b"}, want: Policy{DeliveryLimit: 10, WhenFull: Fail}},
		{to: message.Destination{Name: "a.later"}, want: Policy{MaxMessages: 3, MaxBytes: 2, WhenFull: Wait}},
		{to: message.Destination{Name: "DMQ"}, want: Policy{MaxMessages: 4, WhenFull: Fail}},
		{
			to:   message.Destination{Name: "a.x"},
			want: Policy{MaxMessages: 1, MaxBytes: 2, TTL: time.Second, DeliveryLimit: 10, Serial: true, WhenFull: Fail},
		}, {
			to:   message.Destination{Name: "a.x", Topic: true},
			want: Policy{MaxMessages: 1, MaxBytes: 2, TTL: time.Second, DeliveryLimit: 10, Serial: true, WhenFull: Drop},
		}, {
			to:   message.Destination{Name: "a.later"},
			own:  wire.QueueSettings{MaxMessages: 7, TTL: time.Hour, MaxDeliveryNum: 2, Serial: true},
			want: Policy{MaxMessages: 7, MaxBytes: 2, TTL: time.Hour, DeliveryLimit: 2, Serial: true, WhenFull: Wait},
		},
	} {
		if got := table.Policy(c.to, c.own, false); got != c.want {
			t.Errorf("%v with %+v has %+v, want %+v", c.to, c.own, got, c.want)
		}
	}
}

func TestA1_WhatAPolicyMatches(t *testing.T) {
	for _, c := range []struct {
		match, name                string
		exact, topic, marker, want bool
	}{
		{match: "a.>", name: "a.b.c", want: true},
		{match: "a.>", name: "a", want: true},
		{match: "a.>", name: "ab"},
		{match: "a.*", name: "a.b", want: true},
		{match: "a.*", name: "a"},
		{match: "a.*", name: "a.b.c"},
		{match: "a.*", exact: true, name: "a.b"},
		{match: "a.*", exact: true, name: "a.*", want: true},
		{match: "queue://a", name: "a", want: true},
		{match: "queue://a", name: "a", topic: true},
		{match: "topic://a", name: "a"},
		{match: "topic://a", name: "a", topic: true, want: true},
		{match: ">", name: "DMQ"},
		{match: "DMQ.>", name: "DMQ"},
		{match: "DMQ", name: "DMQ", want: true},
		{match: ">", name: "DMQ", topic: true, want: true},
		{match: ">", name: message.ImportQueue},
		{match: ">", name: "relay", marker: true},
		{match: ">", name: message.TemporaryPrefix + "a"},
		{match: ">", name: message.TemporaryPrefix + "a", topic: true},
		{match: ">", name: ""},
	} {
		table := NewTable[int](Options{DMQ: "DMQ", Rules: []Rule{{Match: c.match, Exact: c.exact, MaxMessages: 1}}})
		policy := table.Policy(message.Destination{Name: c.name, Topic: c.topic}, wire.QueueSettings{}, c.marker)
		if got := policy.MaxMessages == 1; got != c.want {
			t.Errorf("%+v: matches = %t", c, got)
		}
	}
}
