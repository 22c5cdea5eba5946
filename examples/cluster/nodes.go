package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/postbag/postbag/adapter"
)

// isNode tells the copies of this program that startNodes runs from the first.
func isNode() bool { return os.Getenv("CLUSTER_EXAMPLE_NODE") != "" }

// serve does what postbag serve does, until its standard input ends.
func serve(out io.Writer) error {
	config, err := adapter.LoadConfig("")
	if err != nil {
		return err
	}
	config.Logger = slog.New(slog.NewTextHandler(out, nil))
	broker, err := adapter.Start(context.Background(), config)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, broker.Close())
}

type cluster struct {
	dir, urls string
	nodes     []*exec.Cmd
	// masters gets each node that says that it has become the master.
	masters chan *exec.Cmd
}

func startNodes(ctx context.Context) (c *cluster, err error) {
	addresses, err := freeAddresses(6)
	if err != nil {
		return nil, err
	}
	forClients := addresses[:3]
	forNodes := addresses[3:]
	secret := rand.Text()
	c = &cluster{urls: strings.Join(forClients, ","), masters: make(chan *exec.Cmd, 100)}
	c.dir, err = os.MkdirTemp("", "postbag-cluster-")
	if err != nil {
		return nil, err
	}
	for i := range forNodes {
		name := fmt.Sprint("n", i+1)
		err := c.start(ctx, "POSTBAG_DATA="+filepath.Join(c.dir, name), "POSTBAG_LISTEN="+forClients[i],
			"POSTBAG_HA_MODE=replicated", "POSTBAG_HA_NODE="+name, "POSTBAG_HA_LISTEN="+forNodes[i],
			"POSTBAG_HA_NODES="+strings.Join(forNodes, ","), "POSTBAG_HA_SECRET="+secret)
		if err != nil {
			c.stop()
			return nil, err
		}
	}
	return c, nil
}

func (c *cluster) start(ctx context.Context, settings ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	node := exec.CommandContext(ctx, self)
	node.Env = append(append(os.Environ(), "CLUSTER_EXAMPLE_NODE=1"), settings...)
	node.Stderr = os.Stderr
	_, noInput := node.StdinPipe()
	log, noOutput := node.StdoutPipe()
	if err := errors.Join(noInput, noOutput, node.Start()); err != nil {
		return err
	}
	c.nodes = append(c.nodes, node)
	go func() {
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if strings.Contains(lines.Text(), "this node is the master") {
				c.masters <- node
			}
		}
	}()
	return nil
}

// killMaster is kill -9.
func (c *cluster) killMaster(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case master := <-c.masters:
			if len(c.masters) == 0 {
				return master.Process.Kill()
			}
		}
	}
}

func (c *cluster) stop() {
	for _, node := range c.nodes {
		_ = errors.Join(node.Process.Kill(), node.Wait()) // it is meant to die
	}
	_ = os.RemoveAll(c.dir) // it is scratch
}

func freeAddresses(count int) (addresses []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}
