package core

import (
	"log/slog"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/cron"
	"github.com/postbag/postbag/internal/message"
)

// maxLateness is how late a due time may be noticed before it counts as missed, as after a freeze or a leap of the clock.
const maxLateness = maxSleep + time.Second

// firstDue returns when the first series that starts after a time has its first message.
func (k *scheduler) firstDue(s *Step, plan *message.Schedule, after int64) int64 {
	start := after
	if plan.Cron != "" {
		start = k.nextCronTime(s, plan.Cron, after)
	}
	return message.After(start, plan.FirstDelay())
}

func (k *scheduler) nextCronTime(s *Step, text string, after int64) int64 {
	const maxLines = 1024
	if k.cronLines[text] == nil {
		line, err := cron.Parse(text)
		if err != nil { // it was read when it came, but perhaps on a machine with other time zones
			s.Log(slog.LevelError, "a schedule is never due again, because its cron line cannot be read", "error", err)
			return Never
		}
		if len(k.cronLines) == maxLines {
			clear(k.cronLines)
		}
		k.cronLines[text] = line
	}
	next := k.cronLines[text].Next(time.Unix(0, after))
	if next.IsZero() {
		return Never
	}
	return next.UnixNano()
}

// advance follows the sending of a schedule's message. That one stands for all the times that were missed.
func (k *scheduler) advance(s *Step, it *queue.Item, plan *message.Schedule, waited bool) {
	due, sent := it.Past().Due, int64(it.Past().Deliveries)+1
	through := due
	if waited || due < k.startedAt || s.Wall-max(due, k.advancedTo) > int64(maxLateness) {
		through = max(due, s.Wall)
		if period := int64(plan.Period); period > 0 {
			missed := max(s.Wall-due, 0) / period
			sent += missed
			due += missed * period
		}
	}
	switch {
	case plan.Repeat == message.RepeatForEver:
		k.setDue(s, it, message.After(due, plan.Period), 0)
	case sent <= int64(plan.Repeat) && plan.Period == 0: // behind the others that are due
		k.setDue(s, it, max(due, s.Wall), uint32(sent))
	case sent <= int64(plan.Repeat):
		k.setDue(s, it, message.After(due, plan.Period), uint32(sent))
	case plan.Cron != "":
		k.setDue(s, it, k.firstDue(s, plan, through-int64(plan.FirstDelay())), 0)
	default:
		k.remove(s, it)
	}
}
