package selector

import (
	"math/bits"
	"math/rand/v2"
	"unicode/utf8"
)

// fingerprinter searches for a long segment with wildcards in O(n log m) time.
//
// Each position of the segment has a random weight, and a wildcard has none. The
// fingerprint of an alignment is the weighted sum of the characters under it.
// One convolution gives that of every alignment in a block of text, and only
// those that equal the segment's own are compared. So chance affects the time
// taken, never the answer.
type fingerprinter struct {
	segment segment
	ring    ring
	weights []uint32 // reversed and transformed
	want    uint32   // the segment's own fingerprint, scaled as ring.restore scales
}

func newFingerprinter(s segment) *fingerprinter {
	// At least half of each block is alignments that the next need not repeat.
	size := 2 << bits.Len(uint(len(s)-1))
	f := &fingerprinter{segment: s, ring: newRing(size), weights: make([]uint32, size)}
	for i, r := range s {
		if r != anyCharacter {
			weight := rand.Uint32N(modulus)
			f.weights[(size-i)%size] = weight
			f.want = addMod(f.want, mulMod(weight, uint32(r)))
		}
	}
	f.want = mulMod(f.want, uint32(size))
	f.ring.transform(f.weights)
	return f
}

func (f *fingerprinter) after(text string) (string, bool) {
	size := len(f.weights)
	var block []uint32
	for len(text) >= len(f.segment) {
		block = block[:0]
		for _, r := range text {
			block = append(block, uint32(r))
			if len(block) == size {
				break
			}
		}
		alignments := len(block) - len(f.segment) + 1
		if alignments <= 0 {
			break
		}
		block = append(block, make([]uint32, size-len(block))...)

		f.ring.transform(block)
		for i, weight := range f.weights {
			block[i] = mulMod(block[i], weight)
		}
		f.ring.restore(block)

		for _, fingerprint := range block[:alignments] {
			if fingerprint == f.want {
				if rest, ok := f.segment.cutPrefix(text); ok {
					return rest, true
				}
			}
			_, width := utf8.DecodeRuneInString(text)
			text = text[width:]
		}
	}
	return "", false
}
