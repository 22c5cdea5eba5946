package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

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

// surviveClosedPipes makes a write to a closed standard output or error fail,
// where it would kill the process.
func surviveClosedPipes() { signal.Ignore(syscall.SIGPIPE) }
