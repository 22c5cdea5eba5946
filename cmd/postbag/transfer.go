package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms/admin"
)

func newTransferCommand() *cobra.Command {
	group := &cobra.Command{Use: "transfer", Short: "Watch and steer transfers between brokers", Example: "  postbag transfer status"}
	group.AddCommand(
		newTransferStatusCommand(),
		newTransferSwitchCommand(true, &cobra.Command{
			Use:     "stop PEER|QUEUE",
			Short:   "Stop transmitting to a peer, receiving from it, or both; or stop one transfer queue",
			Example: "  postbag transfer stop osaka --send",
		}),
		newTransferSwitchCommand(false, &cobra.Command{
			Use:     "start PEER|QUEUE",
			Short:   "Undo a stop",
			Example: "  postbag transfer start osaka",
		}),
		newTransferSkipCommand(),
		newTransferAbandonCommand(),
	)
	return group
}

func transferStatus(ctx context.Context, conn *connection, query admin.TransferQuery) ([]admin.Peer, error) {
	return fetch(ctx, conn, func(ctx context.Context) ([]admin.Peer, error) { return conn.admin.Transfers(ctx, query) })
}

func newTransferStatusCommand() *cobra.Command {
	const usualMessages = 10
	request := admin.TransferQuery{Messages: usualMessages}
	cmd := &cobra.Command{
		Use:     "status [PEER|QUEUE]",
		Short:   "Show the links, each transfer's position, and the messages in doubt, held or stuck",
		Example: "  postbag transfer status\n  postbag transfer status to.osaka --messages 1000",
		Args:    argumentCount(0, 1),
	}
	parsedFlag(cmd, &request.Messages, "messages", parseIntBetween(0, wire.MaxListed), "list up to `N` messages of each transfer (default 10)")
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, args []string) error {
		var err error
		if len(args) > 0 {
			request.Name, err = args[0], message.CheckName(args[0])
		}
		var peers []admin.Peer
		if err == nil {
			peers, err = transferStatus(ctx, conn, request)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", strings.TrimSpace("transfer status "+request.Name), err)
		}
		return printPeers(out, peers)
	})
}

func newTransferSwitchCommand(stopped bool, cmd *cobra.Command) *cobra.Command {
	cmd.Args = argumentCount(1, 1)
	send := cmd.Flags().Bool("send", false, cmd.Name()+" transmitting; applications can send to a transfer queue regardless")
	receive := cmd.Flags().Bool("receive", false, cmd.Name()+" taking the peer's messages")
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, args []string) error {
		name := args[0]
		change := conn.admin.StartTransfer
		if stopped {
			change = conn.admin.StopTransfer
		}
		err := conn.request(ctx, func(ctx context.Context) error { return change(ctx, name, chosenDirection(cmd, *send, *receive)) })
		if err != nil {
			return fmt.Errorf("%s the transfer of %.255q: %w", cmd.Name(), name, err)
		}
		peers, err := transferStatus(ctx, conn, admin.TransferQuery{Name: name})
		if err != nil {
			return fmt.Errorf("done, but the transfer's state is unknown: %w", err)
		}
		for _, peer := range peers {
			if peer.Name == name {
				return out.printResult(newPeerObject(peer), "peer %q: send %s, receive %s",
					name, formatStopped(peer.SendStopped), formatStopped(peer.ReceiveStopped))
			}
		}
		for _, peer := range peers {
			if len(peer.Outbound) > 0 {
				return out.printResult(newPeerObject(peer), "transfer queue %q: send %s", name, formatStopped(stopped || peer.SendStopped))
			}
		}
		return nil
	})
}

func parsePosition(text string) (at admin.Position, err error) {
	group, number, _ := strings.Cut(text, "/")
	var groupErr, numberErr error
	at.Group, groupErr = strconv.ParseUint(group, 10, 62)
	at.Number, numberErr = strconv.ParseUint(number, 10, 62)
	if cmp.Or(groupErr, numberErr) != nil {
		return at, usageError{fmt.Errorf("the position %.64q is not GROUP/NUMBER, such as 3/17", text)}
	}
	return at, nil
}

func newTransferSkipCommand() *cobra.Command {
	var skip admin.Skip
	var yes bool
	cmd := &cobra.Command{
		Use:   "skip PEER QUEUE POSITION",
		Short: "At the receiver, stop waiting for a missing message",
		Long: `At the receiver, stop waiting for a missing message, so that those held behind it go on.
QUEUE is the peer's transfer queue, and POSITION the GROUP/NUMBER that status shows.
If the message arrives later, it is refused and goes to the sender's dead message queue.`,
		Example: "  postbag transfer skip tokyo to.osaka 3/17",
		Args:    argumentCount(3, 3),
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			skip.Peer = args[0]
			skip.Source = args[1]
			skip.Position, err = parsePosition(args[2])
			return err
		},
	}
	cmd.Flags().BoolVar(&skip.Through, "through", false, "skip all that are missing up to POSITION")
	yesFlag(cmd, &yes)
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, _ []string) error {
		what := fmt.Sprintf("%v from queue %.255q of peer %.255q", skip.Position, skip.Source, skip.Peer)
		err := out.confirm(yes, fmt.Sprintf("Skip %s? It will then never be delivered here.", what))
		if err == nil {
			err = conn.request(ctx, func(ctx context.Context) error { return conn.admin.SkipTransfer(ctx, skip) })
		}
		if err != nil {
			return fmt.Errorf("skip: %w", err)
		}
		return out.printResult(skip, "skipped %s", what)
	})
}

type abandonObject struct {
	Name      string `json:"name"`
	Abandoned *int   `json:"abandoned"`
}

func newTransferAbandonCommand() *cobra.Command {
	var all, yes bool
	cmd := &cobra.Command{
		Use:   "abandon QUEUE [MESSAGE...]",
		Short: "At the sender, move messages in doubt to the dead message queue",
		Long: `At the sender, move messages in doubt to the dead message queue, marked as possibly delivered.
A MESSAGE is an ID or a GROUP/NUMBER, as status shows them. The peer may have any of them already.`,
		Example: "  postbag transfer abandon to.osaka 3/17\n  postbag transfer abandon to.osaka --all",
		Args:    argumentCount(1, math.MaxInt),
		PreRunE: func(_ *cobra.Command, args []string) error {
			if all == (len(args) > 1) {
				return usageError{errors.New("name the messages, or give --all")}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "every message of the queue that is in doubt")
	yesFlag(cmd, &yes)
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, args []string) error {
		return queueError("abandon messages of", args[0], abandon(ctx, conn, out, yes, all, args[0], args[1:]))
	})
}

func abandon(ctx context.Context, conn *connection, out *console, yes, all bool, queue string, messages []string) error {
	if err := out.confirm(yes, "The peer may have these messages already. Move them to the dead message queue?"); err != nil {
		return err
	}
	count, err := fetch(ctx, conn, func(ctx context.Context) (int, error) {
		if all {
			return conn.admin.AbandonAll(ctx, queue)
		}
		return conn.admin.AbandonMessages(ctx, queue, messages...)
	})
	if err != nil {
		return err
	}
	if count == admin.CountUnknown {
		return out.printResult(abandonObject{Name: queue}, "abandoned the messages of queue %q", queue)
	}
	return out.printResult(abandonObject{queue, &count}, "abandoned %s of queue %q", english.Plural(count, "message", ""), queue)
}
