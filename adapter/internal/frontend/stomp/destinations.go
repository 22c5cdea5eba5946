package stomp

import (
	"strings"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// prefixes has the start of each kind of name, and that of a composite's part of the same kind.
var prefixes = []struct {
	stomp, part string
	kind        message.Destination
}{
	{"/remote-temp-queue/", "temp-queue://", message.Destination{Name: message.TemporaryPrefix}},
	{"/remote-temp-topic/", "temp-topic://", message.Destination{Topic: true, Name: message.TemporaryPrefix}},
	{"/queue/", "queue://", message.Destination{}},
	{"/topic/", "topic://", message.Destination{Topic: true}},
}

// A name with one of these is the client's own for a temporary destination, which its first use creates.
const ownTemporaryQueue, ownTemporaryTopic = "/temp-queue/", "/temp-topic/"

const maxTemporaries = 10_000

// temporaries are the connection's.
type temporaries struct {
	byLocalName map[string]message.Destination
	localNames  map[message.Destination]string
}

// destinationOf returns what frontend.Parts takes. As in ActiveMQ, a name without a prefix is a queue's, and options after a ? mean nothing.
func (c *conn) destinationOf(text string) (message.Destination, error) {
	text, _, _ = strings.Cut(text, "?")
	if !strings.Contains(text, ",") {
		return c.partOf(text)
	}
	var parts []string
	for name := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(name) == "" {
			continue
		}
		part, err := c.partOf(name)
		if err != nil {
			return part, err
		}
		kind, bare := kindOf(part)
		parts = append(parts, prefixes[kind].part+bare)
	}
	if len(parts) == 1 {
		return c.partOf(strings.Trim(text, ", "))
	}
	return message.Destination{Name: strings.Join(parts, ",")}, nil
}

func (c *conn) partOf(name string) (message.Destination, error) {
	name = strings.TrimSpace(name)
	if strings.HasPrefix(name, ownTemporaryQueue) || strings.HasPrefix(name, ownTemporaryTopic) {
		return c.temporary(name)
	}
	d, _ := parseName(name)
	return d, message.CheckName(d.Name)
}

// parseName also reports whether the name has a prefix.
func parseName(name string) (message.Destination, bool) {
	for _, p := range prefixes {
		for _, prefix := range []string{p.stomp, p.part} {
			if rest, found := strings.CutPrefix(name, prefix); found {
				return message.Destination{Topic: p.kind.Topic, Name: p.kind.Name + strings.TrimSpace(rest)}, true
			}
		}
	}
	return message.Destination{Name: name}, false
}

// kindOf returns an index into prefixes, and the name that follows the prefix.
func kindOf(d message.Destination) (kind int, bare string) {
	for kind, p := range prefixes {
		if bare, found := strings.CutPrefix(d.Name, p.kind.Name); found && d.Topic == p.kind.Topic {
			return kind, bare
		}
	}
	return 0, d.Name // not reached: the last two fit every name
}

func (c *conn) temporary(localName string) (message.Destination, error) {
	d, exists := c.temporaries.byLocalName[localName]
	switch {
	case exists:
		return d, nil
	case len(c.temporaries.byLocalName) == maxTemporaries:
		return d, fault.New(fault.LimitExceeded, "a connection has at most %d temporary destinations", maxTemporaries)
	}
	if err := message.CheckName(localName); err != nil {
		return d, err
	}
	d = message.Destination{Topic: strings.HasPrefix(localName, ownTemporaryTopic), Name: message.NewTemporaryName(c.user)}
	localName = strings.Clone(localName)
	c.temporaries.byLocalName[localName], c.temporaries.localNames[d] = d, localName
	c.client.Tell(&wire.Temporary{Destination: d})
	return d, nil
}

// nameOf is the reverse of destinationOf.
func (c *conn) nameOf(d message.Destination) string {
	if d.Name == "" {
		return ""
	}
	if !frontend.IsComposite(d) {
		return c.nameOfPart(d)
	}
	parts, err := frontend.Parts(d)
	if err != nil {
		return c.nameOfPart(d)
	}
	var names []string
	for _, part := range parts {
		names = append(names, c.nameOfPart(part))
	}
	return strings.Join(names, ",")
}

func (c *conn) nameOfPart(d message.Destination) string {
	if localName, isOwn := c.temporaries.localNames[d]; isOwn {
		return localName
	}
	kind, bare := kindOf(d)
	return prefixes[kind].stomp + bare
}
