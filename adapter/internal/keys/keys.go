// Package keys remembers idempotency keys, each with the ID of its message, in about 50 bytes. It does no I/O.
package keys

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/message"
)

// Max is how many a broker remembers at once.
const Max = 2_000_000

// Key stands for a user, a destination and the sender's text. The zero value is none.
type Key [12]byte

// Of returns the key of a send.
func Of(user string, to message.Destination, text string) Key {
	c := codec.Writer(nil)
	codec.String(c, &user)
	to.Code(c)
	codec.String(c, &text)
	sum := sha256.Sum256(c.Data())
	return Key(sum[:len(Key{})])
}

// Prefix starts the names of the stored values. Each key has one of its own until its page is full, and one value then replaces them all.
const Prefix = "keys:"

// Pages sort before the keys of the open one.
const (
	pageMark, singleMark = "p", "s"
	pageKeys             = 256
)

// Store sets a value, or removes an empty one.
type Store func(name string, value []byte)

// Set is the keys in the order of their sends. The zero value is empty.
type Set struct {
	// pages are full, and numbered from first. open is the next.
	pages []page
	first uint64
	open  []entry
	// byStart has the low bits of the number of the last page with a key that starts so. Arrays of bytes need no padding.
	byStart map[keyStart]pageTag
}

type (
	keyStart [8]byte
	pageTag  [2]byte
)

func (k Key) start() keyStart { return keyStart(k[:len(keyStart{})]) }

func tagOf(number uint64) pageTag { return pageTag{byte(number), byte(number >> 8)} }

// page shares its bytes with the store's copy of the value.
type page struct {
	encoded []byte
	newest  int64
}

// Len includes the keys whose window has ended, until all of their page have.
func (s *Set) Len() int { return len(s.pages)*pageKeys + len(s.open) }

func (s *Set) openNumber() uint64 { return s.first + uint64(len(s.pages)) }

// Find returns the ID of the message that was last sent with a key, if that was after a time.
func (s *Set) Find(key Key, after int64) (id string, found bool) {
	tag, known := s.byStart[key.start()]
	if !known {
		return "", false
	}
	entries := s.open
	if at := int(binary.LittleEndian.Uint16(tag[:]) - uint16(s.first)); at < len(s.pages) {
		entries, _ = decode(s.pages[at].encoded) // it was checked
	}
	for _, e := range slices.Backward(entries) {
		if e.key == key {
			return e.id, e.sent > after
		}
	}
	return "", false
}

// Add remembers a send.
func (s *Set) Add(key Key, id string, sent int64, store Store) {
	// Rounded up to what a page keeps, so that it is never forgotten early.
	e := entry{key, id, (sent/tick + 1) * tick}
	s.note(e)
	s.open = append(s.open, e)
	if len(s.open) < pageKeys {
		store(singleName(len(s.open)-1), encode([]entry{e}))
		return
	}
	full := page{encode(s.open), newest(s.open)}
	store(pageName(s.openNumber()), full.encoded)
	s.pages = append(s.pages, full)
	s.clearOpen(store)
}

func (s *Set) note(e entry) {
	if s.byStart == nil {
		s.byStart = map[keyStart]pageTag{}
	}
	s.byStart[e.key.start()] = tagOf(s.openNumber())
}

func (s *Set) clearOpen(store Store) {
	for i := range min(len(s.open), pageKeys-1) {
		store(singleName(i), nil)
	}
	s.open = nil
}

// ForgetOldest drops the oldest page if all its sends were by a time, and reports whether it did.
func (s *Set) ForgetOldest(by int64, store Store) bool {
	switch {
	case len(s.pages) > 0 && s.pages[0].newest <= by:
		entries, _ := decode(s.pages[0].encoded)
		for _, e := range entries {
			if s.byStart[e.key.start()] == tagOf(s.first) {
				delete(s.byStart, e.key.start())
			}
		}
		store(pageName(s.first), nil)
		s.pages[0] = page{}
		s.pages = s.pages[1:]
		s.first++
	case len(s.pages) == 0 && len(s.open) > 0 && newest(s.open) <= by:
		s.clearOpen(store)
	default:
		return false
	}
	if s.Len() == 0 {
		s.byStart = nil // a map never shrinks
	}
	return true
}

func pageName(number uint64) string { return fmt.Sprintf("%s%s%016x", Prefix, pageMark, number) }
func singleName(place int) string   { return fmt.Sprintf("%s%s%02x", Prefix, singleMark, place) }

// Load takes the stored values in order of name, without the Prefix. It keeps the bytes.
func (s *Set) Load(name string, value []byte) error {
	entries, err := decode(value)
	if err != nil {
		return fmt.Errorf("the idempotency keys %q: %w", name, err)
	}
	if digits, isPage := strings.CutPrefix(name, pageMark); isPage && len(s.pages) == 0 {
		s.first, _ = strconv.ParseUint(digits, 16, 64) // the name is checked below
	}
	for _, e := range entries {
		s.note(e)
	}
	switch {
	case Prefix+name == pageName(s.openNumber()) && len(entries) == pageKeys:
		s.pages = append(s.pages, page{value, newest(entries)})
	case Prefix+name == singleName(len(s.open)) && len(entries) == 1:
		s.open = append(s.open, entries[0])
	default:
		return fmt.Errorf("the idempotency keys %q do not follow those before them", name)
	}
	return nil
}
