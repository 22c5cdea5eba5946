// Package codectest is what the fuzz targets of the decoders share.
package codectest

import (
	"runtime"
	"testing"
)

// Frugal runs decode, and fails the test if it allocates out of proportion to
// the input, as it would by trusting a length that the input only claims.
func Frugal(t *testing.T, input []byte, decode func()) {
	t.Helper()
	// One byte can stand for a struct, in a slice that grows by copying.
	const perByte, overhead = 256, 256 << 10
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	decode()
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > uint64(overhead+perByte*len(input)) {
		t.Fatalf("decoding %d bytes allocated %d", len(input), used)
	}
}
