package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
)

var errInterrupted = errors.New("interrupted")

// untilSignal returns a context that ends at SIGINT or SIGTERM. By then the
// signals have their usual effect again, so a second one kills.
func untilSignal(parent context.Context) (context.Context, context.CancelFunc) {
	signalled, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(parent)
	context.AfterFunc(signalled, func() {
		stop()
		cancel()
	})
	return ctx, stop
}

// watchHangUps catches SIGHUP, which would otherwise kill the process, until stop is called.
func watchHangUps() (_ <-chan os.Signal, stop func()) {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	return hangUps, func() { signal.Stop(hangUps) }
}

// orInterrupted puts the plain reason in place of an error, once a signal has ended ctx.
func orInterrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

// interruptible returns a reader whose Read ends with ctx, even while the source is silent.
func interruptible(ctx context.Context, source io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(errInterrupted) })
	go func() {
		_, err := io.Copy(w, source)
		w.CloseWithError(err)
	}()
	return r
}

// surviveClosedPipes makes a write to a closed standard output or error fail,
// where it would kill the process.
func surviveClosedPipes() { signal.Ignore(syscall.SIGPIPE) }
