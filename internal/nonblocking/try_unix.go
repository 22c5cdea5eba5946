//go:build unix

package nonblocking

import "syscall"

// tryWrite returns how much the socket has taken. An error is left for the write of the rest to report.
func tryWrite(raw syscall.RawConn, data []byte) (written int) {
	_ = raw.Write(func(fd uintptr) (done bool) {
		written, _ = syscall.Write(int(fd), data)
		return true
	})
	return max(written, 0)
}
