package frontend

import (
	"fmt"

	"github.com/postbag/postbag/internal/message"
)

// TakeIdempotencyKey moves a checked message's key from its properties to its envelope, so that no receiver can send it on.
func TakeIdempotencyKey(e *message.Envelope, property string) error {
	value := e.Property(property)
	if value == nil {
		return nil
	}
	properties, err := message.DecodeMap(e.Properties)
	if err != nil {
		return err
	}
	delete(properties, property)
	e.Properties = message.EncodeMap(properties)
	e.IdempotencyKey = fmt.Sprint(value)
	return e.CheckHeaders()
}
