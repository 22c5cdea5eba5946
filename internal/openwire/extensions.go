package openwire

import (
	"regexp"
	"strings"
)

// These find what means more to ActiveMQ than to Postbag, and would leave messages where nobody looks.
var (
	wildcard     = regexp.MustCompile(`(^|\.)[*>](\.|$)`)
	virtualTopic = regexp.MustCompile(`^Consumer\.[^.]+\.VirtualTopic\.`)
)

// IsPlainName reports whether ActiveMQ takes a name for one destination, and not for a list or a pattern.
func IsPlainName(name string) bool {
	return !strings.ContainsAny(name, ",*>") || (!strings.Contains(name, ",") && !wildcard.MatchString(name))
}

// IsVirtualTopicQueue reports whether ActiveMQ fills a queue from a topic.
func IsVirtualTopicQueue(name string) bool { return virtualTopic.MatchString(name) }
