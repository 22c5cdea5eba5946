//go:build namespaces

package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/postbag/postbag/adapter"
)

const isolatedVariable = "INTEGRATION_ISOLATED"

// The tests run in a network namespace of their own, so that neither their
// interfaces nor their multicast can reach the machine's network.
func init() {
	if os.Getenv(isolatedVariable) != "" {
		return
	}
	tests := exec.Command("sh", append([]string{"-c", `ip link set lo up && exec "$@"`, "sh"}, os.Args...)...)
	tests.Env, tests.Stdout, tests.Stderr = append(os.Environ(), isolatedVariable+"=1"), os.Stdout, os.Stderr
	tests.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if err := tests.Run(); err != nil {
		fmt.Println("in a network namespace, which needs root and iproute2:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// host is a namespace on two networks: one that it shares with the test's clients,
// and one for the brokers alone.
type host struct {
	t *testing.T
	// enter is the command that runs a program there.
	enter                []string
	forClients, forPeers string
	// plug joins it to the brokers' network, at the bridge.
	plug, bridge  string
	clientsBridge string
}

var lastNetwork atomic.Int32

func (h *host) ip(inside bool, format string, args ...any) {
	h.t.Helper()
	command := append([]string{"ip"}, strings.Fields(fmt.Sprintf(format, args...))...)
	if inside {
		command = slices.Concat(h.enter, command)
	}
	if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		h.t.Fatalf("%s: %v\n%s", command, err, output)
	}
}

func newHosts(t *testing.T, count int) (hosts []*host) {
	clients, peers, outer := lastNetwork.Add(1), lastNetwork.Add(1), &host{t: t}
	for _, network := range []int32{clients, peers} {
		outer.ip(false, "link add br%d up type bridge mcast_snooping 0", network)
	}
	outer.ip(false, "address add 10.%d.0.254/24 dev br%d", clients, clients)
	for i := 1; i <= count; i++ {
		holder := exec.Command("cat") // the namespace lasts as long as it does
		holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		input := must(holder.StdinPipe())(t)
		ok(t, holder.Start())
		t.Cleanup(func() { ok(t, errors.Join(input.Close(), holder.Wait())) })
		h := &host{
			t: t, enter: []string{"nsenter", fmt.Sprintf("--net=/proc/%d/ns/net", holder.Process.Pid)},
			forClients: fmt.Sprintf("10.%d.0.%d", clients, i), forPeers: fmt.Sprintf("10.%d.0.%d", peers, i),
			plug: fmt.Sprintf("v%d-%d", peers, i), bridge: fmt.Sprint("br", peers), clientsBridge: fmt.Sprint("br", clients),
		}
		h.ip(true, "link set lo up")
		for device, network := range map[string]int32{"clients": clients, "peers": peers} {
			h.ip(false, "link add v%d-%d up master br%d type veth peer name %s netns %d", network, i, network, device, holder.Process.Pid)
			h.ip(true, "address add 10.%d.0.%d/24 dev %s", network, i, device)
			h.ip(true, "link set %s up", device)
		}
		h.ip(true, "route add 224.0.0.0/4 dev peers")
		hosts = append(hosts, h)
	}
	return hosts
}

// run starts a broker there.
func (h *host) run(config adapter.Config) *rig {
	config.Listen, config.AllowAnonymous = h.forClients+":0", true
	r := bareRig(h.t, ownProcess, config)
	r.enter = h.enter
	return r.launch()
}

// cutOff silently drops all that passes between it and the other brokers. Its clients still reach it.
func (h *host) cutOff() (mend func()) {
	h.ip(false, "link set %s nomaster", h.plug)
	return func() { h.ip(false, "link set %s master %s", h.plug, h.bridge) }
}
