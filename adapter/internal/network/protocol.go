// Package network is what the brokers of a network tell each other, and the map
// that each makes of it. It does no I/O and no locking.
//
// A queue's messages are pulled: consumers' demands travel outwards along the
// shortest paths, and each message moves one hop against one. A topic's copies and
// replies are addressed: the first broker makes one for each broker that is to get
// it. Every hop is a transfer, so neither can double, whatever the paths do.
package network

import (
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

const (
	// MaxBrokers bounds a network, and MaxPatterns each half of a Filter.
	MaxBrokers  = 1024
	MaxPatterns = 1024
	// MaxHops is the highest limit on hops.
	MaxHops = 32
	// maxInterests and maxInterestBytes bound what one broker announces.
	maxInterests     = 200_000
	maxInterestBytes = 16 << 20
	// marker starts each packet. A transfer's starts with its channel, which is not 0.
	marker = 0
)

// NoRoom starts the reason of a refusal that may pass. Like the verdict, it is stored.
const NoRoom = "no room for now: "

// Packet has one of its fields set. With none it is from a later version.
type Packet struct {
	Join          *Join
	Advert        *Advert
	Demand        *Demand
	LabelledBatch *LabelledBatch
	Report        *transfer.Report
}

// Join offers a bridge. There is one if both ends are Active, or either Invites.
type Join struct{ Active, Invites bool }

// Agrees reports whether two offers make a bridge.
func (j Join) Agrees(other Join) bool {
	return (j.Active && other.Active) || j.Invites || other.Invites
}

// Interest is a subscription or a temporary destination, or for a queue what its interestKind says.
type Interest struct {
	Destination message.Destination `json:"destination"`
	Selector    string              `json:"selector,omitempty"`
	Durable     bool                `json:"durable,omitempty"`
}

// Advert is what a broker says of itself. Each broker passes on those that are news to it.
type Advert struct {
	Origin  string
	Version uint64
	// Full replaces all interests. Otherwise they change from those of the version before.
	Full        bool
	Neighbours  []string
	Filter      Filter
	Add, Remove []Interest
}

// Demand asks a neighbour for a queue's messages, for consumers at Origin. Its ID
// lasts as long as the link.
type Demand struct {
	ID uint64
	// UpTo is the total that may be sent.
	UpTo uint64
	// Terms come with the first of an ID.
	Terms     *Terms
	Withdrawn bool
}

// Terms say which messages are wanted.
type Terms struct {
	Queue, Selector, Origin string
	// Hops is how far they have to go, and MaxSize the largest that is taken.
	Hops, MaxSize uint64
	Standing      Standing
}

// LabelledBatch is a transfer's batch, with a label for each message.
type LabelledBatch struct {
	Labels []Label
	*transfer.Batch
}

// Label says why a message travels.
type Label struct {
	// Demand is the ID that it uses up credit of, or 0 when it is sent again.
	Demand uint64
	// To is the broker that a copy or a reply is for, or "" for a queue's message.
	To string
	// Age is how long it has waited so far, and History its deliveries, if there were any.
	Age     time.Duration
	History []byte
}

func codeName(name *string, c *codec.Coder) {
	codec.String(c, name)
	if err := message.CheckName(*name); err != nil {
		c.Fail("%w", err)
	}
}

func codePattern(pattern *string, c *codec.Coder) { codec.String(c, pattern) }

func (j *Join) code(c *codec.Coder) {
	c.Bool(&j.Active)
	c.Bool(&j.Invites)
}

func (i *Interest) code(c *codec.Coder) {
	c.Bool(&i.Destination.Topic)
	codeName(&i.Destination.Name, c)
	codec.String(c, &i.Selector)
	c.Bool(&i.Durable)
}

func (a *Advert) code(c *codec.Coder) {
	codeName(&a.Origin, c)
	codec.Uint(c, &a.Version)
	if a.Version >= 1<<63 {
		c.Fail("the version %d is out of range", a.Version)
	}
	c.Bool(&a.Full)
	codec.Slice(c, &a.Neighbours, MaxBrokers, codeName)
	codec.Slice(c, &a.Filter.Include, MaxPatterns, codePattern)
	codec.Slice(c, &a.Filter.Exclude, MaxPatterns, codePattern)
	codec.Slice(c, &a.Add, maxInterests, (*Interest).code)
	codec.Slice(c, &a.Remove, maxInterests, (*Interest).code)
}

func (w *Demand) code(c *codec.Coder) {
	codec.Uint(c, &w.ID)
	codec.Uint(c, &w.UpTo)
	codec.Optional(c, &w.Terms, func(t *Terms, c *codec.Coder) {
		codeName(&t.Queue, c)
		codec.String(c, &t.Selector)
		codeName(&t.Origin, c)
		codec.Uint(c, &t.Hops)
		codec.Uint(c, &t.MaxSize)
	})
	c.Bool(&w.Withdrawn)
}

func (s *LabelledBatch) code(c *codec.Coder) {
	codec.Slice(c, &s.Labels, transfer.MaxMessages, func(l *Label, c *codec.Coder) {
		codec.Uint(c, &l.Demand)
		codec.String(c, &l.To)
		if l.To != "" && message.CheckName(l.To) != nil {
			c.Fail("%.64q is no broker's name", l.To)
		}
		codec.Int(c, &l.Age)
		c.Bytes(&l.History)
	})
	codec.Optional(c, &s.Batch, (*transfer.Batch).Code)
	if s.Batch == nil || s.Gone || s.InOrder || len(s.Labels) != len(s.Messages) {
		c.Fail("the labels do not fit the batch")
	}
}

func (p *Packet) code(c *codec.Coder) {
	codec.Uint(c, new(uint8(marker)))
	codec.Optional(c, &p.Join, (*Join).code)
	codec.Optional(c, &p.Advert, (*Advert).code)
	codec.Optional(c, &p.Demand, (*Demand).code)
	codec.Optional(c, &p.LabelledBatch, (*LabelledBatch).code)
	codec.Optional(c, &p.Report, (*transfer.Report).Code)
	// At the end, where an earlier version neither writes nor reads.
	if p.Demand != nil && p.Demand.Terms != nil && (!c.Reading() || c.More()) {
		p.Demand.Terms.Standing.code(c)
	}
}

// Encode returns the packet's bytes.
func (p Packet) Encode() []byte {
	var buf []byte
	if s := p.LabelledBatch; s != nil {
		const usualLabel = 16
		buf = slices.Grow(buf, s.Size()+usualLabel*len(s.Labels))
	}
	c := codec.Writer(buf)
	p.code(c)
	return c.Data()
}

// Is reports whether a link's packet is the network's, rather than a transfer's.
func Is(data []byte) bool { return len(data) > 0 && data[0] == marker }

// Decode reads a packet, whose envelopes alias data.
func Decode(data []byte) (p Packet, err error) {
	c := codec.Reader(data)
	p.code(c)
	if c.Err() != nil {
		return Packet{}, fault.New(fault.InvalidArgument, "malformed packet of the network: %w", c.Err())
	}
	return p, nil
}
