//go:build unix

package nonblocking

import "syscall"

func rawWriter(raw syscall.RawConn) func([]byte) int {
	return func(data []byte) (written int) {
		_ = raw.Write(func(fd uintptr) (done bool) {
			written, _ = syscall.Write(int(fd), data)
			return true
		})
		return max(written, 0)
	}
}
