package message

import (
	"cmp"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/cron"
	"github.com/postbag/postbag/internal/fault"
)

// The properties with which ActiveMQ's clients ask for a schedule. The broker removes them from the messages that it makes.
const (
	DelayProperty  = "AMQ_SCHEDULED_DELAY"
	PeriodProperty = "AMQ_SCHEDULED_PERIOD"
	RepeatProperty = "AMQ_SCHEDULED_REPEAT"
	CronProperty   = "AMQ_SCHEDULED_CRON"
	// ScheduleIDProperty names the schedule that made a message, or that a request is about.
	ScheduleIDProperty = "scheduledJobId"
)

// SchedulerDestination takes requests about schedules, which are messages with an ActionProperty.
const SchedulerDestination = "ActiveMQ.Scheduler.Management"

// The properties of such a request, and its actions. The times are Unix milliseconds.
const (
	ActionProperty    = "AMQ_SCHEDULER_ACTION"
	StartTimeProperty = "ACTION_START_TIME"
	EndTimeProperty   = "ACTION_END_TIME"

	BrowseAction    = "BROWSE"
	RemoveAction    = "REMOVE"
	RemoveAllAction = "REMOVEALL"
)

// RepeatForEver is a Schedule's Repeat without an end.
const RepeatForEver = -1

// Schedule has the broker keep a message, and send it at each due time. Its times run from its commit, by the broker's clock.
type Schedule struct {
	// Name, if set, makes it replace the schedule of that name.
	Name string
	// Cron, if set, starts a series at each of its times. Otherwise there is one series, which starts at once.
	Cron string
	// A series has a message after Delay, or without that after Period, and then Repeat more at each Period.
	Delay, Period time.Duration
	Repeat        int32
	// Owner is the sender's user. Request says that the message is one to SchedulerDestination. The broker sets both.
	Owner   string
	Request bool
}

// FirstDelay is the time from the start of a series to its first message.
func (s *Schedule) FirstDelay() time.Duration { return cmp.Or(s.Delay, s.Period) }

func (s *Schedule) code(c *codec.Coder) {
	codec.String(c, &s.Name)
	codec.String(c, &s.Cron)
	codec.Int(c, &s.Delay)
	codec.Int(c, &s.Period)
	codec.Int(c, &s.Repeat)
	codec.String(c, &s.Owner)
	c.Bool(&s.Request)
}

// CheckScheduleName reports why a schedule cannot have a name.
func CheckScheduleName(name string) error {
	if CheckName(name) != nil || strings.HasPrefix(name, "ID:") {
		return fault.New(fault.InvalidArgument, "a schedule's name is 1 to %d bytes of printable UTF-8, and does not start with ID:", MaxName)
	}
	return nil
}

func (s *Schedule) check() error {
	switch {
	case s.Delay < 0 || s.Period < 0:
		return fault.New(fault.InvalidArgument, "a schedule's delay and period cannot be negative")
	case s.Repeat < RepeatForEver:
		return fault.New(fault.InvalidArgument, "a schedule cannot repeat %d times: use a count, or -1 for ever", s.Repeat)
	case s.Repeat == RepeatForEver && s.Period == 0:
		return fault.New(fault.InvalidArgument, "a schedule that repeats for ever needs a period")
	}
	if s.Name != "" {
		if err := CheckScheduleName(s.Name); err != nil {
			return err
		}
	}
	if s.Cron == "" && s.Name == "" {
		return nil
	}
	_, err := cron.Parse(s.Cron)
	return err
}

// ScheduleKey is what the broker knows of a schedule without reading its message.
type ScheduleKey struct {
	Owner, Name string
	Request     bool
}

// The first byte of a key's stored form.
const scheduleMark, requestMark = "S", "R"

// Key returns the stored form of its ScheduleKey.
func (s *Schedule) Key() string {
	mark := scheduleMark
	if s.Request {
		mark = requestMark
	}
	return mark + s.Name + "\n" + s.Owner
}

// ParseScheduleKey is the reverse of Key.
func ParseScheduleKey(key string) ScheduleKey {
	rest, isRequest := strings.CutPrefix(key, requestMark)
	if !isRequest {
		rest = strings.TrimPrefix(key, scheduleMark)
	}
	name, owner, _ := strings.Cut(rest, "\n")
	return ScheduleKey{Owner: owner, Name: name, Request: isRequest}
}

// IsAboutSchedule reports whether sending it makes or cancels a schedule.
func (e *Envelope) IsAboutSchedule() bool {
	return e.Schedule != nil || e.Destination.Name == SchedulerDestination
}
