package relocate

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
)

// endOfBrowse is the type of the message that the importer sends itself after each browse, since ActiveMQ marks no end.
const endOfBrowse = "postbag.import.end"

// scheduler talks to ActiveMQ's, whose requests and answers are messages.
type scheduler struct {
	conn     *connection
	producer openwire.ProducerID
	replies  openwire.Destination
	// each gets the jobs of the browse that is under way. It is nil after the browse's end.
	each func(*openwire.Message) error
}

func (c *connection) withScheduler(while func(*scheduler) error) error {
	c.lastNumber++
	s := &scheduler{
		conn:     c,
		producer: openwire.ProducerID{Connection: c.session.Connection, Session: c.session.Session, Producer: c.lastNumber},
		replies:  openwire.Destination{Kind: openwire.TemporaryTopic, Name: c.session.Connection + ":" + strconv.FormatInt(c.lastNumber, 10)},
	}
	if err := c.call(&openwire.DestinationInfo{Destination: s.replies}); err != nil {
		return err
	}
	if err := c.call(&openwire.ProducerInfo{Producer: s.producer}); err != nil {
		return err
	}
	return c.consume(c.unlimitedConsumer(s.replies), s.deliver, func() error { return while(s) })
}

func (c *connection) unlimitedConsumer(of openwire.Destination) openwire.ConsumerInfo {
	return openwire.ConsumerInfo{Consumer: c.newConsumer(), Destination: of, Prefetch: math.MaxInt32}
}

func (s *scheduler) deliver(m *openwire.Message) error {
	switch {
	case m == nil || s.each == nil:
		return nil
	case m.Type == endOfBrowse:
		s.each = nil
		return nil
	case m != oversized && jobID(m) == "": // a probe, at a broker without a scheduler
		return nil
	}
	return s.each(m)
}

// send waits for the answer, before which ActiveMQ has done all that the message asks.
func (s *scheduler) send(e *message.Envelope, to openwire.Destination) error {
	m, err := openwire.FromEnvelope(e)
	if err != nil {
		return err
	}
	s.conn.lastNumber++
	m.MessageID = openwire.MessageID{Producer: s.producer, Sequence: s.conn.lastNumber}
	m.Destination = to
	m.ReplyTo = s.replies
	m.Persistent = false
	return s.conn.call(m)
}

func (s *scheduler) request(properties map[string]any) error {
	return s.send(&message.Envelope{Properties: message.EncodeMap(properties)}, openwire.Destination{Kind: openwire.Topic, Name: message.SchedulerDestination})
}

// browse shows the jobs that are next due in a window, the earliest first. each must not wait for ActiveMQ.
func (s *scheduler) browse(w window, each func(*openwire.Message) error) error {
	s.each = each
	err := s.request(map[string]any{
		message.ActionProperty:    message.BrowseAction,
		message.StartTimeProperty: strconv.FormatInt(w.from, 10),
		message.EndTimeProperty:   strconv.FormatInt(w.through, 10),
	})
	if err == nil {
		err = s.send(&message.Envelope{Type: endOfBrowse}, s.replies)
	}
	for err == nil && s.each != nil {
		err = s.conn.next(nil)
	}
	s.each = nil
	return err
}

// remove goes by ID, because removing a window could take a job that has just entered it. ActiveMQ 5.17
// can fail on a job that is not the latest, when its index shrinks to one page; it then works the second time.
func (s *scheduler) remove(id string) error {
	request := map[string]any{message.ActionProperty: message.RemoveAction, message.ScheduleIDProperty: id}
	if s.request(request) == nil {
		return nil
	}
	return s.request(request)
}

// isProbe reports whether a job is one that countHidden has made, in this run or in one that was killed.
func isProbe(job *openwire.Message) bool {
	return job.Origin.IsTemporary() && strings.HasPrefix(job.Origin.Name, connectionPrefix)
}

// countHidden returns how many jobs no browse shows: ActiveMQ drops its own answer as expired if
// the job's time to live has passed since its send. It numbers those answers too, so the numbers
// of two browses differ by the count of all jobs. A probe makes sure that there is a number to see.
func (s *scheduler) countHidden() (int, error) {
	probe := &message.Envelope{Properties: message.EncodeMap(map[string]any{message.DelayProperty: time.Hour.Milliseconds()})}
	if err := s.send(probe, s.replies); err != nil {
		return 0, err
	}
	var probes []string
	var lastNumber int64
	// A repeating job that fires takes a number too, so the least of several counts is the true one.
	const counts = 4
	hidden := int64(math.MaxInt64)
	for i := 0; i <= counts && hidden > 0; i++ {
		var number, shown int64
		probes = nil
		err := s.browse(allTime, func(job *openwire.Message) error {
			shown++
			if isProbe(job) {
				probes = append(probes, jobID(job))
			}
			if isProbe(job) && job.MessageID.Text == "" { // otherwise it is not ActiveMQ that has numbered it
				number = job.MessageID.Sequence
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
		if i > 0 {
			hidden = min(hidden, max(number-lastNumber-shown, 0))
		}
		lastNumber = number
	}
	for _, id := range slices.Backward(probes) {
		if err := s.remove(id); err != nil {
			return 0, err
		}
	}
	return int(hidden), nil
}

// window is a span of ActiveMQ's clock, in Unix milliseconds. Both ends are in it.
type window struct{ from, through int64 }

// allTime ends where an envelope's times do.
var allTime = window{0, math.MaxInt64 / 1_000_000}

const (
	// resolution is how narrow a window gets, in milliseconds.
	resolution = 100
	// rounding bounds what ActiveMQ adds to the delay of a job that it has just been sent.
	rounding = 800
)

// split cuts a window around the likely time of a job in it, and otherwise in half.
func (w window) split(likely int64) (earlier, later window) {
	cut := w.from + (w.through-w.from)/2
	for _, edge := range []int64{likely + rounding, likely - 1} {
		if w.from <= edge && edge < w.through {
			cut = edge
		}
	}
	return window{w.from, cut}, window{cut + 1, w.through}
}

// locate finds out when jobs are next due, which ActiveMQ tells only by whether a browse
// of a window shows them. It reports the latest first. A job that has fired meanwhile may be reported in a wrong window.
func (s *scheduler) locate(w window, jobs []listedJob, found func(window, []listedJob) error) error {
	if len(jobs) == 0 {
		return nil
	}
	if w.through-w.from <= resolution {
		return found(w, jobs)
	}
	earlier, later := w.split(jobs[len(jobs)/2].likely)
	shown := map[string]bool{}
	err := s.browse(earlier, func(m *openwire.Message) error {
		shown[jobID(m)] = true
		return nil
	})
	if err != nil {
		return err
	}
	var first, rest []listedJob
	for _, job := range jobs {
		if shown[job.id] {
			first = append(first, job)
		} else {
			rest = append(rest, job)
		}
	}
	if err := s.locate(later, rest, found); err != nil {
		return err
	}
	return s.locate(earlier, first, found)
}

// listedJob is what is kept of each job between browses.
type listedJob struct {
	id string
	// likely is when it is due if it has not fired, and its sender's clock was right.
	likely int64
}

// jobID returns that of a job, or of the job that made a message, or "".
func jobID(m *openwire.Message) string {
	id, _ := m.Property(message.ScheduleIDProperty).(string)
	return id
}
