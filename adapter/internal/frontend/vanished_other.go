//go:build !linux

package frontend

import (
	"net"
	"time"
)

// hasVanished leaves it to the system's own limit on retransmissions.
func hasVanished(net.Conn, time.Duration) bool { return false }
