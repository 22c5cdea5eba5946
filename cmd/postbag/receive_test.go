//go:build unix

package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/postbag/postbag/jms"
)

func TestReceiveIntoAClosedPipeLosesNothing(t *testing.T) {
	url := startServe(t).awaitURL()
	output(t, "send", "orders", "precious", "--url", url)
	reader, writer, err := os.Pipe()
	check(t, err)
	defer writer.Close()
	check(t, reader.Close())

	receive := newProcess(t, "receive", "orders", "--url", url)
	receive.Stdout = writer
	receive.start().awaitLine(`^postbag: message ID:\S+ was not acknowledged: .*broken pipe`)
	receive.expectEnd("exit status 1")
	if got := output(t, "receive", "orders", "--url", url); got != "precious\n" {
		t.Errorf("received %q afterwards", got)
	}
}

func TestReceiveDoesNotTakeALostBrokerForAnEmptyQueue(t *testing.T) {
	t.Parallel()
	serve := startServe(t)
	url := serve.awaitURL()
	output(t, "send", "orders", "first", "--url", url)
	receive := newProcess(t, "receive", "orders", "--count", "2", "--wait", "2s", "--timeout", "2s", "--url", url)
	stdout := receive.pipeStdout()
	receive.start()
	_, err := bufio.NewReader(stdout).ReadString('\n')
	check(t, err)
	output(t, "queue", "list", "--url", url) // lets the acknowledgement through
	// Frozen and not killed, so that the port stays this test's.
	serve.signal(syscall.SIGSTOP)
	receive.awaitLine(`^postbag: .*(unavailable|outcome unknown)`)
	receive.expectEnd("exit status 1")
}

// fullVolume is a file on a server that reports a lack of room only when the file is flushed.
type fullVolume struct{ *os.File }

func (fullVolume) Sync() error { return syscall.ENOSPC }

func TestReceiveAcknowledgesOnlyWhatItsFileHasOnDisk(t *testing.T) {
	url := startServe(t).awaitURL()
	output(t, "send", "orders", "precious", "--url", url)
	file, err := os.Create(filepath.Join(t.TempDir(), "received"))
	check(t, err)
	defer file.Close()
	conn, err := connect(t.Context(), &jms.ConnectionFactory{URL: url}, testTimeout)
	check(t, err)

	o := receiveOptions{count: 1}
	err = o.receive(t.Context(), conn, &console{stdout: fullVolume{file}, stderr: io.Discard}, []string{"orders"})
	check(t, conn.session.Close())
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the error is %v", err)
	}
	if got := output(t, "receive", "orders", "--url", url); got != "precious\n" {
		t.Errorf("received %q afterwards", got)
	}
}
