package main

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// openTerminal also returns the end at which a person types.
func openTerminal(t *testing.T) (terminal, control *os.File) {
	control, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	check(t, err)
	t.Cleanup(func() { control.Close() })
	check(t, unix.IoctlSetPointerInt(int(control.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(control.Fd()), unix.TIOCGPTN)
	check(t, err)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	t.Cleanup(func() { terminal.Close() })
	return terminal, control
}

func TestAnInterruptedPasswordPromptTurnsTheEchoBackOn(t *testing.T) {
	terminal, _ := openTerminal(t)
	echoes := func() bool {
		state, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
		check(t, err)
		return state.Lflag&unix.ECHO != 0
	}
	p := newProcess(t, "hash-password")
	p.Stdin = terminal
	p.start()
	// A terminal gives no signal of a change.
	for deadline := time.Now().Add(testTimeout); echoes(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the password would be echoed")
		}
	}
	p.signal(syscall.SIGINT)
	p.awaitLine("^postbag: interrupted$")
	p.expectEnd("exit status 1")
	if !echoes() {
		t.Error("the echo is still off")
	}
}
