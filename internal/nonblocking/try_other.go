//go:build !unix

package nonblocking

import "syscall"

// rawWriter takes nothing, because Go's sockets there have no write that returns at once.
func rawWriter(syscall.RawConn) func([]byte) int { return takeNothing }
