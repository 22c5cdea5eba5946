package frontend

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/selector"
)

// MaxConsumers bounds those of one connection, browsers included.
const MaxConsumers = 100_000

// ConsumerKind is the options of ActiveMQ's that do not go with every destination.
type ConsumerKind struct{ Browser, Durable, Retroactive bool }

// HasQueue reports whether any of a destination's parts is one.
func HasQueue(parts []message.Destination) bool {
	return slices.ContainsFunc(parts, func(d message.Destination) bool { return !d.Topic })
}

// CheckConsumer refuses the options that change what ActiveMQ delivers, and that Postbag does not have.
func CheckConsumer(parts []message.Destination, selectorText string, kind ConsumerKind) error {
	hasTopic := slices.ContainsFunc(parts, func(d message.Destination) bool { return d.Topic })
	switch header := selector.ForeignHeader(selectorText); {
	case header != "":
		return fault.New(fault.InvalidSelector, "%s in a selector is an extension of ActiveMQ's, which Postbag does not have", header)
	case kind.Browser && hasTopic:
		return fault.New(fault.InvalidDestination, "a topic cannot be browsed")
	case kind.Durable && hasTopic && HasQueue(parts):
		return fault.New(fault.InvalidDestination, "a durable subscription is to topics, and its composite destination has a queue")
	case slices.ContainsFunc(parts, watchesComposite):
		return fault.New(fault.InvalidDestination, "a composite destination has no advisories of its own: watch each of its parts")
	case kind.Durable && hasTopic && kind.Retroactive:
		return fault.New(fault.InvalidArgument, "a durable subscription cannot be retroactive: it gets what is published once it exists")
	}
	return nil
}

// watchesComposite finds ActiveMQ's way of writing a comma in an advisory topic.
func watchesComposite(d message.Destination) bool {
	return d.IsAdvisory() && strings.Contains(d.Name, "&sbquo;")
}

var likeEscaper = strings.NewReplacer(`'`, `''`, `\`, `\\`, `%`, `\%`, `_`, `\_`)

// WithoutOwnMessages adds noLocal to a queue's selector, as ActiveMQ applies it there too. A message's ID starts with its sender's connection.
func WithoutOwnMessages(selector, connection string) string {
	notLocal := fmt.Sprintf(`JMSMessageID NOT LIKE 'ID:%s:%%' ESCAPE '\'`, likeEscaper.Replace(connection))
	if strings.TrimSpace(selector) == "" {
		return notLocal
	}
	return fmt.Sprintf("(%s) AND %s", selector, notLocal)
}
