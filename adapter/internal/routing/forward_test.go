package routing

import (
	"slices"
	"strings"
	"testing"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/selector"
)

func queue(name string) message.Destination { return message.Destination{Name: name} }
func topic(name string) message.Destination { return message.Destination{Topic: true, Name: name} }

func forwarding(match string, targets ...message.Destination) Rule {
	rule := Rule{Match: match}
	for _, to := range targets {
		rule.Forward = append(rule.Forward, Forward{To: to})
	}
	return rule
}

type remoteQueues []string

func (remoteQueues) HoldsMarker(name string) bool          { return name == "a.marker" }
func (r remoteQueues) RemoteVirtualQueues(string) []string { return r }

func TestA3_AMessageIsSpreadToEachEndOnce(t *testing.T) {
	never, err := selector.Compile("FALSE")
	if err != nil {
		t.Fatal(err)
	}
	table := NewTable[int](Options{Rules: []Rule{
		forwarding("queue://a.>", queue("b"), queue("c")),
		forwarding("queue://a.kept", queue("a.kept"), queue("d")),
		forwarding("queue://b", queue("d")),
		forwarding("queue://c", queue("d"), topic("VirtualTopic.x")),
		forwarding("Consumer.B.>", queue("e")),
		{Match: "choosy", Forward: []Forward{{To: queue("b"), Selector: never}}},
	}})
	for _, name := range []string{"Consumer.A.VirtualTopic.x", "Consumer.A.VirtualTopic.y", "Consumer.B.VirtualTopic.*", "Consumer.C.>", "Consumer.D.other"} {
		table.AddVirtualQueue(name)
	}
	for to, want := range map[message.Destination][]message.Destination{
		queue("a"): {
			queue("d"), topic("VirtualTopic.x"), queue("Consumer.C.>"), queue("Consumer.A.VirtualTopic.x"), queue("e"), queue("Consumer.Z.VirtualTopic.x"),
		},
		queue("a.kept"):   {queue("d"), queue("a.kept")},
		queue("a.marker"): {queue("a.marker")},
		queue("choosy"):   {queue("choosy")},
		topic("choosy"):   nil,
	} {
		got := table.Spread(&message.Envelope{Destination: to}, remoteQueues{"Consumer.A.VirtualTopic.x", "Consumer.Z.VirtualTopic.x"})
		if !slices.Equal(got, want) {
			t.Errorf("%s ends in %v, want %v", to, got, want)
		}
	}
}

func TestA3_CyclesAndImpossibleTargetsAreRefused(t *testing.T) {
	for _, c := range []struct {
		want  string
		rules []Rule
	}{
		{"", []Rule{forwarding("a", queue("a"), queue("b")), forwarding("b", queue("c"))}},
		{"", []Rule{forwarding("queue://a.>", queue("a.all"))}},
		{"", []Rule{forwarding("queue://a", topic("a"))}},
		{`queue "b" to queue "a" to queue "b"`, []Rule{forwarding("a", queue("b")), forwarding("b", queue("a"))}},
		{"cycle", []Rule{forwarding("a.>", queue("a.x"), queue("a.y"))}},
		{"cycle", []Rule{forwarding("Consumer.A.>", topic("VirtualTopic.x"))}},
		{"pattern", []Rule{forwarding("a", queue("b.*"))}},
		{"dead message queue", []Rule{forwarding("a", queue("DMQ"))}},
		{"advisory", []Rule{forwarding("a", topic(message.QueueAdvisories))}},
		{"temporary", []Rule{forwarding("a", queue("$TMP.x"))}},
	} {
		err := CheckForwards(Options{DMQ: "DMQ", Rules: c.rules})
		if (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%v gives %v, want %q", c.rules, err, c.want)
		}
	}
}
