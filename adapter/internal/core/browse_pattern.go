package core

import (
	"strings"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// browsesPattern is false if the pattern is also the name of a queue that the user may browse.
func (c *Conn) browsesPattern(browse *wire.Browse) bool {
	d := message.Destination{Name: browse.Queue}
	return !isInOrderOfArrival(browse) && d.IsPattern() && (c.core.Catalog.Named(d.Name) == nil || !c.mayReceive(d))
}

// planPageOfPattern goes through the queues that a consumer of the pattern would have, in order of name.
func (c *Conn) planPageOfPattern(s *Step, browse *wire.Browse, selector *Selector) (pagePlan, error) {
	if err := message.CheckName(browse.Queue); err != nil || browse.Check {
		return lastPage, err
	}
	q, from := c.nextQueueOfPattern(browse.Queue, browse.After.Queue)
	if q == nil {
		return pagePlan{page: wire.Page{Next: wire.Cursor{Queue: from}, Done: from == ""}}, nil
	}
	one := *browse
	one.Queue = q.Def.Name
	if one.Queue != browse.After.Queue {
		one.After = wire.Cursor{}
	}
	plan, err := c.planPage(s, &one, selector)
	plan.page.Next.Queue = one.Queue
	if plan.page.Done {
		plan.page.Done = false
		plan.page.Next.Queue += "\x00" // just after it
	}
	return plan, err
}

// nextQueueOfPattern returns the first with messages from a name on. Without one, it returns where to go on, or "" at the end.
func (c *Conn) nextQueueOfPattern(pattern, from string) (found *Queue, goOn string) {
	prefix := strings.TrimSuffix(pattern[:strings.IndexAny(pattern, "*>")], ".")
	scanned := 0
	c.core.Catalog.listed.Ascend(&Queue{listedName: max(from, prefix)}, func(q *Queue) bool {
		scanned++
		switch name := q.listedName; {
		case !strings.HasPrefix(name, prefix):
			return false
		case q.Messages.Counts().Depth > 0 && q.MatchesPatterns() && message.Selects(pattern, name) && c.mayReceive(q.Def.destination()):
			found = q
		case scanned > maxPageScan && name > from:
			goOn = name
		}
		return found == nil && goOn == ""
	})
	return found, goOn
}
