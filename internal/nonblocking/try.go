package nonblocking

import (
	"net"
	"syscall"
)

// Writer returns a function that gives a socket as much as that takes at once, and says how much that
// was. An error is left for the write of the rest to report. A connection without a file descriptor takes nothing.
func Writer(conn net.Conn) (tryWrite func(data []byte) (written int)) {
	if socket, hasDescriptor := conn.(syscall.Conn); hasDescriptor {
		if raw, err := socket.SyscallConn(); err == nil {
			return rawWriter(raw)
		}
	}
	return takeNothing
}

func takeNothing([]byte) (written int) { return 0 }
