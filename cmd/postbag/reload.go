package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

func newReloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Have each node read its configuration again",
		Long: `Have each node that --url lists read its own configuration file again, as SIGHUP does, and print the outcome.
A node that refuses has changed nothing. It exits with 1 unless every node has reloaded.`,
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
		noteUnlistedNodes(out, nodes)
		var failures []error
		for _, node := range nodes {
			if node.Status.Node == "" {
				node.Err = flags.explain(node.Err)
			}
			if node.Err != nil {
				failures = append(failures, fmt.Errorf("reload %s: %w", node.URL, node.Err))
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
		rows = append(rows, []string{o.URL, cmp.Or(o.Node, "-"), cmp.Or(string(o.Role), "-"), o.Outcome})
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

// noteUnlistedNodes warns of nodes that keep their old settings. Only a replicated group knows all of its own.
func noteUnlistedNodes(out *console, nodes []admin.Node) {
	var listed, known []string
	hasStandbys := false
	for _, node := range nodes {
		s := node.Status
		if s.Node == "" {
			return // it did not answer, which is reported, and may be any of them
		}
		listed = append(listed, s.Node)
		known = append(known, cmp.Or(s.Master, s.Node))
		hasStandbys = hasStandbys || s.Mode != ""
		for _, replica := range s.Replicas {
			if s.Mode == "replicated" {
				known = append(known, replica.Node)
			}
		}
	}
	slices.Sort(known)
	unlisted := slices.DeleteFunc(slices.Compact(known), func(node string) bool { return slices.Contains(listed, node) })
	const advice = "list every node in --url, or send the others SIGHUP"
	switch {
	case len(unlisted) > 0:
		out.note(fmt.Sprintf("postbag: not reloaded: node %s; %s", strings.Join(unlisted, ", node "), advice))
	case hasStandbys && slices.Min(listed) == slices.Max(listed):
		out.note("postbag: only one node was asked, and the broker may have others: " + advice)
	}
}
