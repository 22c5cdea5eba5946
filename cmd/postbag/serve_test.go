//go:build unix

package main

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestServeStopsCleanlyAndKeepsMessages(t *testing.T) {
	data := t.TempDir()
	first := startServe(t, "--data", data)
	output(t, "send", "orders", "kept", "--url", first.awaitURL())
	first.signal(syscall.SIGTERM)
	first.expectEnd("exit status 0")

	second := startServe(t, "--data", data)
	if got := output(t, "receive", "orders", "--url", second.awaitURL()); got != "kept\n" {
		t.Errorf("received %q after a restart", got)
	}
	second.signal(syscall.SIGINT)
	second.expectEnd("exit status 0")
}

func TestServeRefusesALockedDirectory(t *testing.T) {
	data := t.TempDir()
	url := startServe(t, "--data", data).awaitURL()
	second := startServe(t, "--data", data)
	second.awaitLine(`^postbag: .*` + regexp.QuoteMeta(data) + ` is locked by another broker`)
	second.expectEnd("exit status 1")
	output(t, "send", "orders", "still serving", "--url", url)
}

func TestServeFlagsOverrideTheFile(t *testing.T) {
	config, data := filepath.Join(t.TempDir(), "postbag.yaml"), t.TempDir()
	check(t, os.WriteFile(config, []byte("data: from-file\nqueues: [{name: declared}]\n"), 0o600))
	serve := startServe(t, "--config", config, "--data", data, "--http", anyLoopbackPort)
	web := serve.awaitLine(`url=(http://\S+)`)[1]
	url := serve.awaitLine(`msg=ready url=(\S+) data="?` + regexp.QuoteMeta(data))[1]
	output(t, "queue", "show", "declared", "--url", url)

	response, err := http.Get(web + "/readyz")
	check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("/readyz says %s", response.Status)
	}
}

// holdInStartUp returns a serve that reads its configuration until config is closed.
func holdInStartUp(t *testing.T) (serve *process, config *os.File) {
	fifo := filepath.Join(t.TempDir(), "postbag.yaml")
	check(t, unix.Mkfifo(fifo, 0o600))
	serve = startServe(t, "--config", fifo)
	config, err := os.OpenFile(fifo, os.O_WRONLY, 0)
	check(t, err)
	t.Cleanup(func() { config.Close() })
	return serve, config
}

func TestServeStopsCleanlyDuringStartUp(t *testing.T) {
	serve, config := holdInStartUp(t)
	serve.signal(syscall.SIGTERM)
	serve.awaitLine("stopping")
	check(t, config.Close())
	serve.expectEnd("exit status 0")
	if strings.Contains(serve.log.String(), "ready") {
		t.Errorf("it claimed to be ready:\n%s", &serve.log)
	}
}

func TestServeDiesOfASecondSignal(t *testing.T) {
	serve, _ := holdInStartUp(t)
	serve.signal(syscall.SIGTERM)
	serve.awaitLine("stopping")
	serve.signal(syscall.SIGTERM)
	serve.expectEnd("signal: terminated")
}

func TestS4_ServeStartsBesideTheClientCommandsVariables(t *testing.T) {
	serve := newProcess(t, "serve", "--listen", anyLoopbackPort)
	for _, variable := range []string{urlVariable, userVariable, passwordVariable, certVariable, keyVariable, sourcePasswordVariable} {
		serve.Env = append(serve.Env, variable+"=a client's")
	}
	serve.start().awaitURL()
}

func TestServeReloadsAfterASIGHUPDuringStartUp(t *testing.T) {
	serve, config := holdInStartUp(t)
	serve.signal(syscall.SIGHUP)
	check(t, os.Remove(config.Name()))
	check(t, os.WriteFile(config.Name(), []byte("queues: [{name: declared}]"), 0o600))
	check(t, config.Close())
	url := serve.awaitURL()
	serve.awaitLine("reloaded the configuration")
	output(t, "queue", "show", "declared", "--url", url)
	output(t, "send", "orders", "still serving", "--url", url)
	serve.signal(syscall.SIGTERM)
	serve.expectEnd("exit status 0")
}
