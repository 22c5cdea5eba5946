// Package friend lets Postbag's other packages reach inside package jms,
// without its exporting anything that users could come to depend on.
package friend

import "github.com/postbag/postbag/internal/client"

// Access is what package jms grants. The type parameters stand for its types,
// which this package cannot name, because jms imports it.
type Access[Factory, Session, Consumer, Producer, Message, ConsumerOption any] struct {
	InProcess func(client.Dial) *Factory
	Through   func(client.Connect) *Factory
	Dial      func(*Factory) client.Dial
	Session   func(*Session) *client.Session
	Consumer  func(*Consumer) *client.Consumer
	// Producer returns one that works until the permit is revoked.
	Producer func(*Session, *client.Permit) *Producer
	Message  func(client.Stored) *Message
	// Stored is the reverse of Message.
	Stored func(*Message) client.Stored
	// ProducerOn returns one that sends through a bare session.
	ProducerOn func(*client.Session) *Producer
	// SessionOf is the reverse of ProducerOn.
	SessionOf func(*Producer) *client.Session
	// KeepBacklog sets the field of that name in wire.OpenConsumer.
	KeepBacklog ConsumerOption
}

// Granted is the Access that package jms sets as it is initialised. Package
// inside gives it its type.
var Granted any
