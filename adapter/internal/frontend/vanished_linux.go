package frontend

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// hasVanished reports whether the other machine has acknowledged nothing for so long, although it was sent
// something. TCP's keep-alive does not apply then, and its retransmissions would go on for a quarter of an hour.
func hasVanished(socket net.Conn, limit time.Duration) (vanished bool) {
	tcp, isTCP := socket.(*net.TCPConn)
	if !isTCP {
		return false
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(descriptor uintptr) { // it fails only for a closed socket
		info, err := unix.GetsockoptTCPInfo(int(descriptor), unix.IPPROTO_TCP, unix.TCP_INFO)
		vanished = err == nil && info.Retransmits > 0 && info.Unacked > 0 && time.Duration(info.Last_ack_recv)*time.Millisecond > limit
	})
	return vanished
}
