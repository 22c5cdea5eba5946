package core

import (
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

func (c *Conn) cancelSchedule(s *Step, r Request, request *wire.CancelSchedule) error {
	k := c.core.scheduler
	if err := k.checkOwner(k.find(request.ID), c); err != nil {
		return err
	}
	if !k.cancel(s, request.ID) {
		return fault.New(fault.NoMessage, "there is no such schedule: it has ended, or was cancelled")
	}
	c.Applied(s, r)
	return nil
}

func (c *Conn) listSchedules(s *Step, r Request, request *wire.ListSchedules) error {
	k := c.core.scheduler
	return c.lookUp(s, r, func(s *Step, answer answerFunc) {
		page := wire.SchedulePage{Schedules: []wire.ScheduleInfo{}}
		if k.queue == nil {
			answer(s, wire.Result(page), nil)
			return
		}
		var items []*queue.Item
		items, page.Next = k.nextPage(c, request.After)
		k.queue.withBodies(s, items, func(s *Step) {
			for _, it := range items {
				if it.State() != queue.Gone {
					page.Schedules = append(page.Schedules, k.describe(s, it))
				}
			}
			answer(s, wire.Result(page), nil)
		})
	})
}

// nextPage returns the schedules after a number that a connection may see, and how far it looked, or 0 for to the end.
func (k *scheduler) nextPage(c *Conn, after uint64) (items []*queue.Item, through uint64) {
	scanned := 0
	items = oneRead(func(yield func(*queue.Item) bool) {
		for it := range k.queue.Messages.From(after + 1) {
			scanned++
			key := k.keys[it]
			visible := !key.Request && (c.rights.SeesAll() || key.Owner == c.owner())
			if scanned > maxPageScan || (visible && !yield(it)) {
				through = it.Seq - 1
				return
			}
		}
	})
	return items, through
}

func (k *scheduler) describe(s *Step, it *queue.Item) wire.ScheduleInfo {
	kept, past := k.queue.Envelope(it), it.Past()
	info := wire.ScheduleInfo{ID: k.idOf(it), Destination: kept.Destination, Owner: k.keys[it].Owner, Due: past.Due}
	if plan := kept.Schedule; plan != nil {
		info.Cron, info.Period = plan.Cron, plan.Period
		info.Repeats = plan.Repeat - int32(past.Deliveries)
	}
	if line := k.waiting[kept.Destination]; line != nil && past.Due <= s.Wall {
		info.Waiting = line.reason.Error()
	}
	return info
}
