package core

import "time"

// aheadValue names the stored value of how far a test has moved the clock.
const aheadValue = "clock"

// Advance moves the wall clock forward, for an application's test. Clients keep their own time, and the
// broker adds the difference to what they send. It calls done once what they had prefetched has been looked at again.
func (c *Core) Advance(s *Step, by time.Duration, done func()) {
	c.ahead += by
	s.Wall += int64(by)
	s.storeValue(aheadValue, []byte(c.ahead.String()))
	c.scheduler.advancedTo = s.Wall
	for _, q := range c.Catalog.All() {
		q.MarkDirty(s)
	}
	c.recallAll(s, func(s *Step) { s.WhenStored(done) })
}

func (c *Core) loadAhead(s *Step, _ string, value []byte) (err error) {
	c.ahead, err = time.ParseDuration(string(value))
	s.Wall += int64(c.ahead)
	return err
}
