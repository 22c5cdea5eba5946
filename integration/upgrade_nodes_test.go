//go:build install && linux

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postbag/postbag/internal/wire"
)

const firstRelease = "ab55ac68125f28155a29d1434d0c6756cf17764b"

// buildFirstRelease needs the whole history, which a shallow clone lacks.
func buildFirstRelease(t *testing.T) programs {
	source := t.TempDir()
	shell(t, "..", `git archive -o "$source/source.tar" `+firstRelease+`; tar -xf "$source/source.tar" -C "$source"
		cp -R integration/traffic "$source/integration/"`, "source="+source)
	return buildPrograms(t, source)
}

// installation is one machine's postbag. Its file stays the same when its binary is replaced.
type installation struct {
	t               *testing.T
	url, file, data string
	log             *logBuffer
	running         *process
}

// install writes a configuration, with further lines of YAML.
func install(t *testing.T, data, settings string) *installation {
	address := freeAddress()
	n := &installation{t: t, url: "nats://" + address, file: filepath.Join(t.TempDir(), "postbag.yaml"), data: data}
	ok(t, os.WriteFile(n.file, fmt.Appendf(nil, "listen: %s\ndata: %s\n%s\n", address, data, settings), 0o600))
	return n
}

func (n *installation) start(version programs) {
	n.t.Helper()
	log := new(logBuffer)
	n.log, n.running = log, startProcess(n.t, log, exec.Command(version.postbag, "serve", "--config", n.file))
	n.t.Cleanup(func() {
		if n.t.Failed() {
			n.t.Logf("the log of %s at %s:\n%s", version.postbag, n.url, log)
		}
	})
	n.running.awaitLogged(log, regexp.MustCompile(`msg=(ready|started) url=`))
}

func (n *installation) stop() {
	n.t.Helper()
	n.running.terminate(n.log)
}

func (n *installation) replaceWith(version programs) {
	n.t.Helper()
	n.stop()
	n.start(version)
}

type installations []*installation

func (nodes installations) url() string {
	var urls []string
	for _, n := range nodes {
		urls = append(urls, n.url)
	}
	return "failover:(" + strings.Join(urls, ",") + ")"
}

// master waits until one of the nodes serves.
func (nodes installations) master() *installation {
	nodes[0].t.Helper()
	var i int
	eventually(nodes[0].t, "there is a master", func() bool {
		i = slices.IndexFunc(nodes, func(n *installation) bool {
			s := statusAt(n.url)
			return s.Role != wire.Standby && s.Ready
		})
		return i >= 0
	})
	return nodes[i]
}
