package wire

import (
	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/message"
)

// Cancel deletes a message that has not been delivered. It fails with NoMessage if that is too late.
type Cancel struct {
	Destination message.Destination `json:"destination"`
	MessageID   string              `json:"message_id"`
	// Number, unless it is 0, only has the message kept from delivery, until a Commit or a
	// RollBackCancels names that number, or the transport ends. The connection has not used it before.
	Number uint64 `json:"number,omitempty"`
}

// RollBackCancels makes their messages deliverable again.
type RollBackCancels struct{ Numbers []uint64 }

// Duplicate is the result of a commit of one send, whose idempotency key an earlier message had. Nothing was stored.
type Duplicate struct {
	MessageID string `json:"message_id"`
}

func (m *Cancel) code(c *codec.Coder)          { codeJSON(c, m) }
func (m *RollBackCancels) code(c *codec.Coder) { codeNumbers(c, &m.Numbers) }

func codeNumbers(c *codec.Coder, numbers *[]uint64) {
	codec.Slice(c, numbers, MaxTransactionMessages, func(number *uint64, c *codec.Coder) { codec.Uint(c, number) })
}
