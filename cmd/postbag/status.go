package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/jms/admin"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each node's role, and the replicas, peers, bridges and disks",
		Long: `Show the role of each node that --url lists, and the broker's replicas, peers, bridges and disks.
A standby answers too. It exits with 1 only if no node does.

READY is what /readyz says. A replica is leader, current, offline, or behind by LAG writes. A bridge
shows the queues that its neighbour WANTS, and what it is WAITING for. Another broker's BACKLOG is
the copies that wait here for it. A discovered address is connecting, connected, retrying, self,
filtered by network.allow, or malformed.`,
		Example: "  postbag status --url nats://n1:4222,nats://n2:4222,nats://n3:4222",
		Args:    argumentCount(0, 0),
	}
	flags := addClientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		out := newConsole(cmd, *flags.asJSON)
		factory, err := flags.factory(out)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), flags.timeout)
		defer cancel()
		nodes, err := admin.Status(ctx, factory)
		if err != nil {
			return flags.explain(err)
		}
		var failures error
		for _, node := range nodes {
			if node.Err == nil {
				return printStatus(out, nodes)
			}
			failures = errors.Join(failures, fmt.Errorf("status of %s: %w", node.URL, node.Err))
		}
		return flags.explain(failures)
	}
	return cmd
}

type statusObject struct {
	URL string `json:"url"`
	admin.NodeStatus
}

// newStatusObject has [] for an empty list, as the other commands do.
func newStatusObject(node admin.Node) statusObject {
	s := node.Status
	if node.Err != nil {
		s = admin.NodeStatus{Role: "unreachable", Problem: node.Err.Error()}
	}
	s.Replicas = orEmpty(s.Replicas)
	s.Peers = orEmpty(s.Peers)
	s.Bridges = orEmpty(s.Bridges)
	s.Brokers = orEmpty(s.Brokers)
	s.Discovered = orEmpty(s.Discovered)
	s.Disks = orEmpty(s.Disks)
	for i := range s.Bridges {
		s.Bridges[i].Wanted = orEmpty(s.Bridges[i].Wanted)
	}
	return statusObject{node.URL, s}
}

func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

func printStatus(out *console, nodes []admin.Node) error {
	rows := [][]string{{"URL", "BROKER", "NODE", "MODE", "ROLE", "READY", "MASTER", "PROBLEM"}}
	var serving []admin.NodeStatus
	for _, node := range nodes {
		s := newStatusObject(node)
		if out.asJSON {
			if err := out.printJSON(s); err != nil {
				return err
			}
		}
		rows = append(rows, []string{
			s.URL, cmp.Or(s.Name, "-"), cmp.Or(s.Node, "-"), cmp.Or(s.Mode, "-"), string(s.Role), formatChoice(s.Ready, "yes", "no"), cmp.Or(s.Master, "-"), s.Problem,
		})
		switch same := slices.IndexFunc(serving, func(other admin.NodeStatus) bool { return other.Name == s.Name }); {
		case !s.Ready:
		case same < 0:
			serving = append(serving, s.NodeStatus)
		case serving[same].Master != s.Master:
			out.note(fmt.Sprintf("postbag: nodes %q and %q both serve as broker %q, so they do not share a store", serving[same].Master, s.Master, s.Name))
		}
	}
	if out.asJSON {
		return nil
	}
	return out.printTables(append([][][]string{rows}, servingTables(serving)...))
}

// servingTables starts each row with its broker's name if there are several.
func servingTables(brokers []admin.NodeStatus) [][][]string {
	tables := [][][]string{
		{{"OF", "REPLICA", "STATE", "LAG"}},
		{{"OF", "PEER", "LINK", "PROBLEM"}},
		{{"OF", "BRIDGE TO", "STATE", "FORWARDED", "RECEIVED", "IN DOUBT", "WANTS", "WAITING"}},
		{{"OF", "OTHER BROKER", "HOPS", "VIA", "SUBSCRIPTIONS", "BACKLOG"}},
		{{"OF", "DISCOVERED", "STATE", "PROBLEM"}},
		{{"OF", "DISK OF", "FREE", "SENDS STOP AT"}},
	}
	for _, s := range brokers {
		add := func(table int, cells ...string) {
			tables[table] = append(tables[table], append([]string{s.Name}, cells...))
		}
		for _, r := range s.Replicas {
			state := formatChoice(r.Leader, "leader", formatChoice(r.Current, "current", formatChoice(r.Online, "behind", "offline")))
			add(0, r.Node, state, fmt.Sprint(r.Lag))
		}
		for _, p := range s.Peers {
			add(1, p.Peer, formatChoice(p.Up, "up", "down"), p.Problem)
		}
		for _, b := range s.Bridges {
			add(2, b.Peer, formatChoice(b.Up, "up", "down"), fmt.Sprint(b.Forwarded), fmt.Sprint(b.Received), strconv.Itoa(b.InDoubt),
				cmp.Or(strings.Join(b.Wanted, ", "), "-"), b.Waiting)
		}
		for _, b := range s.Brokers {
			add(3, b.Name, formatChoice(b.Hops > 0, strconv.Itoa(b.Hops), "away"), cmp.Or(b.Via, "-"), strconv.Itoa(b.Subscriptions), strconv.Itoa(b.Backlog))
		}
		for _, d := range s.Discovered {
			add(4, d.Address, d.State, d.Problem)
		}
		for _, d := range s.Disks {
			add(5, d.Node, formatSize(d.Free), formatSize(d.Reserve))
		}
	}
	for _, rows := range tables {
		for i := 0; len(brokers) == 1 && i < len(rows); i++ {
			rows[i] = rows[i][1:]
		}
	}
	return tables
}

func formatChoice(holds bool, yes, no string) string {
	if holds {
		return yes
	}
	return no
}
