package migrate

import "testing"

func TestEntriesBecomePolicies(t *testing.T) {
	const (
		inMemory = "<pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>"
		discards = `<deadLetterStrategy><sharedDeadLetterStrategy processExpired="false"/></deadLetterStrategy>`
	)
	entry := func(attributes, content string) string {
		return "<policyEntry " + attributes + ">" + content + "</policyEntry>"
	}
	entries := func(xml string) []input { return []input{broker("", xml)} }
	pending := func(limit string) string { return `<constantPendingMessageLimitStrategy limit="` + limit + `"/>` }
	checkMappings(t, []mapping{{
		name:   "expired messages",
		inputs: samples(t, "discard-expired.xml"),
		yaml:   []string{"policies: - match: queue://> expired: delete"},
	}, {
		name:   "a pending limit",
		inputs: samples(t, "slow-subscriber.xml"),
		yaml:   []string{"policies: - match: topic://> max_messages: 500 when_full: drop limit_durable: false"},
	}, {
		name:   "a pending limit of 0 leaves the prefetch",
		inputs: entries(entry(`topic="a" producerFlowControl="true"`, pending("0"))),
		yaml:   []string{"- match: topic://a max_messages: 32767 when_full: drop"},
	}, {
		name:   "a pending limit by the prefetch",
		inputs: entries(entry(`topic="a" topicPrefetch="100"`, `<prefetchRatePendingMessageLimitStrategy multiplier="2.5"/>`)),
		yaml:   []string{"- match: topic://a max_messages: 250 when_full: drop"},
	}, {
		name:    "pending limits without effect",
		inputs:  entries(entry(`topic="a"`, pending("-1")) + entry(`queue=">"`, pending("5"))),
		notYAML: []string{"policies"},
	}, {
		name:   "flow control",
		inputs: entries(entry(`queue="a.>" producerFlowControl="true"`, "") + entry(`queue="a.b.*" producerFlowControl="false"`, "")),
		yaml:   []string{"- match: queue://a.> when_full: wait - match: queue://a.b.* when_full: fail"},
	}, {
		name:   "flow control is on by default",
		inputs: entries(entry(`queue="a.>" memoryLimit="1mb"`, inMemory)),
		yaml:   []string{"- match: queue://a.> max_bytes: 1MiB when_full: wait"},
	}, {
		name:   "sendFailIfNoSpace",
		inputs: entries(`<systemUsage><systemUsage sendFailIfNoSpace="true"/></systemUsage>` + entry(`queue=">" producerFlowControl="true"`, "")),
		yaml:   []string{"- match: queue://> when_full: fail"},
	}, {
		name:   "idle queues",
		inputs: entries(entry(`queue="a.>" gcInactiveDestinations="true"`, "") + entry(`queue="b.>" gcInactiveDestinations="true" inactiveTimoutBeforeGC="30000"`, "")),
		yaml:   []string{"- match: queue://a.> delete_when_idle: 1m0s - match: queue://b.> delete_when_idle: 30s"},
	}, {
		name:    "an idle topic keeps its durable subscriptions",
		inputs:  entries(`<defaultEntry>` + entry(`gcInactiveDestinations="true"`, "") + `</defaultEntry>`),
		yaml:    []string{"- match: queue://> delete_when_idle: 1m0s"},
		notYAML: []string{"topic"},
	}, {
		name:    "idle subscriptions, whatever their entry",
		inputs:  []input{broker(`offlineDurableSubscriberTimeout="2592000000"`, entry(`topic="a"`, ""))},
		yaml:    []string{"- match: topic://> delete_when_idle: 720h0m0s"},
		notYAML: []string{"topic://a"},
	}, {
		name: "a more specific entry takes nothing over",
		inputs: entries(entry(`queue="a.b"`, "") + entry(`queue="b.b"`, "") +
			entry(`queue="a.>" memoryLimit="1mb" gcInactiveDestinations="true" allConsumersExclusiveByDefault="true"`, inMemory+discards) +
			entry(`topic="*.b"`, "") + entry(`topic=">"`, pending("5"))),
		yaml: []string{`- match: queue://a.b max_bytes: "0" expired: dmq delete_when_idle: 0s exclusive: false` +
			" - match: topic://> max_messages: 5 when_full: drop limit_durable: false - match: topic://*.b max_messages: 0 when_full: wait"},
		notYAML: []string{"queue://b.b"},
	}})
}

func TestOverlap(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"queue://a.>", "queue://a"}:   true,
		{"queue://a.*", "queue://*.b"}: true,
		{"queue://>", "queue://a.b"}:   true,
		{"queue://a.*", "queue://a"}:   false,
		{"queue://a.>", "queue://b.>"}: false,
		{"queue://>", "topic://>"}:     false,
	} {
		if overlap(pair[0], pair[1]) != want || overlap(pair[1], pair[0]) != want {
			t.Errorf("%q: want %t", pair, want)
		}
	}
}
