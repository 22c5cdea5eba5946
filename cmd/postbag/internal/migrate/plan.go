package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/bytesize"
	"github.com/postbag/postbag/internal/schema"
)

// choice collects the values that the files ask of one key.
type choice[T comparable] struct{ claims []claim[T] }

type claim[T comparable] struct {
	value T
	by    *node
}

func (c *choice[T]) propose(by *node, value T) { c.claims = append(c.claims, claim[T]{value, by}) }

func (c *choice[T]) claimed() bool { return len(c.claims) > 0 }

// settle returns the value that all agree on, or nil. A conflict is reported at each of its sides.
func (c *choice[T]) settle(im *importer, key string) *T {
	if !c.claimed() {
		return nil
	}
	first := c.claims[0]
	i := slices.IndexFunc(c.claims, func(other claim[T]) bool { return other.value != first.value })
	if i < 0 {
		return &first.value
	}
	action := fmt.Sprintf("Set %s yourself: %s and %s conflict.", key, first.by.place(), c.claims[i].by.place())
	for _, own := range c.claims {
		im.act(own.by, "%s", action)
		rival := first
		if own.value == first.value {
			rival = c.claims[i]
		}
		own.by.unsupported("conflict: %s would be %q here and %q by %s, so it is left out", key, fmt.Sprint(own.value), fmt.Sprint(rival.value), rival.by.place())
	}
	return nil
}

// settleOrStop is settle for a key whose default would put the messages in the wrong place.
func settleOrStop(im *importer, c *choice[string], key string) string {
	value := c.settle(im, key)
	if value == nil && c.claimed() {
		im.act(nil, "Complete %s in the YAML: the broker does not start until then.", key)
		return namelessPlaceholder
	}
	return orZero(value)
}

// withdraw drops the claims on a key that the broker would refuse.
func (c *choice[T]) withdraw(reason string) {
	for _, own := range c.claims {
		own.by.unsupported("%s", reason)
	}
	c.claims = nil
}

// plan is what the files ask for, before it is known whether they agree.
type plan struct {
	name, data, openWire, stomp, stompWebSocket, sync, dmq, haMode, dsn, linkListen choice[string]
	persistent, autoDelete                                                          choice[bool]
	maxDeliveries, maxHops, resendCount                                             choice[int]
	maxMemory                                                                       choice[bytesize.Size]
	lease, resendInterval, longResendInterval                                       choice[time.Duration]

	queues        named[queuePlan]
	policies      named[policyPlan]
	peers         named[peerPlan]
	users         named[userPlan]
	network       schema.Network
	takesTransfer bool
	// resendSettings apply to each transfer queue, and so wait until all are known.
	resendSettings []resendSetting
	// memoryOnly is whether persistent has been settled as false.
	memoryOnly bool
	// needStore holds the statements and properties that persistent: false rules out.
	needStore []*node
}

type resendSetting struct {
	*node
	key string
}

// limits are the settings that both a queue and a policy have.
type limits struct {
	maxMessages, maxDeliveries choice[int]
	maxBytes                   choice[bytesize.Size]
	ttl                        choice[time.Duration]
	mode                       choice[string]
}

type queuePlan struct {
	limits
	// transfer is the zero value for a local queue.
	transfer  schema.Transfer
	createdBy *node
}

type peerPlan struct {
	address choice[string]
	namedBy *node
}

type userPlan struct{ send, receive, admin []string }

// named keeps things in the order of their first mention.
type named[T any] struct {
	names  []string
	byName map[string]*T
}

func (n *named[T]) declare(name string) *T {
	if n.byName[name] == nil {
		if n.byName == nil {
			n.byName = map[string]*T{}
		}
		n.names, n.byName[name] = append(n.names, name), new(T)
	}
	return n.byName[name]
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func orZero[T any](value *T) T { return *cmp.Or(value, new(T)) }
