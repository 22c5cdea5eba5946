package ledger

import (
	"slices"
	"testing"
)

func TestTheLedgerFindsEachKindOfFault(t *testing.T) {
	first, second := Leg{Ticket{"p", 1}, "q"}, Leg{Ticket{"p", 2}, "q"}
	for _, c := range []struct {
		verdict  Verdict
		arrivals []Arrival
		want     []string
	}{
		{Confirmed, []Arrival{{Leg: first}, {Leg: second}}, nil},
		{Confirmed, []Arrival{{Leg: second}, {Leg: first, Revived: true}}, nil},
		{InDoubt, nil, nil},
		{Confirmed, []Arrival{{Leg: first}}, []string{"lost: {{p 2} q}"}},
		{InDoubt, []Arrival{{Leg: first}}, []string{"torn: {{p 2} q} is missing from its transaction"}},
		{Refused, []Arrival{{Leg: first}, {Leg: second}}, []string{"refused, yet stored: {{p 1} q}", "refused, yet stored: {{p 2} q}"}},
		{Confirmed, []Arrival{{Leg: first}, {Leg: second}, {Leg: first, Dead: true}}, []string{"doubled: {{p 1} q} arrived 2 times"}},
		{Confirmed, []Arrival{{Leg: second}, {Leg: first}}, []string{"out of order: {{p 1} q} came after number 2"}},
		{Refused, []Arrival{{Leg: Leg{Ticket{"p", 3}, "q"}}}, []string{"never sent: {{p 3} q}"}},
	} {
		l := New()
		l.Announce(first, second)
		l.Conclude(first.Ticket, c.verdict)
		for _, a := range c.arrivals {
			l.Arrive(a)
		}
		if got := l.Audit(); !slices.Equal(got, c.want) {
			t.Errorf("the audit is %q, want %q", got, c.want)
		}
	}
}
