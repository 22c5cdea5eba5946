package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/postbag/postbag/internal/display"
)

// console is a command's standard streams. Results go to stdout, and whatever
// is only for a person to stderr.
type console struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	asJSON         bool
}

func newConsole(cmd *cobra.Command, asJSON bool) *console {
	return &console{stdin: cmd.InOrStdin(), stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr(), asJSON: asJSON}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (c *console) printJSON(object any) error {
	line, err := encodeJSON(object)
	if err == nil {
		_, err = c.stdout.Write(append(line, '\n'))
	}
	return err
}

// printResult prints object with --json, and otherwise a line of text.
func (c *console) printResult(object any, format string, args ...any) error {
	if c.asJSON {
		return c.printJSON(object)
	}
	_, err := fmt.Fprintln(c.stdout, display.Escape(fmt.Sprintf(format, args...)))
	return err
}

func (c *console) printRows(rows [][]string) error {
	details := table{out: c.stdout}
	for _, row := range rows {
		if err := details.add(row); err != nil {
			return err
		}
	}
	return details.flush()
}

// printTables leaves out those that have only their heading.
func (c *console) printTables(tables [][][]string) error {
	for i, rows := range tables {
		if len(rows) == 1 {
			continue
		}
		if i > 0 {
			fmt.Fprintln(c.stdout)
		}
		if err := c.printRows(rows); err != nil {
			return err
		}
	}
	return nil
}

func (c *console) note(text string) { fmt.Fprintln(c.stderr, display.Escape(text)) }

var errNotConfirmed = errors.New("not confirmed, so nothing was changed")

// confirm takes the answer from a pipe too. No answer is a no.
func (c *console) confirm(yes bool, question string) error {
	if yes {
		return nil
	}
	if isTerminal(c.stdin) {
		fmt.Fprint(c.stderr, display.Escape(question), " [y/N] ")
	}
	const longestAnswer = 64
	answer, _ := bufio.NewReader(io.LimitReader(c.stdin, longestAnswer)).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer == "y" || answer == "yes" {
		return nil
	}
	if !isTerminal(c.stdin) {
		return fmt.Errorf("%s Give --yes to go ahead; %w", question, errNotConfirmed)
	}
	return errNotConfirmed
}

// askSecret does not echo. Standard input is a terminal.
func (c *console) askSecret(question string) (string, error) {
	fmt.Fprint(c.stderr, display.Escape(question), " ")
	defer fmt.Fprintln(c.stderr)
	terminal := int(c.stdin.(*os.File).Fd())
	before, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	// A signal that killed the process would leave the echo off.
	ctx, stop := untilSignal(context.Background())
	defer stop()
	var secret []byte
	answered := make(chan error, 1)
	go func() {
		var err error
		secret, err = term.ReadPassword(terminal)
		answered <- err
	}()
	select {
	case err := <-answered:
		return string(secret), err
	case <-ctx.Done():
		return "", errors.Join(errInterrupted, term.Restore(terminal, before))
	}
}

// confirmOverwrite asks before a file that holds something is replaced.
func (c *console) confirmOverwrite(yes bool, path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		return c.confirm(yes, fmt.Sprintf("Replace the file %s?", path))
	}
	return nil
}

func yesFlag(cmd *cobra.Command, target *bool) {
	cmd.Flags().BoolVarP(target, "yes", "y", false, "do not ask first")
}
