//go:build unix

package main

import (
	"bytes"
	"context"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

func TestAnInterruptedImportSaysWhereToGoOn(t *testing.T) {
	p := newProcess(t, "queue", "import", "orders", "--timeout", "1m", "--url", startServe(t).awaitURL())
	lines, err := p.StdinPipe()
	check(t, err)
	p.start()
	_, err = io.WriteString(lines, strings.Repeat(`{"body":"a","persistent":false}`+"\n", wire.MaxTransactionMessages+1)+`{"bo`)
	check(t, err)
	p.awaitLine("^stored up to line 100000$")
	p.signal(syscall.SIGINT)
	p.awaitLine(`: interrupted; 100,000 messages were imported: go on with --from-line 100001$`)
	p.expectEnd("exit status 1")
}

func TestAnInterruptedExportSaysSo(t *testing.T) {
	url := startServe(t).awaitURL()
	fill := newProcess(t, "queue", "import", "orders", "--url", url)
	fill.Stdin = bytes.NewReader(bytes.Repeat([]byte(`{"body":"`+strings.Repeat("a", 1<<10)+`"}`+"\n"), 8<<10))
	fill.start().expectEnd("exit status 0")

	p := newProcess(t, "queue", "export", "orders", "--url", url)
	lines := p.pipeStdout()
	p.start()
	_, err := lines.Read(make([]byte, 1))
	check(t, err)
	p.signal(syscall.SIGINT)
	_, err = io.Copy(io.Discard, lines)
	check(t, err)
	p.awaitLine(`^postbag: export queue "orders": interrupted$`)
	p.expectEnd("exit status 1")
}

func TestAnInterruptedBackupSaysSo(t *testing.T) {
	conn, err := connect(t.Context(), &jms.ConnectionFactory{URL: startServe(t).awaitURL()}, testTimeout)
	check(t, err)
	defer conn.session.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	_, err = saveBackup(ctx, &console{stdout: io.Discard, stderr: io.Discard}, standardStream, false, conn.download)
	if err == nil || err.Error() != "back up to standard output: interrupted" {
		t.Errorf("the error is %v", err)
	}
}
