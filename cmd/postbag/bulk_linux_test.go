package main

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"testing"
)

func TestO4_AnActionChangesNoMoreMessagesThanWereConfirmed(t *testing.T) {
	t.Parallel()
	url := startServe(t).awaitURL()
	run := func(args ...string) string { return output(t, append(args, "--url", url)...) }
	run("send", "orders", "first")
	between := strings.TrimSpace(run("send", "orders", "between", "--delay", "1h"))
	run("send", "orders", "last")

	p := newProcess(t, "message", "delete", "orders", "--state", "ready", "--url", url)
	terminal, keyboard := openTerminal(t)
	p.Stdin = terminal
	p.start()
	p.stderr.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if bytes.HasSuffix(data, []byte("[y/N] ")) { // a question has no end of line
			return len(data), data, nil
		}
		return bufio.ScanLines(data, atEOF)
	})
	p.awaitLine("^Delete 2 messages")
	run("message", "release", "orders", between)
	_, err := io.WriteString(keyboard, "y\n")
	check(t, err)
	p.awaitLine("^deleted 2 of 2 messages$")
	p.awaitLine("more messages match than the 2 .*run it again")
	p.expectEnd("exit status 1")
	if left := run("browse", "orders"); !strings.Contains(left, "last") {
		t.Errorf("what is left:\n%s", left)
	}
}
