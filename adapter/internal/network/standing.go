package network

import (
	"cmp"
	"math"

	"github.com/postbag/postbag/internal/codec"
)

// Standing decides which of a queue's consumers are served first, or alone.
type Standing struct {
	Priority  int8
	Exclusive bool
	// KeepsGroups says that a message group stays with the consumer.
	KeepsGroups bool
	// Since rises in the order in which consumers open, across a network too. It is about the wall clock.
	Since int64
}

// Compare is negative if s is served before the other. As in ActiveMQ, a new consumer of the highest priority always takes over.
func (s Standing) Compare(other Standing) int {
	if s.Priority == math.MaxInt8 && other.Priority == math.MaxInt8 {
		return cmp.Compare(other.Since, s.Since)
	}
	return cmp.Or(cmp.Compare(other.Priority, s.Priority), cmp.Compare(s.Since, other.Since))
}

func (s *Standing) code(c *codec.Coder) {
	codec.Int(c, &s.Priority)
	c.Bool(&s.Exclusive)
	c.Bool(&s.KeepsGroups)
	codec.Int(c, &s.Since)
	if s.Since >= 1<<62 {
		c.Fail("a consumer's time %d is out of range", s.Since)
	}
}
