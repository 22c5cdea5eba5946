package relocate

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/cron"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
)

// sentJobID is the form of a message's ID, which a job that a client sent has too. Any other
// job is a series of repeats that a cron job has started, and still has that job's properties.
var sentJobID = regexp.MustCompile(`(:-?[0-9]+){3}$`)

// job is one of ActiveMQ's scheduled messages, as a browse shows it: as it was sent, with no word of its progress.
type job struct {
	id string
	// sent has neither a destination nor the properties of the schedule.
	sent     *message.Envelope
	targets  []message.Destination
	schedule message.Schedule
}

func readJob(m *openwire.Message, now time.Time) (*job, error) {
	if m == oversized {
		return nil, errOversized
	}
	j := &job{id: jobID(m), targets: partsOf(m.Origin)}
	if len(j.targets) == 0 || m.Origin.IsTemporary() {
		return nil, fmt.Errorf("its destination %.255q is temporary, or has no name", m.Origin.Name)
	}
	// The browse has overwritten these.
	m.Type = ""
	m.Persistent = true
	m.Destination = openwire.DestinationAt(j.targets[0])
	m.Origin = openwire.Destination{}
	e, err := m.Envelope(now)
	if err != nil {
		return nil, err
	}
	properties, err := message.DecodeMap(e.Properties)
	if err != nil {
		return nil, err
	}
	j.schedule, err = scheduleOf(m)
	for _, name := range []string{
		message.DelayProperty, message.PeriodProperty, message.RepeatProperty, message.CronProperty, message.ScheduleIDProperty, message.IdempotencyKeyProperty,
	} {
		delete(properties, name)
	}
	e.Properties = message.EncodeMap(properties)
	j.sent = e
	if err != nil {
		return nil, err
	}
	return j, j.envelope(j.targets[0], j.schedule).Check()
}

// partsOf reads a composite destination too.
func partsOf(d openwire.Destination) (parts []message.Destination) {
	for part := range strings.SplitSeq(d.Name, ",") {
		kind, name := message.SplitKind(strings.TrimSpace(part))
		if name != "" {
			parts = append(parts, message.Destination{Topic: kind == "topic" || (kind == "" && d.Kind == openwire.Topic), Name: name})
		}
	}
	return parts
}

func scheduleOf(m *openwire.Message) (s message.Schedule, err error) {
	number := func(name string) int64 {
		n, parseErr := strconv.ParseInt(fmt.Sprint(cmp.Or(m.Property(name), any(0))), 10, 64)
		if parseErr != nil || n > allTime.through {
			err = fmt.Errorf("its %s is no whole number within range", name)
		}
		return n
	}
	s.Cron, _ = m.Property(message.CronProperty).(string)
	s.Delay = time.Duration(max(number(message.DelayProperty), 0)) * time.Millisecond
	s.Period = time.Duration(max(number(message.PeriodProperty), 0)) * time.Millisecond
	s.Repeat = int32(min(max(number(message.RepeatProperty), message.RepeatForEver), math.MaxInt32))
	return s, err
}

func (j *job) isCron() bool { return j.schedule.Cron != "" && sentJobID.MatchString(j.id) }

// firesOnce reports whether the job makes one message in all.
func (j *job) firesOnce() bool { return j.schedule.Cron == "" && j.schedule.Repeat == 0 }

// firstDue estimates when the first message of the job's series was due, given the time of its next.
func (j *job) firstDue(next time.Time) time.Time {
	line, err := cron.Parse(j.schedule.Cron)
	if err != nil {
		return time.Unix(0, j.sent.Timestamp).Add(j.schedule.FirstDelay())
	}
	// It is taken to have started at the last of the line's times that fits.
	const longestSearch = 31 * 24 * time.Hour
	latest := next.Add(-j.schedule.FirstDelay())
	start := latest
	for at := line.Next(latest.Add(-longestSearch)); !at.IsZero() && !at.After(latest); at = line.Next(at) {
		start = at
	}
	return start.Add(j.schedule.FirstDelay())
}

// repeatsLeft counts the messages after the next one. It is an estimate unless the job has not fired yet.
func (j *job) repeatsLeft(next time.Time) (left int32, isEstimate bool) {
	s := j.schedule
	if s.Repeat <= 0 || s.Period == 0 || j.isCron() {
		return s.Repeat, false
	}
	fired := min(max(int64(next.Sub(j.firstDue(next))/s.Period), 0), int64(s.Repeat))
	return s.Repeat - int32(fired), fired > 0
}

// rest returns the schedule of the messages that are still to come, for a commit at the given time.
func (j *job) rest(next, now time.Time) message.Schedule {
	if j.isCron() {
		return j.schedule
	}
	left, _ := j.repeatsLeft(next)
	// Without a delay, the first message would wait a whole period.
	return message.Schedule{Delay: max(next.Sub(now), time.Millisecond), Period: j.schedule.Period, Repeat: left}
}

func (j *job) envelope(to message.Destination, schedule message.Schedule) *message.Envelope {
	e := *j.sent
	e.ID = message.NewID()
	e.Destination = to
	e.Schedule = &schedule
	return &e
}
