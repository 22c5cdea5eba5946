package keys

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/codec"
)

// tick is the precision of a send's time.
const tick = int64(time.Millisecond)

type entry struct {
	key  Key
	id   string
	sent int64
}

func newest(entries []entry) int64 {
	return slices.MaxFunc(entries, func(x, y entry) int { return cmp.Compare(x.sent, y.sent) }).sent
}

// codeEntry keeps the time and the ID as their differences from the last entry's, since one sender's IDs start alike.
func codeEntry(e *entry, last entry, c *codec.Coder) {
	key, ticks := e.key[:], (e.sent-last.sent)/tick
	var shared uint64
	for shared < uint64(min(len(e.id), len(last.id))) && e.id[shared] == last.id[shared] {
		shared++
	}
	rest := e.id[shared:]
	c.Bytes(&key)
	codec.Int(c, &ticks)
	codec.Uint(c, &shared)
	codec.String(c, &rest)
	switch {
	case !c.Reading():
	case len(key) != len(e.key) || shared > uint64(len(last.id)):
		c.Fail("an entry is malformed")
	default:
		*e = entry{Key(key), last.id[:shared] + rest, last.sent + ticks*tick}
	}
}

func encode(entries []entry) []byte {
	c := codec.Writer(nil)
	var last entry
	for _, e := range entries {
		codeEntry(&e, last, c)
		last = e
	}
	return bytes.Clone(c.Data()) // without spare capacity
}

func decode(data []byte) (entries []entry, err error) {
	c := codec.Reader(data)
	var last entry
	for c.More() && len(entries) <= pageKeys {
		var e entry
		codeEntry(&e, last, c)
		entries = append(entries, e)
		last = e
	}
	return entries, c.Err()
}
