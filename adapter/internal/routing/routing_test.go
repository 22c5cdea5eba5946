package routing

import (
	"slices"
	"testing"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

func TestATableKeepsQueuesSubscriptionsAndPatternsApart(t *testing.T) {
	table := NewTable[int](Options{})
	table.Add(queue("orders"), 1)
	for _, subscription := range []int{2, 3, 4} {
		table.Add(topic("orders"), subscription)
	}
	table.Remove(topic("orders"), 3)
	table.Add(topic("orders.>"), 5)
	table.Add(queue("orders.>"), 6)
	got := [][]int{
		table.Targets(queue("orders")), table.Targets(topic("orders")), table.PatternSubscriptions("orders"),
		slices.Collect(table.QueuesMatching(">")), {table.Queue("orders.>")},
	}
	if want := [][]int{{1}, {2, 4}, {5}, {1}, {6}}; !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAQueuesOwnDeliveryLimitWinsAndTheDMQHasNone(t *testing.T) {
	table := NewTable[int](Options{DMQ: "DMQ", MaxDeliveryNum: 10})
	for _, c := range []struct {
		name      string
		own, want int
	}{{"orders", 0, 10}, {"orders", 3, 3}, {"orders", wire.NoDeliveryLimit, 0}, {"DMQ", 3, 0}} {
		if got := table.Policy(message.Destination{Name: c.name}, wire.QueueSettings{MaxDeliveryNum: c.own}, false).DeliveryLimit; got != c.want {
			t.Errorf("%+v has the limit %d", c, got)
		}
	}
}
