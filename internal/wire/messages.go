package wire

import (
	"time"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// Source is a queue by its name or, if that is "", a queue or a subscription by its ID.
type Source struct {
	Queue string `json:"queue,omitempty"`
	ID    uint64 `json:"id,omitempty"`
}

// State is where a message is in its life, as an operator sees it.
type State string

// The states.
const (
	StateReady       State = "ready"
	StateDelayed     State = "delayed"
	StateRetrying    State = "retrying"
	StateInFlight    State = "in_flight"
	StatePrepared    State = "prepared"
	StateInDoubt     State = "in_doubt"
	StatePendingDead State = "pending_dead"
)

// States lists them all.
var States = []State{StateReady, StateDelayed, StateRetrying, StateInFlight, StatePrepared, StateInDoubt, StatePendingDead}

// MaxIDs bounds the message IDs of one request.
const MaxIDs = 1000

// Selection is the messages that a request is about. A zero filter matches all.
type Selection struct {
	Source
	// Dead, when set, stands for the dead message queue, instead of the Source.
	Dead     *DeadFilter `json:"dead,omitempty"`
	Selector string      `json:"selector,omitempty"`
	State    State       `json:"state,omitempty"`
	IDs      []string    `json:"ids,omitempty"`
}

// DeadFilter chooses dead messages. A zero field matches all.
type DeadFilter struct {
	Entry  string              `json:"entry,omitempty"`
	Origin message.Destination `json:"origin"`
	Cause  message.Cause       `json:"cause,omitempty"`
	// Error is the Key of a DeadError.
	Error uint64 `json:"error,omitempty"`
}

// MessageStatus is what a queue knows of a message, beyond Stored.
type MessageStatus struct {
	State State `json:"state"`
	Size  int   `json:"size"`
	// Cut says that the page has only a part of the body.
	Cut bool `json:"cut,omitempty"`
	// Due is set while it waits for a time.
	Due               int64  `json:"due,omitempty"`
	Detail            string `json:"detail,omitempty"`
	PossiblyProcessed bool   `json:"possibly_processed,omitempty"`
	// Holder is nil for a user that may not see the connection.
	Holder  *Identity     `json:"holder,omitempty"`
	HeldFor time.Duration `json:"held_for,omitempty"`
}

// Action is what an operator does to a message.
type Action string

// The actions.
const (
	ActionDelete     Action = "delete"
	ActionMove       Action = "move"
	ActionDeadLetter Action = "dead"
	ActionRelease    Action = "release"
	ActionReregister Action = "reregister"
)

// ChangeMessages applies an action to the next batch of a selection, in one step. It is answered with Changes, and so is its retry.
type ChangeMessages struct {
	Selection
	// After and Through bound the messages' numbers. Through is 0 for the newest.
	After   uint64 `json:"after,omitempty"`
	Through uint64 `json:"through,omitempty"`
	// Limit, unless it is 0, bounds the messages that the batch chooses.
	Limit  int    `json:"limit,omitempty"`
	Action Action `json:"action"`
	To     string `json:"to,omitempty"`
	Force  bool   `json:"force,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
	// Itemize asks for the outcomes of the changed messages too, for which the broker reads them.
	Itemize bool `json:"itemize,omitempty"`
}

// Changes is what came of one batch.
type Changes struct {
	Changed  int       `json:"changed"`
	Outcomes []Outcome `json:"outcomes,omitempty"`
	// First and Last are the numbers of the first and the last message that it chose, or 0.
	First uint64 `json:"first,omitempty"`
	Last  uint64 `json:"last,omitempty"`
	// After and Through are for the next request. There is none once they are equal.
	After   uint64 `json:"after"`
	Through uint64 `json:"through"`
	// Halt is why the next message, and so all that follow it, cannot be changed.
	Halt *fault.Error `json:"halt,omitempty"`
}

// Outcome is what came of one message.
type Outcome struct {
	Ref Ref    `json:"ref"`
	ID  string `json:"id"`
	// NewID is that of a dead message's successor.
	NewID             string       `json:"new_id,omitempty"`
	State             State        `json:"state"`
	PossiblyProcessed bool         `json:"possibly_processed,omitempty"`
	Refusal           *fault.Error `json:"refusal,omitempty"`
}

// MaxErrorsPerGroup bounds CountDead.Errors.
const MaxErrorsPerGroup = 100

// CountDead is answered with a []DeadGroup, the largest first.
type CountDead struct {
	Selection
	After   uint64 `json:"after,omitempty"`
	Through uint64 `json:"through,omitempty"`
	// Errors is how many of each group's commonest errors to give.
	Errors int `json:"errors,omitempty"`
}

// DeadGroup is the dead messages of one origin and cause.
type DeadGroup struct {
	Origin message.Destination `json:"origin"`
	Cause  message.Cause       `json:"cause"`
	Count  int                 `json:"count"`
	Oldest int64               `json:"oldest"`
	Newest int64               `json:"newest"`
	Errors []DeadError         `json:"errors,omitempty"`
}

// DeadError is those of a group that have one error.
type DeadError struct {
	Key   uint64 `json:"key"`
	Text  string `json:"text"`
	Count int    `json:"count"`
}

func (m *ChangeMessages) code(c *codec.Coder) { codeJSON(c, m) }
func (m *CountDead) code(c *codec.Coder)      { codeJSON(c, m) }
