package core

import (
	"slices"

	"github.com/postbag/postbag/internal/fault"
)

// maxLookups bounds the browses and listings that wait on one transport.
const maxLookups = 256

// lookup is a request that reads through a queue or a list, and so may take several steps or much memory. It calls answer once.
type lookup struct {
	request Request
	run     func(s *Step, answer answerFunc)
}

type answerFunc func(s *Step, result []byte, err error)

// lookUp runs a transport's lookups one after the other, so that one client cannot take all of the store's reads.
func (c *Conn) lookUp(s *Step, r Request, run func(*Step, answerFunc)) error {
	if len(c.lookups) >= maxLookups {
		return fault.New(fault.LimitExceeded, "a connection has at most %d browses and listings under way", maxLookups)
	}
	c.lookups = append(c.lookups, lookup{r, run})
	if len(c.lookups) == 1 {
		c.startLookup(s)
	}
	return ErrLater
}

func (c *Conn) startLookup(s *Step) {
	if c.closed {
		return
	}
	first := c.lookups[0]
	answer := func(s *Step, result []byte, err error) {
		// A reload may have taken the right away meanwhile. A change that has been made is still reported.
		if denial := c.authorize(first.request); denial != nil && c.keptResult(first.request) == nil {
			result, err = nil, denial
		}
		c.Reply(s, first.request, result, err)
		if c.closed {
			return
		}
		c.lookups = slices.Delete(c.lookups, 0, 1)
		if len(c.lookups) > 0 {
			c.core.env.Later(c.startLookup)
		}
	}
	if denial := c.authorize(first.request); denial != nil {
		answer(s, nil, denial)
		return
	}
	first.run(s, answer)
}
