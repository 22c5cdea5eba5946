package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

const (
	defaultTimeout = 10 * time.Second
	pingInterval   = time.Second
)

// connection is a client command's way to the broker.
type connection struct {
	// factory is for a command that needs sessions of its own.
	factory *jms.ConnectionFactory
	// session is in ClientAcknowledge mode.
	session *jms.Session
	admin   *admin.Client
	timeout time.Duration
}

type clientAction func(ctx context.Context, conn *connection, out *console, args []string) error

// clientCommand gives cmd the flags of every client command, and has it connect
// and then act. Work that should precede the connection goes in cmd.PreRunE.
func clientCommand(cmd *cobra.Command, action clientAction) *cobra.Command {
	flags := addClientFlags(cmd)
	completeNames(cmd, flags)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		out := newConsole(cmd, *flags.asJSON)
		factory, err := flags.factory(out)
		if err != nil {
			return err
		}
		conn, err := connect(cmd.Context(), factory, flags.timeout)
		if err != nil {
			return flags.explain(err)
		}
		defer conn.session.Close()
		return action(cmd.Context(), conn, out, args)
	}
	return cmd
}

func connect(ctx context.Context, factory *jms.ConnectionFactory, timeout time.Duration) (*connection, error) {
	conn := &connection{factory: factory, timeout: timeout}
	session, err := fetch(ctx, conn, func(ctx context.Context) (*jms.Session, error) {
		return factory.CreateSession(ctx, jms.ClientAcknowledge)
	})
	if err != nil {
		return nil, err
	}
	conn.session = session
	conn.admin = admin.New(session)
	return conn, nil
}

// request applies --timeout to one call.
func (c *connection) request(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	err := call(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("%w (--timeout is %v)", err, c.timeout)
	}
	return err
}

// fetch is request for a call that has a result.
func fetch[T any](ctx context.Context, c *connection, call func(context.Context) (T, error)) (result T, err error) {
	err = c.request(ctx, func(ctx context.Context) (err error) {
		result, err = call(ctx)
		return err
	})
	return result, err
}

// whileAnswering applies --timeout to a listing. That is many requests under one
// context, and a slow reader or a rare match can make it last for any time, so
// it ends only when the broker fails to answer a ping.
func whileAnswering[T any](ctx context.Context, c *connection, list func(context.Context) iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		go func() { cancel(c.pingUntilFailure(ctx)) }()
		for item, err := range list(ctx) {
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			if !yield(item, err) || err != nil {
				return
			}
		}
	}
}

// fetchWhileAnswering is whileAnswering for one long call. Its result counts even with an error.
func fetchWhileAnswering[T any](ctx context.Context, c *connection, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(c.pingUntilFailure(ctx)) }()
	result, err := call(ctx)
	if err != nil && ctx.Err() != nil && !errors.Is(err, jms.ErrOutcomeUnknown) {
		err = context.Cause(ctx)
	}
	return result, err
}

func (c *connection) pingUntilFailure(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(pingInterval, c.timeout)):
		}
		if err := c.ping(ctx); err != nil {
			return err
		}
	}
}

func (c *connection) ping(ctx context.Context) error {
	if err := c.request(ctx, c.admin.Ping); err != nil {
		return fmt.Errorf("the broker stopped answering: %w", err)
	}
	return nil
}
