package jms

import (
	"context"
	"fmt"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// Schedule has the broker send a copy of m at each time of a cron line, until
// [Producer.Unschedule]. It replaces the schedule of that name, so every process may
// call it at start-up. Another user's schedule gives [ErrSecurity].
//
// The line has five fields, from the minute to the day of the week. It may begin with a time
// zone, as in "CRON_TZ=Asia/Tokyo 0 3 * * *"; otherwise the zone is the broker's. A name is up
// to 255 bytes of printable UTF-8, and does not start with "ID:".
//
// Each copy is a new message with the producer's settings, and its time to live starts when it
// is due. Times that were missed, in an outage or while the destination was full, give one
// message in all. A producer with a delivery delay is refused, and so is a message with an IdempotencyKey.
//
// Schedule is a send: in a [Transacted] session it takes effect with the commit.
//
// If both kinds of day are given, either counts. A time that summer time skips is made up an hour later, and one that
// occurs twice counts once. Each copy has the name in the property scheduledJobId.
func (p *Producer) Schedule(ctx context.Context, name, cron string, to Destination, m *Message) error {
	return failed(fmt.Sprintf("schedule %.255q", name), p.schedule(ctx, &message.Schedule{Name: name, Cron: cron}, to, m))
}

func (p *Producer) schedule(ctx context.Context, schedule *message.Schedule, to Destination, m *Message) error {
	if err := message.CheckScheduleName(schedule.Name); err != nil {
		return err
	}
	// The caller's trace would be the parent of every message, for ever.
	e, err := p.WithDeliveryDelay(0).envelope(context.Background(), to, m)
	if err != nil {
		return err
	}
	if e.IdempotencyKey != "" {
		return fault.New(fault.InvalidArgument, "a schedule's message cannot have an IdempotencyKey, since its replacement would be dropped as a repeat")
	}
	e.Delay = p.delay
	e.Schedule = schedule
	if err := e.CheckHeaders(); err != nil {
		return err
	}
	_, err = p.session.Send(ctx, e, p.permit)
	return err
}

// Unschedule ends the schedule of that name, and succeeds if there is none. The messages
// that it has made stay. Like [Producer.Schedule], it is part of a transaction.
func (p *Producer) Unschedule(ctx context.Context, name string) error {
	err := message.CheckScheduleName(name)
	if err == nil {
		_, err = p.session.Send(ctx, removalOf(name), p.permit)
	}
	return failed(fmt.Sprintf("unschedule %.255q", name), err)
}

func removalOf(name string) *message.Envelope {
	return &message.Envelope{
		ID: message.NewID(), Timestamp: time.Now().UnixNano(), Priority: defaultPriority,
		Destination: Topic(message.SchedulerDestination).address(),
		Properties:  message.EncodeMap(map[string]any{message.ActionProperty: message.RemoveAction, message.ScheduleIDProperty: name}),
	}
}
