package main

import (
	"testing"

	"github.com/spf13/cobra"
)

// These are only parsed: if one were accepted and run, it would use the default port.
func TestAnEmptyValueDoesNotMeanTheDefault(t *testing.T) {
	for _, args := range [][]string{{"serve", "--listen="}, {"serve", "--data="}, {"browse", "--url= "}} {
		cmd, flags, err := newRootCommand().Find(args)
		if err != nil || cmd.ParseFlags(flags) == nil {
			t.Errorf("%q was not refused for its flag: %v", args, err)
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Short == "" || cmd.Example == "" {
			t.Errorf("%s lacks a summary or an example", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRootCommand())
}
