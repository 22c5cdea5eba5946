package network

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/message"
)

var news = message.Destination{Topic: true, Name: "news"}

// world is maps joined by links that keep their order, and deliver at any pace.
type world struct {
	*testing.T
	random *rand.Rand
	maps   []*Map
	// links holds what is on its route from one broker to another, while they are linked.
	links      map[[2]int][]*Advert
	subscribed map[int]bool
}

func nameOf(i int) string { return fmt.Sprint("b", i) }

func newWorld(t *testing.T, seed uint64, count int) *world {
	w := &world{T: t, random: rand.New(rand.NewPCG(seed, 0)), links: map[[2]int][]*Advert{}, subscribed: map[int]bool{}}
	for i := range count {
		w.maps = append(w.maps, NewMap(nameOf(i), 1000, Filter{}, MaxHops))
	}
	return w
}

func (w *world) neighbours(i int) (neighbours []int) {
	for j := range w.maps {
		if _, linked := w.links[[2]int{i, j}]; linked {
			neighbours = append(neighbours, j)
		}
	}
	return neighbours
}

func (w *world) flood(from, except int, a *Advert) {
	for _, to := range w.neighbours(from) {
		if a != nil && to != except {
			w.links[[2]int{from, to}] = append(w.links[[2]int{from, to}], a)
		}
	}
}

func (w *world) setLinked(i, j int, linked bool) {
	for _, ends := range [][2]int{{i, j}, {j, i}} {
		delete(w.links, ends)
		if linked {
			w.links[ends] = slices.Collect(w.maps[ends[0]].Everything())
		}
		var names []string
		for _, neighbour := range w.neighbours(ends[0]) {
			names = append(names, nameOf(neighbour))
		}
		w.maps[ends[0]].SetNeighbours(names, 1)
		w.flood(ends[0], -1, w.maps[ends[0]].News())
	}
}

func (w *world) subscribe(i int, subscribed bool) {
	if w.subscribed[i] != subscribed {
		w.subscribed[i] = subscribed
		w.maps[i].Hold(Interest{Destination: news, Durable: true}, map[bool]int{true: 1, false: -1}[subscribed])
		w.flood(i, -1, w.maps[i].News())
	}
}

// restart sets the clock at random, so the new run's version is often too low.
func (w *world) restart(i int) {
	for _, j := range w.neighbours(i) {
		w.setLinked(i, j, false)
	}
	w.maps[i], w.subscribed[i] = NewMap(nameOf(i), 1+w.random.Uint64N(1<<50), Filter{}, MaxHops), false
}

func (w *world) deliver(from, to int) bool {
	ends := [2]int{from, to}
	if len(w.links[ends]) == 0 {
		return false
	}
	p, err := Decode(Packet{Advert: w.links[ends][0]}.Encode())
	w.links[ends] = w.links[ends][1:]
	isNews := false
	if err == nil {
		isNews, err = w.maps[to].Hear(p.Advert, 1)
	}
	if err != nil {
		w.Fatal(err)
	}
	if isNews {
		w.flood(to, from, p.Advert)
	}
	return true
}

func (w *world) settle() {
	for busy := true; busy; {
		busy = false
		for i, m := range w.maps {
			if m.Reassert(w.random.Int64()) {
				w.flood(i, -1, m.News())
			}
			for j := range w.maps {
				busy = w.deliver(i, j) || busy
			}
		}
	}
}

func (w *world) distances(from int) map[int]int {
	distances := map[int]int{from: 0}
	for reached := []int{from}; len(reached) > 0; reached = reached[1:] {
		for _, next := range w.neighbours(reached[0]) {
			if _, seen := distances[next]; !seen {
				distances[next], reached = distances[reached[0]]+1, append(reached, next)
			}
		}
	}
	return distances
}

func (w *world) recipients(at int) (names []string) {
	for _, r := range w.maps[at].Recipients(&message.Envelope{Destination: news}) {
		names = append(names, r.Broker)
	}
	return names
}

func TestC5_AfterAnyChangesTheMapsAgreeOnTheShortestWays(t *testing.T) {
	const count = 6
	for seed := range uint64(500) {
		w := newWorld(t, seed, count)
		for range 200 {
			switch i, j, step := w.random.IntN(count), w.random.IntN(count), w.random.IntN(50); {
			case step == 0:
				w.restart(i)
			case step < 8 && i != j:
				w.setLinked(i, j, step < 5)
			case step < 12:
				w.subscribe(i, step < 10)
			default:
				w.deliver(i, j)
			}
		}
		w.settle()
		for i, m := range w.maps {
			distances := w.distances(i)
			for j := range w.maps {
				route, subscribed := m.RouteTo(nameOf(j), news), slices.Contains(w.recipients(i), nameOf(j))
				if route.Hops != distances[j] || (route.Hops > 0 && subscribed != w.subscribed[j]) {
					t.Fatalf("seed %d: from %d to %d the route is %+v, want %d hops; it is served: %t", seed, i, j, route, distances[j], subscribed)
				}
				if via := slices.IndexFunc(w.maps, func(m *Map) bool { return m.self.name == route.Via }); via >= 0 && w.maps[via].Feeds(nameOf(i), nameOf(j), news) != route.Hops {
					t.Fatalf("seed %d: %d sends to %d through %d, which does not ask it", seed, i, j, via)
				}
			}
		}
	}
}

func TestOnlyADurableWishOutlastsTheGrace(t *testing.T) {
	w := newWorld(t, 0, 3)
	w.maps[1].Hold(Interest{Destination: news}, 1)
	w.maps[1].News()
	w.subscribe(2, true)
	for _, linked := range []bool{true, false} {
		w.setLinked(0, 1, linked)
		w.setLinked(0, 2, linked)
		w.settle()
	}
	for _, c := range []struct {
		after time.Duration
		want  []string
	}{{Grace - time.Second, []string{"b1", "b2"}}, {Grace + time.Second, []string{"b2"}}} {
		w.maps[0].Expire(int64(c.after))
		if got := slices.Sorted(slices.Values(w.recipients(0))); !slices.Equal(got, c.want) {
			t.Errorf("after %v the recipients are %q, want %q", c.after, got, c.want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	batch := &transfer.Batch{Source: "n", Target: "n", Group: transfer.Group{Number: 1}, Messages: []transfer.Message{{Number: 1}}}
	for _, p := range []Packet{
		{Join: &Join{Active: true}}, {Demand: &Demand{ID: 1, Terms: &Terms{Queue: "q", Origin: "b"}}}, {Report: &transfer.Report{Wait: "full"}},
		{Advert: &Advert{Origin: "b", Version: 1, Full: true, Neighbours: []string{"a"}, Filter: Filter{Exclude: []string{"x.>"}}, Add: []Interest{{news, "n > 1", true}}}},
		{LabelledBatch: &LabelledBatch{[]Label{{To: "b"}}, batch}},
	} {
		f.Add(p.Encode())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Decode(data)
		if err != nil {
			return
		}
		again, err := Decode(p.Encode())
		if diff := cmp.Diff(p, again, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatalf("read again: %v\n%s", err, diff)
		}
		if m := NewMap("a", 1, Filter{}, MaxHops); p.Advert != nil {
			m.SetNeighbours([]string{"b"}, 1)
			_, _ = m.Hear(p.Advert, 1) // it may refuse, and must not panic
			m.Recipients(&message.Envelope{Destination: news})
		}
	})
}
