package message

import (
	"slices"
	"strings"
)

// These take a final > for the rest of a name or for none, as consumers and policies do. A right needs one part there: see Matches.

// IsPattern reports whether a name has a part *, or ends in the part >.
func IsPattern(name string) bool {
	if !strings.ContainsAny(name, "*>") || IsTemporary(name) {
		return false
	}
	return name == ">" || strings.HasSuffix(name, ".>") || strings.Contains("."+name+".", ".*.")
}

// Selects reports whether a name fits a pattern.
func Selects(pattern, name string) bool {
	return Matches(pattern, name) || Matches(strings.TrimSuffix(pattern, ".>"), name)
}

// Overlap reports whether any name fits both patterns.
func Overlap(x, y string) bool {
	for x != ">" && y != ">" {
		partOfX, restOfX, moreOfX := strings.Cut(x, ".")
		partOfY, restOfY, moreOfY := strings.Cut(y, ".")
		if partOfX != partOfY && partOfX != "*" && partOfY != "*" {
			return false
		}
		if !moreOfX || !moreOfY {
			return moreOfX == moreOfY || restOfX == ">" || restOfY == ">"
		}
		x, y = restOfX, restOfY
	}
	return true
}

// IsPattern reports whether its name is one.
func (d Destination) IsPattern() bool { return IsPattern(d.Name) }

// The parts of the names of virtual topics, and of their queues.
const (
	VirtualTopicPrefix = "VirtualTopic."
	VirtualQueuePrefix = "Consumer."
)

// IsVirtualTopic reports whether its messages also reach queues.
func (d Destination) IsVirtualTopic() bool {
	return d.Topic && strings.HasPrefix(d.Name, VirtualTopicPrefix)
}

// VirtualTopicOf returns the name or the pattern of the topics that fill a queue, or "" for an ordinary queue.
func VirtualTopicOf(queue string) string {
	rest, isConsumers := strings.CutPrefix(queue, VirtualQueuePrefix)
	_, topic, hasTopic := strings.Cut(rest, ".")
	if !isConsumers || !hasTopic || topic == "VirtualTopic" || !Overlap(topic, VirtualTopicPrefix+"*.>") {
		return ""
	}
	return topic
}

// OverlapsAny reports whether any name fits both the destination's pattern and one of the patterns, which are as in MatchesAny.
func (d Destination) OverlapsAny(patterns []string) bool {
	return slices.ContainsFunc(patterns, func(text string) bool {
		kind, pattern := SplitKind(text)
		if start, open := strings.CutSuffix(pattern, ".>"); open {
			pattern = start + ".*.>"
		}
		return (kind == "" || (kind == "topic") == d.Topic) && Overlap(pattern, d.Name)
	})
}
