package broker

import (
	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/core"
)

// Reload takes over the options that [core.NewReconfiguration] does, and applies the change of users. After an
// error nothing has changed. A broker that has stopped only applies the users. Calls must not overlap.
func (b *Broker) Reload(o Options, users *access.Change) (err error) {
	next := core.NewReconfiguration(o.forRules().Core, users)
	done := make(chan struct{})
	b.step(func(s *core.Step) {
		err = b.rules.Core.Reload(s, next, func() { close(done) })
		for c := range b.backups {
			if !c.IsAdmin() {
				b.endBackup(c)
			}
		}
	})
	if err != nil {
		return err
	}
	select {
	case <-done:
	case <-b.ctx.Done():
		users.Apply() // the step may not have run
	}
	return nil
}
