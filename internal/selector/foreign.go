package selector

import "regexp"

var literalOrHeader = regexp.MustCompile(`'[^']*'|\bJMS(Redelivered|Expiration|Destination|ReplyTo|ActiveMQBroker\w+)\b`)

// ForeignHeader returns a header that only ActiveMQ's selectors know, and that these would take for an absent property, or "".
func ForeignHeader(text string) string {
	for _, found := range literalOrHeader.FindAllString(text, -1) {
		if found[0] != '\'' {
			return found
		}
	}
	return ""
}
