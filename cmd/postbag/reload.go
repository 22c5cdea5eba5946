package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

func newReloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Have each node read its configuration again",
		Long: `Have each node that --url lists read its own configuration file again, as SIGHUP does, and print the outcome.
In a replicated group, one node leads to all the others.
A node that refuses has changed nothing. It exits with 1 unless every node has reloaded.

It needs an admin, and asks the master first. An outcome is reloaded, refused, unreachable or, if
the answer was lost, unknown. To change your own password, list every node.

In the other modes a master does not know its standbys, so list them all. Send SIGHUP to a standby
that has no port of its own: one on an external cluster without listen, or one that shares the
master's address. An embedded broker has no file, and refuses.`,
		Example: "  postbag reload --url nats://n1:4222,nats://n2:4222,nats://n3:4222",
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
		nodes, err := admin.Reload(ctx, factory)
		if err != nil {
			return flags.explain(err)
		}
		if err := printReloads(out, nodes); err != nil {
			return err
		}
		noteLoneNode(out, nodes)
		var failures []error
		for _, node := range nodes {
			if node.Status.Node == "" {
				node.Err = flags.explain(node.Err)
			}
			if node.Err != nil {
				failures = append(failures, fmt.Errorf("reload %s: %w", nameOfNode(node), node.Err))
			}
		}
		return errors.Join(failures...)
	}
	return cmd
}

type reloadObject struct {
	URL     string     `json:"url"`
	Node    string     `json:"node"`
	Role    admin.Role `json:"role"`
	Outcome string     `json:"outcome"`
	Error   string     `json:"error,omitempty"`
}

func newReloadObject(node admin.Node) reloadObject {
	o := reloadObject{URL: node.URL, Node: node.Status.Node, Role: node.Status.Role, Outcome: "reloaded"}
	switch {
	case node.Err == nil:
		return o
	case errors.Is(node.Err, jms.ErrOutcomeUnknown):
		o.Outcome = "unknown"
	case errors.Is(node.Err, jms.ErrUnavailable):
		o.Outcome = "unreachable"
	default:
		o.Outcome = "refused"
	}
	o.Error = node.Err.Error()
	return o
}

func printReloads(out *console, nodes []admin.Node) error {
	rows := [][]string{{"URL", "NODE", "ROLE", "OUTCOME"}}
	for _, node := range nodes {
		o := newReloadObject(node)
		rows = append(rows, []string{cmp.Or(o.URL, "-"), cmp.Or(o.Node, "-"), cmp.Or(string(o.Role), "-"), o.Outcome})
		if out.asJSON {
			if err := out.printJSON(o); err != nil {
				return err
			}
		}
	}
	if out.asJSON {
		return nil
	}
	return out.printTables([][][]string{rows})
}

// noteLoneNode is for the modes in which a master does not know its standbys.
func noteLoneNode(out *console, nodes []admin.Node) {
	first := nodes[0].Status
	hasOther := slices.ContainsFunc(nodes, func(node admin.Node) bool { return node.Status.Node != first.Node })
	if first.Mode != "" && !hasOther {
		out.note("postbag: only one node was asked, and the broker may have others: list every node in --url, or send the others SIGHUP")
	}
}

func nameOfNode(node admin.Node) string {
	switch {
	case node.URL != "":
		return node.URL
	case node.Status.Node != "":
		return "node " + node.Status.Node
	}
	return "the other nodes"
}
