package frontend

import (
	"fmt"

	"github.com/postbag/postbag/internal/message"
)

// TakeIdempotencyKey moves a checked message's key from its properties to its envelope, so that no receiver can send it on.
func TakeIdempotencyKey(e *message.Envelope, property string) error {
	if value := e.TakeProperty(property); value != nil {
		e.IdempotencyKey = fmt.Sprint(value)
	}
	return message.CheckIdempotencyKey(e.IdempotencyKey)
}
