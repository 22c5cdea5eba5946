//go:build unix

package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// process is a running postbag, whose standard error a test reads line by line.
type process struct {
	*exec.Cmd
	t      *testing.T
	stderr *bufio.Scanner
	log    strings.Builder
}

// newProcess inherits no POSTBAG_ variable, and is killed if it outlasts the test.
func newProcess(t *testing.T, args ...string) *process {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, "postbag", args...), t: t}
	p.Dir = t.TempDir()
	p.Env = []string{"PATH=" + os.Getenv("PATH"), "GORACE=" + promptExit}
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	stderr, err := p.StderrPipe()
	check(p.t, err)
	p.stderr = bufio.NewScanner(stderr)
	check(p.t, p.Start())
	p.t.Cleanup(func() { _ = p.Wait() }) // the test may have waited already
	return p
}

func (p *process) pipeStdout() io.ReadCloser {
	stdout, err := p.StdoutPipe()
	check(p.t, err)
	return stdout
}

// awaitLine returns the submatches of the next line that matches.
func (p *process) awaitLine(pattern string) []string {
	p.t.Helper()
	wanted := regexp.MustCompile(pattern)
	for p.stderr.Scan() {
		p.log.WriteString(p.stderr.Text() + "\n")
		if match := wanted.FindStringSubmatch(p.stderr.Text()); match != nil {
			return match
		}
	}
	p.t.Fatalf("no line matches %s in:\n%s", pattern, &p.log)
	return nil
}

func (p *process) signal(signal os.Signal) { check(p.t, p.Process.Signal(signal)) }

// expectEnd takes a state such as "exit status 0" or "signal: terminated".
func (p *process) expectEnd(want string) {
	p.t.Helper()
	for p.stderr.Scan() {
		p.log.WriteString(p.stderr.Text() + "\n")
	}
	_ = p.Wait() // the state says more
	if got := p.ProcessState.String(); got != want {
		p.t.Fatalf("%v ended with %s, want %s; it said:\n%s", p.Args, got, want, &p.log)
	}
}

func output(t *testing.T, args ...string) string {
	t.Helper()
	var stdout strings.Builder
	p := newProcess(t, args...)
	p.Stdout = &stdout
	p.start().expectEnd("exit status 0")
	return stdout.String()
}

func startServe(t *testing.T, args ...string) *process {
	return newProcess(t, append([]string{"serve", "--listen", anyLoopbackPort}, args...)...).start()
}

func (p *process) awaitURL() string {
	p.t.Helper()
	return p.awaitLine(`msg=ready url=(nats://127\.0\.0\.1:[1-9]\d*) `)[1]
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
