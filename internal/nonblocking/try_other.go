//go:build !unix

package nonblocking

import "syscall"

// tryWrite takes nothing, because Go's sockets there have no write that returns at once.
func tryWrite(syscall.RawConn, []byte) (written int) { return 0 }
