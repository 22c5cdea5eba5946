package wire

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
)

// MaxPage is the most messages that one Browse looks at.
const MaxPage = 1024

// Browse is answered with one Page of a queue, in order of delivery. A pattern that is no
// queue's name stands for those that it matches, one after the other. Dead messages come oldest first.
type Browse struct {
	// These are its Selection.
	Queue    string      `json:"queue,omitempty"`
	QueueID  uint64      `json:"queue_id,omitempty"`
	Dead     *DeadFilter `json:"dead,omitempty"`
	Selector string      `json:"selector,omitempty"`
	State    State       `json:"state,omitempty"`
	IDs      []string    `json:"ids,omitempty"`

	After Cursor `json:"after"`
	// All lists in order of arrival, adds what no consumer could be given just now, and gives each message's status. It takes Queue literally.
	All bool `json:"all,omitempty"`
	// Backward has a listing in order of arrival go from the newest to the oldest.
	Backward bool `json:"backward,omitempty"`
	// Limit, unless it is 0, bounds the page.
	Limit int `json:"limit,omitempty"`
	// NoBodies leaves each body empty. MaxBody, unless it is 0, has longer ones cut.
	NoBodies bool `json:"no_bodies,omitempty"`
	MaxBody  int  `json:"max_body,omitempty"`
	// Check only asks whether the queue can be browsed.
	Check bool `json:"check,omitempty"`
}

// Selection returns the messages that it is about.
func (m *Browse) Selection() *Selection {
	return &Selection{Source: Source{m.Queue, m.QueueID}, Dead: m.Dead, Selector: m.Selector, State: m.State, IDs: m.IDs}
}

// Cursor is a position in a queue. The zero value is its start.
type Cursor struct {
	Priority uint8  `json:"priority"`
	Seq      uint64 `json:"seq"`
	// Last is the newest message when the browse began, so that it ends even
	// if senders never do.
	Last uint64 `json:"last"`
	// Queue is the one that the browse of a pattern has got to.
	Queue string `json:"queue,omitempty"`
}

// Page is a part of a queue. It can be empty and still not be the last.
type Page struct {
	Messages []Stored
	Next     Cursor
	Done     bool
	// Statuses has one for each message, or none.
	Statuses []MessageStatus
}

func (m *Browse) code(c *codec.Coder) { codeJSON(c, m) }

func (p *Page) code(c *codec.Coder) {
	codec.Slice(c, &p.Messages, MaxPage, (*Stored).code)
	codeJSON(c, &p.Next)
	c.Bool(&p.Done)
	if goesOn(c) {
		codec.Slice(c, &p.Statuses, MaxPage, func(status *MessageStatus, c *codec.Coder) { codeJSON(c, status) })
	}
}

// Encode returns the page as the result of a Reply.
func (p *Page) Encode() []byte {
	c := codec.Writer(nil)
	p.code(c)
	return c.Data()
}

// DecodePage is the reverse of Encode.
func DecodePage(result []byte) (*Page, error) {
	p := new(Page)
	c := codec.Reader(result)
	p.code(c)
	return p, c.Err()
}

// EntryID returns the ID under which the dead message queue lists a message.
func (r Ref) EntryID() string { return fmt.Sprintf("%d-%d", r.Queue, r.Seq) }

// ParseEntryID is the reverse of EntryID.
func ParseEntryID(id string) (Ref, error) {
	queueText, seqText, _ := strings.Cut(id, "-")
	queue, queueErr := strconv.ParseUint(queueText, 10, 64)
	seq, seqErr := strconv.ParseUint(seqText, 10, 64)
	if queueErr != nil || seqErr != nil {
		return Ref{}, fault.New(fault.NoMessage|fault.InvalidArgument,
			"%.64q is not the ID of an entry, which looks like 1-42 and is not the message's ID", id)
	}
	return Ref{Queue: queue, Seq: seq}, nil
}
