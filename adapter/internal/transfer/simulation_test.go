package transfer

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

var schedules = flag.Int("schedules", 5000, "how many seeded schedules the simulation runs")

// A simulated time is in milliseconds, by the sender's clock.
const millisecond = int64(time.Millisecond)

// letter is a simulated message. Its envelope is its index.
type letter struct {
	index    int
	deadline int64
	// heldUntil is its deadline by the receiver's clock, while it is held.
	heldUntil int64
	number    uint64
	// places are where it has ended.
	places    []string
	abandoned bool
}

type packet struct {
	due     int64
	isBatch bool
	data    []byte
}

// world is a sender and a sequencer with drivers like the broker's, and a
// network that loses, repeats and reorders.
type world struct {
	random   *rand.Rand
	settings wire.TransferSettings
	now      int64
	// The receiver's clock is ahead by skew, which it misjudges by up to blur.
	skew, blur int64
	// The chances are per thousand, and all end when the world is healed.
	loss, repetition, damage, crashes, meddling, outages int
	delay                                                int64

	letters []*letter
	waiting []*letter
	sender  *Sender[*letter]
	network []packet

	sequencer *Sequencer[*letter]
	batch     *Batch
	full      bool
	delivered []int
	verdicts  map[[3]uint64]Verdict
	seen      map[string]int
	problem   error
}

func newWorld(seed uint64, seen map[string]int) *world {
	r := rand.New(rand.NewPCG(seed, 0))
	sometimes := func(most int) int { return r.IntN(2) * r.IntN(most) }
	w := &world{
		random: r, now: int64(time.Hour) * 1000, sequencer: new(Sequencer[*letter]), verdicts: map[[3]uint64]Verdict{}, seen: seen,
		settings: wire.TransferSettings{
			Queue: "q", InOrder: r.IntN(4) > 0, Lifetime: time.Duration(sometimes(400)) * time.Millisecond,
			ResendInterval: 20 * time.Millisecond, ResendCount: 3, LongResendInterval: 80 * time.Millisecond,
		},
		skew: (r.Int64N(48) - 24) * int64(time.Hour), blur: 1 + r.Int64N(20*millisecond), delay: 1 + r.Int64N(60*millisecond),
		loss: sometimes(500), repetition: sometimes(400), damage: sometimes(60), crashes: sometimes(20), meddling: sometimes(20), outages: sometimes(40),
	}
	w.sender = NewSender[*letter](w.settings, Group{})
	w.sender.Connect(w.now)
	return w
}

func (w *world) chance(perThousand int) bool { return w.random.IntN(1000) < perThousand }

func (w *world) complain(format string, args ...any) {
	w.problem = errors.Join(w.problem, fmt.Errorf(format, args...))
}

func (w *world) end(l *letter, place string) {
	l.places = append(l.places, place)
	w.seen[place]++
}

func (w *world) post(isBatch bool, data []byte) {
	for copies := 1; copies == 1 || w.chance(w.repetition); copies++ {
		if delay := w.random.Int64N(w.delay * int64(copies*copies)); !w.chance(w.loss) {
			w.network = append(w.network, packet{w.now + delay, isBatch, data})
		}
	}
}

func (w *world) transmit() {
	w.waiting = slices.DeleteFunc(w.waiting, func(l *letter) bool {
		expired := l.deadline != 0 && l.deadline <= w.now
		if expired {
			w.end(l, "sender: never transmitted")
		}
		return expired
	})
	w.sender.Tick(w.now, false)
	for {
		batch := &Batch{Channel: 1, Source: "s"}
		for range 1 + w.random.IntN(4) {
			number, l, again := w.sender.NextResend()
			if again {
				w.sender.Resent(number)
			} else if len(w.waiting) > 0 && w.sender.MayNumber() {
				l, w.waiting = w.waiting[0], w.waiting[1:]
				l.number = w.sender.Number(l, 1, w.now, w.random.Uint64)
			} else {
				break
			}
			batch.Messages = append(batch.Messages, Message{Number: l.number, Deadline: l.deadline, Envelope: []byte{byte(l.index)}})
		}
		if !w.sender.Address(batch) {
			return
		}
		w.post(true, batch.Encode())
	}
}

func (w *world) conclude(l *letter, verdict Verdict, _ string) {
	switch verdict {
	case Taken:
	case Closed:
		w.seen["sent again in a new group"]++
		at, _ := slices.BinarySearchFunc(w.waiting, l, func(x, y *letter) int { return x.index - y.index })
		w.waiting = slices.Insert(w.waiting, at, l)
	case Late:
		if w.now < l.deadline-w.blur {
			w.complain("message %d was refused as late before its time", l.index)
		}
		w.end(l, "sender: late")
	case Unacceptable:
		w.end(l, "sender: unacceptable")
	case Skipped:
		w.end(l, "sender: skipped")
	default:
		w.complain("message %d has the verdict %d", l.index, verdict)
	}
}

func (w *world) letter(message int) *letter { return w.letters[w.batch.Messages[message].Envelope[0]] }

func (w *world) Admit(int, bool) (never, notNow error) {
	switch {
	case w.chance(w.damage):
		return errors.New("damaged"), nil
	case w.full:
		return nil, errors.New("full")
	}
	return nil, nil
}

func (w *world) Deliver(message int) { w.deliver(w.letter(message)) }

func (w *world) deliver(l *letter) {
	if l.deadline != 0 && w.now > l.deadline+w.blur {
		w.complain("message %d was delivered after its lifetime", l.index)
	}
	w.delivered = append(w.delivered, l.index)
	w.end(l, "queue")
}

func (w *world) Hold(message int, deadline int64) *letter {
	w.seen["held"]++
	w.letter(message).heldUntil = deadline
	return w.letter(message)
}

func (w *world) Broken(l *letter, _ string) { w.end(l, "receiver: order broken") }

func (w *world) receive(data []byte) {
	var err error
	w.batch, err = DecodeBatch(data)
	if err != nil {
		w.complain("%v", err)
		return
	}
	report := w.sequencer.Receive(w.batch, w.now+w.skew, w.skew+w.random.Int64N(2*w.blur)-w.blur, w)
	for _, r := range report.Rulings {
		for number := r.First; number < r.First+r.Count && r.Verdict != Forgotten; number++ {
			key := [3]uint64{report.Group.Number, report.Group.Salt, number}
			if first, repeated := w.verdicts[key]; repeated && first != r.Verdict {
				w.complain("%v had the verdict %d, and now has %d", key, first, r.Verdict)
			}
			w.verdicts[key] = r.Verdict
		}
	}
	w.post(false, report.Encode())
}

func (w *world) tendReceiver() {
	for number, l := range w.sequencer.Held() {
		if l.heldUntil != 0 && l.heldUntil <= w.now+w.skew {
			w.sequencer.Release(number)
			w.end(l, "receiver: expired")
			w.sequencer.Close("expired", w.Broken)
			w.post(false, w.sequencer.Ready(1).Encode())
			break
		}
	}
	for number, l, due := w.sequencer.NextDue(); due && !w.full; number, l, due = w.sequencer.NextDue() {
		w.sequencer.Release(number)
		w.deliver(l)
	}
}

// crash rebuilds either end from what it would have stored.
func (w *world) crash() {
	if w.random.IntN(2) == 0 {
		old := w.sender
		w.sender = NewSender[*letter](w.settings, old.Group)
		for number, l := range old.Doubtful() {
			w.sender.Restore(number, l, 1)
		}
	} else {
		old := w.sequencer
		memory, err := DecodeMemory(old.Encode())
		w.problem, w.sequencer = errors.Join(w.problem, err), &Sequencer[*letter]{Memory: memory}
		for number, l := range old.Held() {
			w.sequencer.Restore(number, l)
		}
	}
	w.sender.Connect(w.now)
}

// meddle is an operator who skips, or abandons.
func (w *world) meddle() {
	if at, _ := w.sequencer.Position(); w.random.IntN(2) == 0 {
		_ = w.sequencer.Skip(at, false) // often nothing is missing
		return
	}
	for number, l := range w.sender.Doubtful() {
		if w.random.IntN(3) == 0 {
			l.abandoned = true
			w.seen["abandoned"]++
			w.sender.Abandon(number, w.now)
			return
		}
	}
}

func (w *world) step() {
	w.now += 2 * millisecond
	if w.chance(w.crashes) {
		w.crash()
	}
	if w.chance(w.meddling) {
		w.meddle()
	}
	if w.chance(w.outages) {
		w.full = !w.full
		if !w.full {
			w.post(false, w.sequencer.Ready(1).Encode())
		}
	}
	w.tendReceiver()
	flying := w.network
	w.network = nil
	for _, p := range flying {
		if p.due > w.now {
			w.network = append(w.network, p)
		} else if p.isBatch {
			w.receive(p.data)
			w.tendReceiver()
		} else if report, err := DecodeReport(p.data); err != nil {
			w.complain("%v", err)
		} else {
			w.sender.Hear(report, w.now, w.conclude)
		}
	}
	w.transmit()
}

func (w *world) run() error {
	faultless := w.damage+w.meddling == 0 && w.settings.Lifetime == 0
	for count := 1 + w.random.IntN(60); len(w.letters) < count; w.step() {
		for ; len(w.letters) < count && w.chance(300); w.seen["sent"]++ {
			l := &letter{index: len(w.letters)}
			if w.settings.Lifetime > 0 {
				l.deadline = w.now + int64(w.settings.Lifetime)
			}
			w.letters, w.waiting = append(w.letters, l), append(w.waiting, l)
		}
	}
	for range w.random.IntN(100) {
		w.step()
	}
	w.loss, w.repetition, w.damage, w.crashes, w.meddling, w.outages, w.full = 0, 0, 0, 0, 0, 0, false
	for steps := 0; len(w.waiting)+w.sender.InDoubt()+w.sequencer.Holding()+len(w.network) > 0; steps++ {
		w.step()
		if steps > 20_000 {
			return fmt.Errorf("stranded: %d waiting, %d in doubt, %d held", len(w.waiting), w.sender.InDoubt(), w.sequencer.Holding())
		}
	}
	for _, l := range w.letters {
		if len(l.places) > 1 || (len(l.places) == 0 && !l.abandoned) || (faultless && l.places[0] != "queue") {
			w.complain("message %d ended in %q", l.index, l.places)
		}
	}
	if w.settings.InOrder && !slices.IsSorted(w.delivered) {
		w.complain("out of order: %v", w.delivered)
	}
	return w.problem
}

func TestT10_EachMessageEndsInOnePlaceUnderAnySchedule(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(*schedules) {
		if err := newWorld(seed, seen).run(); err != nil {
			t.Fatalf("schedule %d: %v", seed, err)
		}
	}
	t.Log(seen)
	for _, event := range []string{
		"queue", "held", "abandoned", "sent again in a new group", "receiver: expired", "receiver: order broken",
		"sender: never transmitted", "sender: late", "sender: unacceptable", "sender: skipped",
	} {
		if seen[event] == 0 {
			t.Errorf("no schedule led to %q", event)
		}
	}
}
