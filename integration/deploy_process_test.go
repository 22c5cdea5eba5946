//go:build install && linux

package integration

import (
	"regexp"
	"syscall"
)

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// awaitLogged returns the pattern's first match, and its groups.
func (p *process) awaitLogged(log *logBuffer, pattern *regexp.Regexp) (match []string) {
	p.t.Helper()
	eventually(p.t, "the log matches "+pattern.String(), func() bool {
		if p.hasEnded() {
			p.t.Fatalf("%s has ended:\n%s", p.cmd, log)
		}
		match = pattern.FindStringSubmatch(log.String())
		return match != nil
	})
	return match
}

// terminate stops a program as systemd and Kubernetes do, and expects a clean end.
func (p *process) terminate(log *logBuffer) {
	p.t.Helper()
	ok(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	await(p.t, p.ended, "the end of "+p.cmd.String())
	if !p.cmd.ProcessState.Success() {
		p.t.Fatalf("%s ended with %v:\n%s", p.cmd, p.cmd.ProcessState, log)
	}
}
