package transfer

import (
	"bytes"
	"testing"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

// sink admits everything, and counts.
type sink struct{ delivered, broken int }

func (*sink) Admit(int, bool) (never, notNow error) { return nil, nil }
func (s *sink) Deliver(int)                         { s.delivered++ }
func (*sink) Hold(int, int64) int                   { return 0 }
func (s *sink) Broken(int, string)                  { s.broken++ }

func batchOf(group, floor uint64, inOrder bool, numbers ...uint64) *Batch {
	b := &Batch{Source: "s", Target: "t", Group: Group{Number: group}, Floor: floor, InOrder: inOrder}
	for _, number := range numbers {
		b.Messages = append(b.Messages, Message{Number: number, Envelope: []byte("m")})
	}
	return b
}

func TestHeldMessagesAreBounded(t *testing.T) {
	var s Sequencer[int]
	for number := uint64(2); number < 3*MaxInDoubt; number++ {
		s.Receive(batchOf(1, 1, true, number), 1, 0, new(sink))
	}
	if s.Holding() != MaxInDoubt-1 {
		t.Fatalf("%d are held, want %d", s.Holding(), MaxInDoubt-1)
	}
}

func TestT2_RememberedVerdictsAreBoundedAndAForgottenRepeatIsStillDropped(t *testing.T) {
	var s Sequencer[int]
	to := new(sink)
	for group := uint64(1); group <= 50; group++ {
		for number := uint64(1); number < 4000; number += 2 { // every other one is given up
			s.Receive(batchOf(group, number, false, number), 1, 0, to)
		}
	}
	if size := len(s.Encode()); size > 16<<10 {
		t.Errorf("the memory has %d bytes", size)
	}
	before := to.delivered
	for _, group := range []uint64{1, 50} {
		if report := s.Receive(batchOf(group, 1, false, 1), 1, 0, to); report.Rulings[0].Verdict != Forgotten || to.delivered != before {
			t.Errorf("an ancient repeat in group %d got %+v", group, report.Rulings)
		}
	}
}

func TestT2_ResendingSlowsDownAfterTheShortIntervals(t *testing.T) {
	s := NewSender[int](wire.TransferSettings{ResendInterval: time.Second, ResendCount: 2, LongResendInterval: time.Minute}, Group{})
	s.Hear(&Report{}, 0, nil)
	s.Number(0, 1, 0, func() uint64 { return 0 })
	for _, want := range []time.Duration{time.Second, 2 * time.Second, 62 * time.Second, 122 * time.Second} {
		s.Tick(int64(want)-1, false)
		if _, _, early := s.NextResend(); early {
			t.Fatalf("a resend came before %v", want)
		}
		s.Tick(int64(want), false)
		number, _, due := s.NextResend()
		if !due {
			t.Fatalf("no resend came at %v", want)
		}
		s.Resent(number)
	}
}

func TestAPeerCannotUseUpTheGroupNumbers(t *testing.T) {
	s := NewSender[int](wire.TransferSettings{Queue: "q"}, Group{})
	s.Hear(&Report{Newest: Finished - 1}, 0, nil)
	s.Number(0, 1, 0, func() uint64 { return 0 })
	b := &Batch{Source: "s"}
	s.Address(b)
	if _, err := DecodeBatch(b.Encode()); err != nil {
		t.Fatal(err)
	}
}

// Whatever a peer sends, the sequencer answers in a form that the peer can read,
// and can store what it has decided.
func FuzzBatches(f *testing.F) {
	f.Add(batchOf(1, 1, true, 1, 3).Encode(), batchOf(1, 3, true, 2, 3).Encode())
	f.Add(batchOf(1, 1, true, 5).Encode(), batchOf(2, Finished, false, Finished-1).Encode())
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var s Sequencer[int]
		for _, data := range [][]byte{first, second, first} {
			b, err := DecodeBatch(data)
			if err != nil {
				continue
			}
			if _, err := DecodeReport(s.Receive(b, 1000, -7, new(sink)).Encode()); err != nil {
				t.Fatal(err)
			}
			if _, err := DecodeMemory(s.Encode()); err != nil {
				t.Fatal(err)
			}
		}
	})
}

// Whatever a peer reports, each message is settled at most once.
func FuzzReports(f *testing.F) {
	f.Add((&Report{Group: Group{Number: 1}, Rulings: []Ruling{{1, 2, Taken, ""}, {2, 9, Late, "late"}}, Wait: "full"}).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		report, err := DecodeReport(data)
		if err != nil {
			return
		}
		const count = 5
		s := NewSender[int](wire.TransferSettings{}, Group{})
		for i := range count {
			s.Number(i, 1, 0, func() uint64 { return 0 })
		}
		settled := 0
		for range 2 {
			s.Hear(report, 1, func(int, Verdict, string) { settled++ })
		}
		if settled+s.InDoubt() != count {
			t.Fatalf("%d were settled, and %d are in doubt", settled, s.InDoubt())
		}
	})
}

func FuzzMemory(f *testing.F) {
	var s Sequencer[int]
	s.Receive(batchOf(1, 1, false, 1, 3), 1, 0, new(sink))
	f.Add(s.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := DecodeMemory(data)
		if err != nil {
			return
		}
		if again, err := DecodeMemory(m.Encode()); err != nil || !bytes.Equal(again.Encode(), m.Encode()) {
			t.Fatalf("it does not survive being stored: %v", err)
		}
	})
}
