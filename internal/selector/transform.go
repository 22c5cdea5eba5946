package selector

import "slices"

// The modulus is a prime above every code point. Being 119·2²³ + 1, it has
// roots of unity for every power of two up to 2²³.
const (
	modulus   = 998244353
	generator = 3
)

// ring holds the roots of unity for a number-theoretic transform of one size:
// a Fourier transform in modular arithmetic, which is exact. Multiplying two
// transformed slices element by element convolves the originals.
type ring struct {
	roots []uint32 // the first size/2 powers of a root of order size
}

// newRing takes a power of two.
func newRing(size int) ring {
	root := uint32(1)
	for base, power := uint32(generator), (modulus-1)/size; power > 0; base, power = mulMod(base, base), power/2 {
		if power%2 == 1 {
			root = mulMod(root, base)
		}
	}
	roots := make([]uint32, size/2)
	roots[0] = 1
	for i := 1; i < len(roots); i++ {
		roots[i] = mulMod(roots[i-1], root)
	}
	return ring{roots}
}

// transform works in place and leaves the result in bit-reversed order.
func (r ring) transform(values []uint32) {
	for half, stride := len(values)/2, 1; half >= 1; half, stride = half/2, stride*2 {
		for rest := values; len(rest) > 0; rest = rest[2*half:] {
			low, high := rest[:half], rest[half:2*half]
			for i, a := range low {
				b := high[i]
				low[i], high[i] = addMod(a, b), mulMod(a+modulus-b, r.roots[i*stride])
			}
		}
	}
}

// restore undoes transform, except that each value is multiplied by the size.
func (r ring) restore(values []uint32) {
	for half, stride := 1, len(values)/2; stride >= 1; half, stride = half*2, stride/2 {
		for rest := values; len(rest) > 0; rest = rest[2*half:] {
			low, high := rest[:half], rest[half:2*half]
			for i, a := range low {
				b := mulMod(high[i], r.roots[i*stride])
				low[i], high[i] = addMod(a, b), addMod(a, modulus-b)
			}
		}
	}
	// Using the roots again, rather than their inverses, negated the indexes.
	slices.Reverse(values[1:])
}

func addMod(a, b uint32) uint32 { return (a + b) % modulus }
func mulMod(a, b uint32) uint32 { return uint32(uint64(a) * uint64(b) % modulus) }
