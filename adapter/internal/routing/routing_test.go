package routing

import (
	"slices"
	"testing"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

func TestResolve(t *testing.T) {
	orders, news := message.Destination{Name: "orders"}, message.Destination{Topic: true, Name: "orders"}
	for _, autoCreate := range []bool{true, false} {
		table := NewTable[int](Options{DMQ: "DMQ", AutoCreate: autoCreate})
		table.Add(orders, 1)
		for _, subscription := range []int{2, 3, 4} {
			table.Add(news, subscription)
		}
		table.Remove(news, 3)
		for to, want := range map[message.Destination]struct {
			targets        []int
			create, refuse bool
		}{
			orders:                        {targets: []int{1}},
			news:                          {targets: []int{2, 4}},
			{Topic: true, Name: "DMQ"}:    {},
			{Name: "new"}:                 {create: true, refuse: !autoCreate},
			{Name: "DMQ"}:                 {refuse: true},
			{Name: ""}:                    {refuse: true},
			{Name: "$TMP.that has ended"}: {refuse: true},
		} {
			route, err := table.Resolve(to)
			if (err != nil) != want.refuse || (err == nil && (route.Create != want.create || !slices.Equal(route.Targets, want.targets))) {
				t.Errorf("with auto_create %t, %s resolves to %+v and %v, want %+v", autoCreate, to, route, err, want)
			}
		}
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
