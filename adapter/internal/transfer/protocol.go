// Package transfer is the two ends of a transfer between brokers, as state
// machines with no I/O: the Sender numbers messages and resends them, and the
// Sequencer gives the verdicts. Between them, batches and reports may be lost,
// repeated or reordered.
//
// Whoever drives them stores what they change before it passes on what they say.
package transfer

import (
	"math"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

const (
	// MaxMessages bounds a batch.
	MaxMessages = 1024
	// MaxInDoubt bounds how far a sender's numbers run ahead of its floor.
	MaxInDoubt = 8192
	// Finished is the floor of a group that will carry nothing more.
	Finished uint64 = 1 << 62
	// maxReason is where the explanation of a verdict or a wait is cut.
	maxReason = 1024
)

// Group is one run of numbers. A channel's groups have rising numbers; the salt
// tells apart two that a sender made before and after it was restored from a backup.
type Group struct {
	Number uint64 `json:"number"`
	Salt   uint64 `json:"salt"`
}

// Batch travels from sender to receiver. Without messages it is a greeting, or
// news of the floor.
type Batch struct {
	// Channel identifies one transfer queue for as long as its store lasts. It is not 0.
	Channel uint64
	// Gone says that the sender has no such channel. The rest is then zero.
	Gone bool
	// Source is the transfer queue, and Target the queue at the receiver.
	Source, Target string
	InOrder        bool
	Group          Group
	// Floor promises that no lower number of the group will be sent again.
	Floor    uint64
	Messages []Message
}

// Message is one numbered message.
type Message struct {
	Number uint64
	// Deadline ends the communication lifetime, by the sender's clock, and Expires
	// is the message's own expiry. Both are Unix nanoseconds, or 0 for never.
	Deadline, Expires int64
	Envelope          []byte
}

// Verdict is what became of a number. The values are part of the protocol and
// of the stored format.
type Verdict uint8

// The verdicts. With any but Taken, the message is still the sender's.
const (
	// Undecided is no verdict: the message must come again.
	Undecided Verdict = iota
	// Taken messages are the receiver's, in the queue or held.
	Taken
	// Late and Unacceptable messages have failed, and closed their group.
	Late
	Unacceptable
	// Skipped messages were given up before they arrived.
	Skipped
	// Closed messages were not taken, and travel again in a new group.
	Closed
	// Forgotten messages are so old that the receiver cannot say. Only a sender
	// that was restored from a backup has any.
	Forgotten
)

// Ruling is the verdict on a run of numbers.
type Ruling struct {
	First, Count uint64
	Verdict      Verdict
	Reason       string
}

// Report answers a Batch, or calls for one.
type Report struct {
	Channel uint64
	// Group and Floor repeat the batch's.
	Group Group
	Floor uint64
	// Newest is the highest group number that the receiver has seen.
	Newest  uint64
	Rulings []Ruling
	// Wait says why the receiver takes nothing for now, and Ready that it will again.
	Wait  string
	Ready bool
	// RollCall asks only whether the channel is Gone.
	RollCall bool
}

func (r *Report) rule(number uint64, verdict Verdict, reason string) {
	if n := len(r.Rulings); n > 0 {
		if last := &r.Rulings[n-1]; last.First+last.Count == number && last.Verdict == verdict && last.Reason == reason {
			last.Count++
			return
		}
	}
	r.Rulings = append(r.Rulings, Ruling{number, 1, verdict, reason})
}

func (g *Group) code(c *codec.Coder) {
	codeNumber(c, &g.Number, 0)
	codec.Uint(c, &g.Salt)
}

// codeNumber keeps numbers far from overflowing.
func codeNumber(c *codec.Coder, n *uint64, least uint64) {
	codec.Uint(c, n)
	if *n < least || *n >= Finished {
		c.Fail("the number %d is out of range", *n)
	}
}

func codeFloor(c *codec.Coder, floor *uint64) {
	codec.Uint(c, floor)
	if *floor > Finished {
		c.Fail("the floor %d is out of range", *floor)
	}
}

func codeReason(c *codec.Coder, reason *string) {
	codec.String(c, reason)
	if len(*reason) > maxReason {
		c.Fail("a reason of %d bytes is past the limit of %d", len(*reason), maxReason)
	}
}

// Code writes or reads the batch.
func (b *Batch) Code(c *codec.Coder) {
	codec.Uint(c, &b.Channel)
	c.Bool(&b.Gone)
	if b.Gone {
		return
	}
	for _, name := range []*string{&b.Source, &b.Target} {
		codec.String(c, name)
		if err := message.CheckName(*name); err != nil {
			c.Fail("%w", err)
		}
	}
	c.Bool(&b.InOrder)
	b.Group.code(c)
	codeFloor(c, &b.Floor)
	codec.Slice(c, &b.Messages, MaxMessages, func(p *Message, c *codec.Coder) {
		codeNumber(c, &p.Number, 1)
		codec.Int(c, &p.Deadline)
		codec.Int(c, &p.Expires)
		c.Bytes(&p.Envelope)
	})
	if len(b.Messages) > 0 && b.Group.Number == 0 {
		c.Fail("messages are outside any group")
	}
}

func (r *Ruling) code(c *codec.Coder) {
	codeNumber(c, &r.First, 0)
	codeNumber(c, &r.Count, 0)
	codec.Uint(c, &r.Verdict)
	if r.Verdict > Forgotten {
		c.Fail("verdict %d is not known to this version", r.Verdict)
	}
	codeReason(c, &r.Reason)
}

// Code writes or reads the report.
func (r *Report) Code(c *codec.Coder) {
	codec.Uint(c, &r.Channel)
	r.Group.code(c)
	codeFloor(c, &r.Floor)
	codeNumber(c, &r.Newest, 0)
	codec.Slice(c, &r.Rulings, MaxMessages, (*Ruling).code)
	codeReason(c, &r.Wait)
	c.Bool(&r.Ready)
	c.Bool(&r.RollCall)
}

// Size is about the length of the batch's encoding.
func (b *Batch) Size() int {
	const perBatch, perMessage = 64, 5 * 8
	size := perBatch + len(b.Source) + len(b.Target)
	for _, p := range b.Messages {
		size += perMessage + len(p.Envelope)
	}
	return size
}

// Encode returns the batch's bytes.
func (b *Batch) Encode() []byte {
	c := codec.Writer(make([]byte, 0, b.Size()))
	b.Code(c)
	return c.Data()
}

// Encode returns the report's bytes.
func (r *Report) Encode() []byte {
	c := codec.Writer(nil)
	r.Code(c)
	return c.Data()
}

// DecodeBatch reads a batch, whose envelopes alias data. Bytes after its last
// field are ignored, which leaves room for later versions.
func DecodeBatch(data []byte) (*Batch, error) { return decode(data, "batch", (*Batch).Code) }

// DecodeReport reads a report in the same way.
func DecodeReport(data []byte) (*Report, error) { return decode(data, "report", (*Report).Code) }

func decode[T any](data []byte, what string, code func(*T, *codec.Coder)) (*T, error) {
	v, c := new(T), codec.Reader(data)
	code(v, c)
	if c.Err() != nil {
		return nil, fault.New(fault.InvalidArgument, "malformed %s: %w", what, c.Err())
	}
	return v, nil
}

// localTime converts a time of a peer whose clock is behind ours by skew. 0 stays never.
func localTime(t, skew int64) int64 {
	switch sum := t + skew; {
	case t == 0:
		return 0
	case skew > 0 && sum < t:
		return math.MaxInt64
	case skew < 0 && sum > t:
		return 1
	default:
		return max(sum, 1)
	}
}
