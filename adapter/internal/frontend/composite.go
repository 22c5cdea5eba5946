package frontend

import (
	"strings"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// partKinds gives what each prefix of a part stands for. A name goes after the Name.
var partKinds = map[string]message.Destination{
	"queue":      {},
	"topic":      {Topic: true},
	"temp-queue": {Name: message.TemporaryPrefix},
	"temp-topic": {Topic: true, Name: message.TemporaryPrefix},
}

// IsComposite reports whether ActiveMQ's clients mean a list of destinations by a name.
func IsComposite(d message.Destination) bool { return strings.Contains(d.Name, ",") }

// Parts returns the one or more destinations that ActiveMQ's clients mean by a name, each once.
// A part without a prefix such as topic:// is of the composite's own kind.
func Parts(d message.Destination) ([]message.Destination, error) {
	if !IsComposite(d) {
		d.Name = withOneRest(d.Name)
		return []message.Destination{d}, checkWildcards(d)
	}
	names, isTemporary := strings.CutPrefix(d.Name, message.TemporaryPrefix)
	ownKind := message.Destination{Topic: d.Topic}
	if isTemporary {
		ownKind.Name = message.TemporaryPrefix
	}
	var parts []message.Destination
	seen := map[message.Destination]bool{}
	for name := range strings.SplitSeq(names, ",") {
		part, isEmpty := partOf(name, ownKind)
		if isEmpty || seen[part] {
			continue
		}
		if len(parts) == wire.MaxParts {
			return nil, fault.New(fault.InvalidDestination|fault.LimitExceeded, "a composite destination has at most %d parts", wire.MaxParts)
		}
		if err := checkWildcards(part); err != nil {
			return nil, err
		}
		seen[part] = true
		parts = append(parts, part)
	}
	if len(parts) == 0 {
		return nil, fault.New(fault.InvalidDestination, "the composite %s has no parts", d)
	}
	return parts, nil
}

func partOf(name string, ownKind message.Destination) (part message.Destination, isEmpty bool) {
	name = strings.TrimSpace(name)
	prefix, rest, hasPrefix := strings.Cut(name, "://")
	part, isKind := partKinds[prefix]
	if !hasPrefix || !isKind {
		part = ownKind
		rest = name
	}
	part.Name += withOneRest(strings.TrimSpace(rest))
	return part, name == ""
}

// withOneRest takes a.>.> for a.>, as ActiveMQ does.
func withOneRest(name string) string {
	for name == ">.>" || strings.HasSuffix(name, ".>.>") {
		name = strings.TrimSuffix(name, ".>")
	}
	return name
}

// checkWildcards refuses what is a pattern to ActiveMQ and a plain name here, since its messages would wait where nobody looks.
func checkWildcards(d message.Destination) error {
	if strings.HasPrefix(d.Name, ">.") || strings.Contains(d.Name, ".>.") {
		return fault.New(fault.InvalidDestination, "%s has the wildcard > before its last part: use * for one part", d)
	}
	return nil
}

// Copies returns a checked message, encoded, for each part of its Destination. They belong in one commit.
func Copies(e *message.Envelope) ([][]byte, error) {
	parts, err := Parts(e.Destination)
	if err != nil {
		return nil, err
	}
	if int64(len(parts))*int64(e.Size()) > wire.MaxTransactionBytes {
		return nil, fault.New(fault.LimitExceeded, "%d copies of a message of %d bytes are past the limit of %d MiB for one send",
			len(parts), e.Size(), wire.MaxTransactionBytes>>20)
	}
	one := *e
	if IsComposite(e.Destination) && message.CheckName(e.Destination.Name) == nil {
		one.SentTo = e.Destination
	}
	copies := make([][]byte, 0, len(parts))
	for _, one.Destination = range parts {
		copies = append(copies, one.Encode())
	}
	return copies, nil
}
