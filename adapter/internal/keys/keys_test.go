package keys

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postbag/postbag/internal/message"
)

type values map[string][]byte

func (v values) store(name string, value []byte) {
	v[name] = value
	if len(value) == 0 {
		delete(v, name)
	}
}

func (v values) load(t *rapid.T) *Set {
	s := new(Set)
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if err := s.Load(strings.TrimPrefix(name, Prefix), v[name]); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func keyNumbered(n int) Key { return Of("user", message.Destination{Name: "orders"}, strconv.Itoa(n)) }

func TestH3_AKeyIsFoundForExactlyItsWindowThroughRestarts(t *testing.T) {
	const window = 2000 * tick
	rapid.Check(t, func(t *rapid.T) {
		stored, model := values{}, map[int]entry{}
		s, now := &Set{first: math.MaxUint16 - 1}, tick/2 // the tags wrap round
		for range 5 {
			from := rapid.IntRange(0, 600).Draw(t, "from")
			for n := range rapid.IntRange(0, 300).Draw(t, "count") {
				now += tick
				id, found := s.Find(keyNumbered(from+n), now-window)
				want, known := model[from+n]
				if found != (known && now-want.sent <= window) || (found && id != want.id) {
					t.Fatalf("key %d gives %q and %v, after %+v at %d", from+n, id, found, want, now)
				}
				if !found {
					model[from+n] = entry{id: message.NewID(), sent: now}
					s.Add(keyNumbered(from+n), model[from+n].id, now, stored.store)
				}
			}
			now += rapid.Int64Range(0, 1500).Draw(t, "pause") * tick
			for s.ForgetOldest(now-window, stored.store) {
			}
			if rapid.Bool().Draw(t, "restart") {
				s = stored.load(t)
			}
		}
		for s.ForgetOldest(now+tick, stored.store) {
		}
		if s.Len()+len(stored)+len(s.byStart) > 0 {
			t.Fatalf("%d keys and %d values are left", s.Len(), len(stored))
		}
	})
}

func TestH3_AKeyIsOneUsersAndOneDestinations(t *testing.T) {
	queue, topic := message.Destination{Name: "a"}, message.Destination{Topic: true, Name: "a"}
	all := map[Key]bool{Of("u", queue, "k"): true, Of("v", queue, "k"): true, Of("u", topic, "k"): true, Of("", message.Destination{Name: "ua"}, "k"): true}
	if len(all) != 4 {
		t.Fatal("two sends share a key")
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("s00", encode([]entry{{keyNumbered(1), "ID:1", tick}}))
	f.Fuzz(func(_ *testing.T, name string, value []byte) {
		var s Set
		if s.Load(name, value) == nil {
			s.Find(keyNumbered(1), 0)
			s.ForgetOldest(math.MaxInt64, values{}.store)
		}
	})
}
