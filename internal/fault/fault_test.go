package fault_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/postbag/postbag/internal/fault"
)

func TestErrorNamesItsKindsAndKeepsItsCause(t *testing.T) {
	err := fault.New(fault.Full|fault.RolledBack, "queue %q: %w", "orders", context.Canceled)
	if want := `full, rolled back: queue "orders": context canceled`; err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
	for target, want := range map[error]bool{fault.Full: true, fault.RolledBack: true, context.Canceled: true, fault.Closed: false} {
		if errors.Is(err, target) != want {
			t.Errorf("errors.Is(err, %q) is %t", target, !want)
		}
	}
}

func TestEveryKindHasItsOwnNameAndCrossesTheWire(t *testing.T) {
	taken := map[string]bool{"": true}
	for kind := fault.NoMessage; kind <= fault.OutcomeUnknown; kind <<= 1 {
		if taken[kind.Error()] {
			t.Errorf("kind %d is named %q", uint32(kind), kind)
		}
		taken[kind.Error()] = true
		if got := fault.Flatten(kind).Kind; got != kind {
			t.Errorf("%q flattens to %q", kind, got)
		}
	}
}

func TestFlattenKeepsTheTextAndEveryKindInTheChain(t *testing.T) {
	inner := fault.New(fault.Full, "no room")
	err := fmt.Errorf("commit: %w", errors.Join(fault.New(fault.RolledBack, "%w", inner), fault.Closed))
	flat := fault.Flatten(err)
	if want := fault.Full | fault.RolledBack | fault.Closed; flat.Kind != want || flat.Error() != err.Error() {
		t.Errorf("got %q of the kinds %q, want %q of the kinds %q", flat, flat.Kind, err, want)
	}
}
