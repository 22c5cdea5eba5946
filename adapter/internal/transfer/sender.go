package transfer

import (
	"cmp"
	"iter"
	"math"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/internal/wire"
)

const (
	// firstWindow is small because a failure sends the whole window back. Each
	// message that is taken adds one, which doubles it every round trip.
	firstWindow = 16
	// maxWindowBytes bounds what is on its way, apart from one last message.
	maxWindowBytes = 16 << 20
	// maxLeap keeps a peer from using up a channel's group numbers.
	maxLeap = 1 << 24
	// maxIdleResend is the most that is resent at the short interval to a receiver that said to wait.
	maxIdleResend = 1 << 20
)

// Sender is the sending end of one channel. M is its driver's handle on a
// message, and times are nanoseconds of any clock.
//
// Only Group, and the number of each message in doubt, need be stored. A new
// Sender never numbers in the group that it is given, since a later instance may have
// done so already if the store came from a backup.
type Sender[M any] struct {
	Group    Group
	settings wire.TransferSettings
	// next is the number of the next message, or 0 if it starts a new group.
	next  uint64
	doubt btree.Map[uint64, flight[M]]

	// The numbers in doubt below cursor are on their way; the others await resending.
	cursor        uint64
	flying, bytes int
	window        int

	// greeted says that newest comes from the present link.
	greeted bool
	newest  uint64
	// floorHeard is the floor that the receiver is known to have.
	floorHeard uint64
	// mustSpeak calls for a batch, even an empty one.
	mustSpeak bool

	paused bool
	// Waiting is the receiver's reason for taking nothing, or "".
	Waiting string
	// since is when the floor last rose, or the last resend began.
	since   int64
	resends int
}

type flight[M any] struct {
	message M
	size    int
}

// NewSender returns a sender whose last group was the given one.
func NewSender[M any](settings wire.TransferSettings, last Group) *Sender[M] {
	return &Sender[M]{Group: last, settings: settings, window: firstWindow}
}

// SetResending takes over the intervals and the count of resends.
func (s *Sender[M]) SetResending(from wire.TransferSettings) {
	s.settings.ResendInterval = from.ResendInterval
	s.settings.ResendCount = from.ResendCount
	s.settings.LongResendInterval = from.LongResendInterval
}

// Restore adds a message that an earlier instance transmitted.
func (s *Sender[M]) Restore(number uint64, m M, size int) { s.doubt.Set(number, flight[M]{m, size}) }

// Connect starts over on a new link.
func (s *Sender[M]) Connect(now int64) {
	s.greeted, s.floorHeard, s.Waiting, s.resends = false, 0, "", 0
	s.rewind(now)
}

func (s *Sender[M]) rewind(now int64) {
	s.cursor, s.flying, s.bytes, s.window = 0, 0, 0, firstWindow
	s.paused, s.mustSpeak, s.since = false, true, now
}

// Floor returns the lowest number that may still be sent.
func (s *Sender[M]) Floor() uint64 {
	if lowest, _, ok := s.doubt.Min(); ok {
		return lowest
	}
	return cmp.Or(s.next, Finished)
}

// Sealed reports whether the next message starts a new group.
func (s *Sender[M]) Sealed() bool { return s.next == 0 }

// InDoubt returns the number of transmitted messages that have no verdict.
func (s *Sender[M]) InDoubt() int { return s.doubt.Len() }

// Doubtful yields those messages in order. The sender must not change meanwhile.
func (s *Sender[M]) Doubtful() iter.Seq2[uint64, M] { return s.doubtfulFrom(0) }

func (s *Sender[M]) doubtfulFrom(first uint64) iter.Seq2[uint64, M] {
	return func(yield func(uint64, M) bool) {
		s.doubt.Ascend(first, func(number uint64, f flight[M]) bool { return yield(number, f.message) })
	}
}

// Unsent yields the messages in doubt that await resending.
func (s *Sender[M]) Unsent() iter.Seq2[uint64, M] { return s.doubtfulFrom(s.cursor) }

func (s *Sender[M]) hasWindow() bool {
	return !s.paused && s.flying < s.window && s.bytes < maxWindowBytes
}

// NextResend returns the message to send again now, if there is one.
func (s *Sender[M]) NextResend() (number uint64, m M, ok bool) {
	if s.hasWindow() && s.flying < s.doubt.Len() {
		for number, m := range s.Unsent() {
			return number, m, true
		}
	}
	return 0, m, false
}

// Resent says that what NextResend returned is in a batch.
func (s *Sender[M]) Resent(number uint64) {
	f, _ := s.doubt.Get(number)
	s.cursor, s.flying, s.bytes = number+1, s.flying+1, s.bytes+f.size
}

// MayNumber reports whether a new message can go now. A new group waits for
// every verdict of the last, which keeps the order across groups.
func (s *Sender[M]) MayNumber() bool {
	switch {
	case !s.greeted || !s.hasWindow() || s.flying < s.doubt.Len():
		return false
	case s.Sealed():
		return s.doubt.Len() == 0
	}
	return s.next-s.Floor() < MaxInDoubt
}

// Number puts a new message in doubt. If that starts a group, the group takes
// its salt from random, and the number is 1.
func (s *Sender[M]) Number(m M, size int, now int64, random func() uint64) uint64 {
	if s.Sealed() {
		s.Group = Group{max(s.Group.Number, s.newest) + 1, random()}
		s.next, s.floorHeard, s.window = 1, 0, firstWindow
	}
	if s.doubt.Len() == 0 {
		s.since, s.resends = now, 0
	}
	number := s.next
	s.next++
	s.doubt.Load(number, flight[M]{m, size})
	s.Resent(number)
	return number
}

// Address completes a batch, and reports whether it is worth sending.
func (s *Sender[M]) Address(b *Batch) bool {
	b.Target, b.InOrder, b.Group, b.Floor = s.settings.Queue, s.settings.InOrder, s.Group, s.Floor()
	worthwhile := s.mustSpeak || len(b.Messages) > 0
	s.mustSpeak = false
	return worthwhile
}

// Hear takes a report, and passes on each message that it settles.
func (s *Sender[M]) Hear(r *Report, now int64, settled func(m M, verdict Verdict, reason string)) {
	s.greeted, s.newest = true, max(s.newest, min(r.Newest, s.Group.Number+maxLeap))
	if r.Group != s.Group {
		return
	}
	s.floorHeard = max(s.floorHeard, r.Floor)
	floor := s.Floor()
	for _, ruling := range r.Rulings {
		for ruling.Verdict != Undecided {
			number, m, ok := s.firstInDoubt(ruling.First)
			if !ok || number-ruling.First >= ruling.Count {
				break
			}
			s.conclude(number, ruling.Verdict)
			settled(m, ruling.Verdict, ruling.Reason)
		}
	}
	if s.Floor() != floor {
		s.since, s.resends = now, 0
	}
	switch {
	case s.doubt.Len() == 0:
		s.paused, s.Waiting = false, ""
	case r.Ready:
		s.Waiting = ""
		s.rewind(now)
	case r.Wait != "":
		s.paused, s.Waiting = true, r.Wait
	case !s.paused && s.Floor() != floor:
		s.Waiting = ""
	}
}

func (s *Sender[M]) firstInDoubt(from uint64) (number uint64, m M, ok bool) {
	for number, m := range s.doubtfulFrom(from) {
		return number, m, true
	}
	return 0, m, false
}

func (s *Sender[M]) conclude(number uint64, verdict Verdict) {
	s.remove(number)
	switch verdict {
	case Taken:
		s.window = min(s.window+1, MaxInDoubt)
	case Skipped:
	default:
		s.next, s.window = 0, min(s.window+1, MaxInDoubt)
	}
}

func (s *Sender[M]) remove(number uint64) {
	if f, ok := s.doubt.Delete(number); ok && number < s.cursor {
		s.flying, s.bytes = s.flying-1, s.bytes-f.size
	}
}

// Abandon gives up a message in doubt. The floor tells the receiver to stop
// waiting for it.
func (s *Sender[M]) Abandon(number uint64, now int64) {
	s.remove(number)
	s.Waiting, s.resends = "", 0
	s.rewind(now)
}

// AskAgain resends at once if the receiver said to wait. It is for a message
// whose lifetime has ended, which the receiver can now refuse.
func (s *Sender[M]) AskAgain(now int64) {
	if s.paused {
		s.rewind(now)
	}
}

// Deadline returns when Tick next has work, or math.MaxInt64.
func (s *Sender[M]) Deadline() int64 {
	if s.greeted && s.doubt.Len() == 0 && s.floorHeard >= s.Floor() {
		return math.MaxInt64
	}
	interval := cmp.Or(s.settings.ResendInterval, wire.DefaultResendInterval)
	if s.resends >= cmp.Or(s.settings.ResendCount, wire.DefaultResendCount) || (s.paused && s.bytes > maxIdleResend) {
		interval = cmp.Or(s.settings.LongResendInterval, wire.DefaultLongResendInterval)
	}
	return s.since + min(int64(interval), math.MaxInt64-1-s.since)
}

// Tick begins a resend if one is due. On a congested link, silence only means
// that the last is still on its way.
func (s *Sender[M]) Tick(now int64, congested bool) {
	switch {
	case now < s.since: // the clock was set back
		s.since = now
	case now < s.Deadline():
	case congested && !s.paused:
		s.since = now
	default:
		s.resends++
		s.rewind(now)
	}
}
