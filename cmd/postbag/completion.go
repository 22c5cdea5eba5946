package main

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// completeNames has the shell ask the broker for the names of queues.
func completeNames(cmd *cobra.Command, flags *clientFlags) {
	queues := func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return queueNames(cmd.Context(), flags), cobra.ShellCompDirectiveNoFileComp
	}
	words := strings.Fields(cmd.Use)[1:]
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, start string) ([]cobra.Completion, cobra.ShellCompDirective) {
		switch next := words[min(len(args), len(words)):]; {
		case len(next) > 0 && next[0] == "QUEUE":
			return queues(cmd, args, start)
		case len(next) > 0 && strings.Contains(next[0], "FILE"):
			return nil, cobra.ShellCompDirectiveDefault
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	for _, name := range []string{"origin", "reply-to", "queue", "to"} {
		_ = cmd.RegisterFlagCompletionFunc(name, queues) // most commands have none
	}
}

// queueNames gives none rather than an error, a question or a wait.
func queueNames(ctx context.Context, flags *clientFlags) (names []string) {
	const timeout = 2 * time.Second
	factory, err := flags.factory(&console{stderr: io.Discard})
	if err != nil {
		return nil
	}
	conn, err := connect(ctx, factory, timeout)
	if err != nil {
		return nil
	}
	defer conn.session.Close()
	queues, _ := fetch(ctx, conn, conn.admin.Queues)
	for _, q := range queues {
		names = append(names, q.Name)
	}
	return names
}

// choiceFlag is a parsedFlag whose values the shell completes.
func choiceFlag[T ~string](cmd *cobra.Command, target *T, name, usage string, choices ...T) {
	parsedFlag(cmd, target, name, parseChoice(choices...), usage)
	completeFlag(cmd, name, choices...)
}

func completeFlag[T ~string](cmd *cobra.Command, name string, choices ...T) {
	var words []cobra.Completion
	for _, choice := range choices {
		words = append(words, string(choice))
	}
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // the flag has just been made
}
