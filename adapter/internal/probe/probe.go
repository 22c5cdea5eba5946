// Package probe recognises a load balancer's health check: a connection that
// is closed, reset or left idle before it has said anything.
package probe

import (
	"errors"
	"io"
	"net"
	"regexp"
)

// IsHangUp reports whether a socket failed for no other reason than that the
// other end has gone. A TLS alert, which is a *net.OpError too, gives a reason.
func IsHangUp(err error) bool {
	failed, isOfSocket := errors.AsType[*net.OpError](err)
	return errors.Is(err, io.EOF) || (isOfSocket && (failed.Op == "read" || failed.Op == "write"))
}

var hangUpInHandshake = regexp.MustCompile(`TLS (\w+ )?handshake error( from \S+)?: (EOF|(read|write) tcp.*)$`)

// IsInLog is IsHangUp for a line in which net/http or nats-server reports a failed TLS handshake.
func IsInLog(line string) bool { return hangUpInHandshake.MatchString(line) }
