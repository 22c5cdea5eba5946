// Package cron reads the cron lines of schedules.
package cron

import (
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a container often has no time zones of its own

	library "github.com/netresearch/go-cron"

	"github.com/postbag/postbag/internal/fault"
)

// parser takes a day that either of the two fields of days matches, as cron does.
var parser = library.MustNewParser(library.Minute | library.Hour | library.Dom | library.Month | library.Dow | library.DowOrDom).
	WithMaxSearchYears(9) // a 29 February may be eight years away

// Line is a cron line that has been read.
type Line struct {
	times *library.SpecSchedule
	// hourly says that it names no hour, and so also runs in the one that the end of summer time repeats.
	hourly bool
}

// The fields are counted from the end, since a time zone may come first.
const minuteFromEnd, hourFromEnd = 5, 4

// Parse reads five fields, which may follow CRON_TZ= and a time zone. Without that, the zone is the local one.
func Parse(text string) (*Line, error) {
	fields := strings.Fields(text)
	if len(fields) >= minuteFromEnd {
		minute, hour := &fields[len(fields)-minuteFromEnd], &fields[len(fields)-hourFromEnd]
		*minute, *hour = withoutLongStep(*minute, 60), withoutLongStep(*hour, 24)
	}
	schedule, err := parser.Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, fault.New(fault.InvalidArgument, "the cron line %.100q: %v; it has five fields, such as \"0 3 * * 1\" for 03:00 on Mondays", text, err)
	}
	times, ok := schedule.(*library.SpecSchedule)
	if !ok || times.Next(time.Unix(0, 0)).IsZero() {
		return nil, fault.New(fault.InvalidArgument, "the cron line %.100q names no time that exists", text)
	}
	return &Line{times: times, hourly: strings.HasPrefix(fields[len(fields)-hourFromEnd], "*")}, nil
}

// withoutLongStep takes */60 in a field of 60 values for 0, as cron and ActiveMQ do. The library refuses it.
func withoutLongStep(field string, values int) string {
	start, text, _ := strings.Cut(field, "/")
	if step, err := strconv.Atoi(text); err != nil || step < values || strings.ContainsAny(start, ",-") {
		return field
	}
	if start == "*" {
		return "0"
	}
	return start
}

// Next returns its first time after the given one, or the zero time. A time of day that occurs twice counts once.
func (l *Line) Next(after time.Time) time.Time {
	next := l.times.Next(after.In(l.times.Location))
	for !l.hourly && isRepeated(next) {
		next = l.times.Next(next)
	}
	return next
}

// isRepeated reports whether the clocks showed the same time just before they were last set back.
func isRepeated(t time.Time) bool {
	changed, _ := t.ZoneBounds()
	_, offset := t.Zone()
	_, earlierOffset := changed.Add(-time.Second).Zone()
	return !changed.IsZero() && t.Sub(changed) < time.Duration(earlierOffset-offset)*time.Second
}
