//go:build unix

package main

import (
	"context"
	"iter"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/postbag/postbag/jms"
)

func TestAListingOutlastsTheTimeoutOnlyWhileTheBrokerAnswers(t *testing.T) {
	t.Parallel()
	serve := startServe(t)
	conn, err := connect(t.Context(), &jms.ConnectionFactory{URL: serve.awaitURL()}, testTimeout)
	check(t, err)
	defer conn.session.Close()
	defer serve.signal(syscall.SIGCONT)
	conn.timeout = time.Second

	slowList := func(ctx context.Context) iter.Seq2[int, error] {
		return func(yield func(int, error) bool) {
			for _, silence := range []time.Duration{2 * conn.timeout, testTimeout} {
				select {
				case <-time.After(silence):
				case <-ctx.Done():
				}
				if !yield(0, ctx.Err()) {
					return
				}
			}
		}
	}
	next, stop := iter.Pull2(whileAnswering(t.Context(), conn, slowList))
	defer stop()
	_, err, _ = next()
	check(t, err)
	serve.signal(syscall.SIGSTOP)
	_, err, _ = next()
	if err == nil || !strings.Contains(err.Error(), "the broker stopped answering") {
		t.Errorf("with a frozen broker the listing gave %v", err)
	}
}
