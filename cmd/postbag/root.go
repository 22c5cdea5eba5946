package main

import (
	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/version"
)

// newRootCommand lists the commands. One that talks to a broker is made with
// [clientCommand]; a group is any command with subcommands and no RunE.
func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "postbag",
		Short: "JMS-shaped messaging: a broker and its clients",
		Example: `  postbag serve --data ./postbag-data
  postbag send orders 'two coffees'
  postbag receive orders`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newServeCommand(),
		newInitCommand(),
		newSendCommand(),
		newReceiveCommand(),
		newBrowseCommand(),
		newQueueCommand(),
		newMessageCommand(),
		newSubscriptionCommand(),
		newConnectionCommand(),
		newConsumerCommand(),
		newScheduleCommand(), newTransactionCommand(),
		newDMQCommand(),
		newTransferCommand(),
		newNetworkCommand(),
		newStatusCommand(),
		newReloadCommand(),
		newBackupCommand(),
		newRestoreCommand(),
		newImportCommand(),
		newHashPasswordCommand(),
		newVersionCommand(),
		newBenchCommand(),
	)
	return root
}
