package admin

import (
	"context"
	"iter"
	"time"

	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// Schedule describes, at one instant, a message that the broker keeps in order to send it later. It
// comes from [jms.Producer.Schedule], or from a Java client's AMQ_SCHEDULED properties.
type Schedule struct {
	// ID is its name, if it has one.
	ID          string
	Destination jms.Destination
	// Owner is the user that made it, or "" on a broker without users.
	Owner string
	// Due is the time of its next message. It has passed while that waits.
	Due time.Time
	// Cron is its cron line, or "".
	Cron string
	// Repeats is how many messages follow the next one, each after Period, or -1 for no end.
	Repeats int
	Period  time.Duration
	// Waiting is why a message that is due has not been sent, or "".
	Waiting string
}

// Schedules yields the user's schedules, oldest first. An admin or a monitor
// sees those of all users. An error is the last item.
func (c *Client) Schedules(ctx context.Context) iter.Seq2[Schedule, error] {
	return func(yield func(Schedule, error) bool) {
		for after := uint64(0); ; {
			page, err := query[wire.SchedulePage](ctx, c, &wire.ListSchedules{After: after})
			if err != nil {
				yield(Schedule{}, err)
				return
			}
			for _, info := range page.Schedules {
				if !yield(scheduleOf(info), nil) {
					return
				}
			}
			if page.Next == 0 {
				return
			}
			after = page.Next
		}
	}
}

func scheduleOf(info wire.ScheduleInfo) Schedule {
	return Schedule{
		ID: info.ID, Destination: jmsHook.Destination(info.Destination), Owner: info.Owner, Due: time.Unix(0, info.Due),
		Cron: info.Cron, Repeats: int(info.Repeats), Period: info.Period, Waiting: info.Waiting,
	}
}

// CancelSchedule deletes a schedule. The messages that it has made stay. The
// error matches jms.ErrNoMessage if there is none of that ID.
func (c *Client) CancelSchedule(ctx context.Context, id string) error {
	return c.do(ctx, &wire.CancelSchedule{ID: id})
}
