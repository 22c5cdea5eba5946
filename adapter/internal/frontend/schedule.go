package frontend

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/cron"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// maxRepeat is ActiveMQ's default.
const maxRepeat = 1000

// ScheduleOf returns what a checked message's AMQ_SCHEDULED properties ask for, or nil if they ask for nothing.
// As in ActiveMQ, they mean nothing on a message that a schedule has made, and a repeat alone means nothing.
func ScheduleOf(e *message.Envelope) (schedule *message.Schedule, err error) {
	delay, period, line := e.Property(message.DelayProperty), e.Property(message.PeriodProperty), e.Property(message.CronProperty)
	if delay == nil && period == nil && line == nil {
		return nil, nil
	}
	if e.Property(message.ScheduleIDProperty) != nil || e.Destination.Name == message.SchedulerDestination {
		return nil, nil
	}
	s := new(message.Schedule)
	var delayErr, periodErr, repeatErr, cronErr error
	s.Delay, delayErr = durationOf(message.DelayProperty, delay)
	s.Period, periodErr = durationOf(message.PeriodProperty, period)
	s.Repeat, repeatErr = repeatOf(e.Property(message.RepeatProperty), s.Period)
	s.Cron, cronErr = cronOf(line)
	return s, cmp.Or(delayErr, periodErr, repeatErr, cronErr)
}

// wholeNumber takes an integer or its text, and nil for 0.
func wholeNumber(name string, value any) (int64, error) {
	if value == nil {
		return 0, nil
	}
	number, err := strconv.ParseInt(fmt.Sprint(value), 10, 64)
	if err != nil {
		return 0, fault.New(fault.MessageFormat, "%s is %.64q, which is not a whole number", name, fmt.Sprint(value))
	}
	return number, nil
}

// durationOf takes a negative number for 0, since a delay is often the time left until a moment that may have passed.
func durationOf(name string, value any) (time.Duration, error) {
	milliseconds, err := wholeNumber(name, value)
	return time.Duration(min(max(milliseconds, 0), math.MaxInt64/int64(time.Millisecond))) * time.Millisecond, err
}

func repeatOf(value any, period time.Duration) (int32, error) {
	repeat, err := wholeNumber(message.RepeatProperty, value)
	switch {
	case repeat > maxRepeat:
		return 0, fault.New(fault.MessageFormat, "%s is too large: the limit is %d, and -1 repeats for ever", message.RepeatProperty, maxRepeat)
	case repeat < 0 && period == 0:
		return 0, fault.New(fault.MessageFormat, "%s is for ever, which needs an %s", message.RepeatProperty, message.PeriodProperty)
	}
	return int32(max(repeat, message.RepeatForEver)), err
}

func cronOf(value any) (string, error) {
	if value == nil {
		return "", nil
	}
	line := strings.TrimSpace(fmt.Sprint(value))
	if line == "" {
		return "", nil
	}
	if _, err := cron.Parse(line); err != nil {
		return "", fault.New(fault.MessageFormat, "%s: %v", message.CronProperty, err)
	}
	return line, nil
}
