package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/postbag/postbag/internal/reference"
)

func TestTheReferenceOfCommandsIsCurrent(t *testing.T) {
	client := new(cobra.Command)
	addClientFlags(client)
	index, sections := reference.Header("Command", "Does"), ""
	for _, cmd := range runnable(newRootCommand()) {
		name := strings.TrimPrefix(cmd.CommandPath(), "postbag ")
		index += reference.Row(fmt.Sprintf("[`%s`](#%s)", name, strings.ReplaceAll(name, " ", "-")), cmd.Short)
		sections += "\n## " + name + "\n" + describeCommand(cmd, client.Flags())
	}
	reference.Check(t, "../../docs/reference/commands.md", "the help in cmd/postbag",
		"# Commands\n\nThis is each command's `--help`. [The command line](../cli.md) has the exit statuses and the JSON.\n"+index+
			"\n## Flags of every client command\n\nFlags go after the command's name.\n\n```\n"+client.Flags().FlagUsages()+"```\n"+sections)
}

func runnable(parent *cobra.Command) (all []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.HasSubCommands() {
			all = append(all, runnable(cmd)...)
		} else if !cmd.Hidden {
			all = append(all, cmd)
		}
	}
	return all
}

// describeCommand leaves out the flags that all clients have.
func describeCommand(cmd *cobra.Command, ofClients *pflag.FlagSet) string {
	isClient := cmd.Flags().Lookup("url") != nil
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !isClient || ofClients.Lookup(f.Name) == nil {
			own.AddFlag(f)
		}
	})
	about := cmd.Long
	if about == "" {
		about = cmd.Short + "."
	}
	text := "\n```\n" + strings.TrimSuffix(cmd.UseLine(), " [flags]") + "\n\n" + about + "\n"
	if own.HasAvailableFlags() {
		text += "\nFlags:\n" + own.FlagUsages()
	}
	return text + "\nExamples:\n" + cmd.Example + "\n```\n"
}
