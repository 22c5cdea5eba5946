//go:build install && linux

package integration

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

// programs are postbag and integration/traffic, from one version of the source.
type programs struct{ postbag, traffic string }

// buildPrograms has the flags of make dist, so that little is compiled again.
func buildPrograms(t *testing.T, source string) programs {
	dir := t.TempDir()
	shell(t, source, `go build -buildvcs=false -trimpath -ldflags '-s -w' -o "$dir" ./cmd/postbag ./integration/traffic`, "dir="+dir, "CGO_ENABLED=0")
	return programs{dir + "/postbag", dir + "/traffic"}
}

// traffic is a sender of orders, and a handler that turns each into an invoice.
type traffic struct {
	t               *testing.T
	log             logBuffer
	sender, handler *process
	handlerURL      string
	confirmed       []string
}

func startTraffic(t *testing.T, clients programs, senderURL string, to jms.Queue, handlerURL string) *traffic {
	f := &traffic{t: t, handlerURL: handlerURL}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the clients' log:\n%s", &f.log)
		}
	})
	f.sender = startProcess(t, &f.log, exec.Command(clients.traffic, senderURL, "send", string(to)))
	f.handler = startProcess(t, &f.log, exec.Command(clients.traffic, handlerURL, "forward", string(orders), string(invoices)))
	f.flows("at the start")
	return f
}

// flows waits until both clients have done more than they had.
func (f *traffic) flows(when string) {
	f.t.Helper()
	const more = 20
	for _, client := range []*process{f.sender, f.handler} {
		for range len(client.lines) + more {
			line := await(f.t, client.lines, "messages "+when)
			if line == "" {
				f.t.Fatalf("%s has ended %s", strings.Join(client.cmd.Args[2:], " "), when)
			}
			if client == f.sender {
				f.confirmed = append(f.confirmed, line)
			}
		}
	}
}

// finish expects one invoice for each confirmed order, and nothing else anywhere.
func (f *traffic) finish() {
	f.t.Helper()
	f.sender.terminate(&f.log)
	for line := range f.sender.lines {
		f.confirmed = append(f.confirmed, line)
	}
	r := observer(f.t, f.handlerURL)
	eventually(f.t, fmt.Sprint("there are ", len(f.confirmed), " invoices"), func() bool { return r.info(invoices).Depth >= len(f.confirmed) })
	f.handler.terminate(&f.log)
	equal(f.t, "the invoices", sorted(r.drain(invoices)), f.confirmed)
	equal(f.t, "the orders and the dead messages", []int{r.info(orders).Depth, r.info(deadQueue).Depth}, []int{0, 0})
}

// observer is a rig for a broker that something else runs.
func observer(t *testing.T, url string) *rig {
	r := bareRig(t, overTCP, adapter.Config{})
	r.own = r.sessionOf(&jms.ConnectionFactory{URL: url}, jms.AutoAcknowledge)
	return r
}
