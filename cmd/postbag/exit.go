package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/display"
)

const (
	exitSuccess = 0
	exitFailure = 1
	exitUsage   = 2
)

// errReported ends a command that has already printed its failures.
var errReported = errors.New("already reported")

// usageError is wrong usage that shows only once a command runs.
type usageError struct{ error }

// runError comes from a command's own work. Cobra gives its complaints about
// the command line no common type, so it is the other errors that are marked.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

// execute runs the command line and returns the exit status.
func execute(root *cobra.Command) int {
	root.InitDefaultCompletionCmd()
	prepareErrors(root)
	refuseUnknownHelpTopics(root)
	cmd, err := root.ExecuteC()
	_, ran := errors.AsType[runError](err)
	switch {
	case err == nil:
		return exitSuccess
	case errors.Is(err, errReported):
		return exitFailure
	case ran:
		printError(root.ErrOrStderr(), err)
		return exitFailure
	}
	printError(root.ErrOrStderr(), fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath()))
	return exitUsage
}

func printError(w io.Writer, err error) {
	fmt.Fprintln(w, "postbag:", display.Escape(strings.ReplaceAll(err.Error(), "\n", "; ")))
}

// prepareErrors makes every command under cmd keep to the exit statuses.
func prepareErrors(cmd *cobra.Command) {
	cmd.PreRunE, cmd.RunE = markRunErrors(cmd.PreRunE), markRunErrors(cmd.RunE)
	if cmd.HasSubCommands() && !cmd.Runnable() {
		// Left alone, cobra answers a bare group with its help and success.
		cmd.Args = cobra.ArbitraryArgs
		cmd.RunE = refuseGroup
		cmd.DisableFlagsInUseLine = true
	}
	for _, sub := range cmd.Commands() {
		prepareErrors(sub)
	}
}

func markRunErrors(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	if run == nil {
		return nil
	}
	return func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if _, usage := errors.AsType[usageError](err); err == nil || usage {
			return err
		}
		return runError{err}
	}
}

func refuseGroup(group *cobra.Command, args []string) error {
	var names []string
	for _, sub := range group.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	if len(args) == 0 {
		return fmt.Errorf("expected a command: %s", strings.Join(names, ", "))
	}
	return fmt.Errorf("unknown command %q; the commands are %s", args[0], strings.Join(names, ", "))
}

func refuseUnknownHelpTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, topic []string) error {
		if cmd, rest, _ := root.Find(topic); len(rest) > 0 && cmd.HasSubCommands() {
			return refuseGroup(cmd, rest)
		}
		return nil
	}
}

// argumentCount is cobra.RangeArgs with an error that shows what is expected.
func argumentCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch synopsis := cmd.Parent().CommandPath() + " " + cmd.Use; {
		case len(args) < least:
			return fmt.Errorf("missing argument: the form is %s", synopsis)
		case len(args) > most:
			return fmt.Errorf("unexpected argument %.64q: the form is %s", args[most], synopsis)
		}
		return nil
	}
}
