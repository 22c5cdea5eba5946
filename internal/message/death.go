package message

import (
	"strings"

	"github.com/postbag/postbag/internal/codec"
)

// Cause says why a message died. The strings are part of the stored format.
type Cause string

// The causes that arise within one broker.
const (
	Expired             Cause = "expired"
	MaxDeliveries       Cause = "max_deliveries"
	Rejected            Cause = "rejected"
	SubscriptionChanged Cause = "subscription_changed"
	ByOperator          Cause = "operator"
)

// The causes that arise in a transfer between brokers.
const (
	TransferExpired Cause = "transfer_expired"
	TransferFailed  Cause = "transfer_failed"
	OrderBroken     Cause = "order_broken"
	InDoubt         Cause = "in_doubt"
)

// Causes lists them all.
var Causes = []Cause{Expired, MaxDeliveries, Rejected, SubscriptionChanged, ByOperator, TransferExpired, TransferFailed, OrderBroken, InDoubt}

// Death is what the dead message queue records about a message.
type Death struct {
	Cause Cause
	// Subscription and ClientID name the subscription that held a topic's message.
	Subscription, ClientID string
	// Durable and Shared say what kind it was.
	Durable, Shared bool
	Detail          string
	Deliveries      uint32
	Time            int64
	// Expiration is the deadline that applied there, a queue's own ttl included.
	Expiration int64
}

func (d *Death) code(c *codec.Coder) {
	codec.String(c, &d.Cause)
	codec.String(c, &d.Subscription)
	codec.String(c, &d.ClientID)
	c.Bool(&d.Durable)
	c.Bool(&d.Shared)
	codec.String(c, &d.Detail)
	codec.Uint(c, &d.Deliveries)
	codec.Int(c, &d.Time)
	codec.Int(c, &d.Expiration)
}

// Summary returns the cause and the detail, as a client of ActiveMQ's protocols gets them in one property.
func (d *Death) Summary() string { return strings.TrimSuffix(string(d.Cause)+": "+d.Detail, ": ") }

// CutDetail shortens the text of an error to MaxDetail, between characters.
func CutDetail(text string) string {
	if len(text) <= MaxDetail {
		return text
	}
	return strings.Clone(strings.ToValidUTF8(text[:MaxDetail], ""))
}
