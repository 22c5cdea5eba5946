//go:build install && linux

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/postbag/postbag/internal/pgtest"
	"github.com/postbag/postbag/jms"
)

// upgrade follows docs/upgrade.md, while the first release's clients send and handle messages.
type upgrade struct {
	*testing.T
	old, current programs
}

func TestUpgradeFromTheFirstRelease(t *testing.T) {
	old, current := buildFirstRelease(t), buildPrograms(t, "..")
	for name, test := range map[string]func(upgrade){
		"alone, and back":       upgrade.alone,
		"shared_store":          upgrade.sharedStore,
		"database_lease":        upgrade.databaseLease,
		"external":              upgrade.external,
		"replicated":            upgrade.replicated,
		"a transfer's sender":   func(u upgrade) { u.transfer(true) },
		"a transfer's receiver": func(u upgrade) { u.transfer(false) },
		"a network":             upgrade.network,
		"with new clients":      upgrade.clientsFirst,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(upgrade{t, old, current})
		})
	}
}

// startOld leaves a backlog that only the first release has written, and takes the backup that is the way back.
func (u upgrade) startOld(nodes ...*installation) (backup string) {
	for _, n := range nodes {
		n.start(u.old)
	}
	backup = filepath.Join(u.TempDir(), "before.backup")
	shell(u.T, ".", `"$postbag" send backlog first; "$postbag" send backlog second; "$postbag" backup "$backup"`,
		"postbag="+u.old.postbag, "POSTBAG_URL="+installations(nodes).master().url, "backup="+backup)
	return backup
}

func (u upgrade) expectBacklog(url string) {
	u.Helper()
	equal(u, "the backlog", observer(u.T, url).drain(backlog), []string{"first", "second"})
}

// expectUpgraded asks for what the first release cannot do.
func (u upgrade) expectUpgraded(url string) {
	u.Helper()
	r := observer(u.T, url)
	ok(u, r.producer().Schedule(r.ctx, "report", yearly, jms.Queue("reports"), r.text("report")))
	u.expectBacklog(url)
}

// through runs the steps of an upgrade on one broker's nodes.
func (u upgrade) through(nodes installations, steps func(*traffic)) (backup string) {
	backup = u.startOld(nodes...)
	clients := startTraffic(u.T, u.old, nodes.url(), orders, nodes.url())
	steps(clients)
	clients.flows("after the upgrade")
	clients.finish()
	u.expectUpgraded(nodes.url())
	return backup
}

func (u upgrade) alone() {
	broker := install(u.T, u.TempDir(), "")
	backup := u.through(installations{broker}, func(*traffic) { broker.replaceWith(u.current) })
	output, err := exec.Command(u.old.postbag, "backup", backup+".later", "--url", broker.url).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "format") {
		u.Errorf("the first release's backup of the upgraded broker gives %v: %s", err, output)
	}

	broker.stop()
	log := new(logBuffer)
	await(u, startProcess(u, log, exec.Command(u.old.postbag, "serve", "--config", broker.file)).ended, "the first release's refusal")
	if !strings.Contains(log.String(), "format") {
		u.Fatalf("the first release does not refuse the format:\n%s", log)
	}
	ok(u, os.RemoveAll(broker.data))
	shell(u.T, ".", `"$postbag" restore "$backup" --data "$data"`, "postbag="+u.old.postbag, "backup="+backup, "data="+broker.data)
	broker.start(u.old)
	u.expectBacklog(broker.url)
}

func (u upgrade) standbyFirst(nodes ...*installation) {
	u.through(nodes, func(clients *traffic) {
		master := installations(nodes).master()
		for _, n := range nodes {
			if n != master {
				n.replaceWith(u.current)
			}
		}
		clients.flows("with an old master and a new standby")
		master.stop()
		clients.flows("after the takeover")
		master.start(u.current)
		installations(nodes).master().replaceWith(u.current) // so the old master's machine serves again
	})
}

func (u upgrade) sharedStore() {
	data, settings := u.TempDir(), "ha: {mode: shared_store}"
	u.standbyFirst(install(u.T, data, settings), install(u.T, data, settings))
}

func (u upgrade) databaseLease() {
	data, settings := u.TempDir(), fmt.Sprintf("ha: {mode: database_lease, dsn: %q}", pgtest.DSN(pgtest.Start(u, freeAddress()).Address))
	u.standbyFirst(install(u.T, data, settings), install(u.T, data, settings))
}

func (u upgrade) external() {
	settings := fmt.Sprintf("ha: {mode: external, url: %q}", newNATSCluster(u, 3, "1MB", "").url())
	u.standbyFirst(install(u.T, u.TempDir(), settings), install(u.T, u.TempDir(), settings))
}

func (u upgrade) replicated() {
	routes := []string{freeAddress(), freeAddress(), freeAddress()}
	var nodes installations
	for i, route := range routes {
		settings := fmt.Sprintf("ha: {mode: replicated, node: n%d, listen: %q, nodes: [%s], secret: between the nodes}", i, route, strings.Join(routes, ", "))
		nodes = append(nodes, install(u.T, u.TempDir(), settings))
	}
	u.through(nodes, func(*traffic) {
		for _, n := range nodes {
			n.running.signal(syscall.SIGTERM) // a master that has lost its majority exits with an error
		}
		for _, n := range nodes {
			n.start(u.current)
		}
	})
}

func (u upgrade) transfer(upgradeSender bool) {
	const link = "name: %s\nlink: {listen: %q, secret: %s, peers: [{name: %s, address: %q}]}\n"
	atTokyo, atOsaka := freeAddress(), freeAddress()
	tokyo := install(u.T, u.TempDir(), fmt.Sprintf(link, "tokyo", atTokyo, linkSecret, "osaka", atOsaka)+
		"queues: [{name: to.osaka, transfer: {peer: osaka, queue: orders}}]")
	osaka := install(u.T, u.TempDir(), fmt.Sprintf(link, "osaka", atOsaka, linkSecret, "tokyo", atTokyo)+"queues: [{name: orders}]")
	u.startOld(tokyo)
	u.startOld(osaka)
	clients, upgraded := startTraffic(u.T, u.old, tokyo.url, toOsaka, osaka.url), osaka
	if upgradeSender {
		upgraded = tokyo
	}
	upgraded.replaceWith(u.current)
	clients.flows("after the upgrade")
	clients.finish()
	observer(u.T, tokyo.url).awaitDepth(toOsaka, 0)
	u.expectUpgraded(upgraded.url)
}

func (u upgrade) network() {
	const link = "name: %s\nlink: {listen: %q, secret: %s}\n"
	atFirst := freeAddress()
	first := install(u.T, u.TempDir(), fmt.Sprintf(link, "first", atFirst, linkSecret))
	second := install(u.T, u.TempDir(), fmt.Sprintf(link+`network: {discovery: ["static:(%s)"]}`, "second", freeAddress(), linkSecret, atFirst))
	u.startOld(first)
	u.startOld(second)
	clients := startTraffic(u.T, u.old, first.url, orders, second.url)
	for _, member := range []*installation{first, second} {
		member.replaceWith(u.current)
		clients.flows("after a member's upgrade")
	}
	clients.finish()
	// A consumer at one member gets the backlogs of both.
	r := observer(u.T, first.url)
	consumer := must(r.operator().CreateConsumer(r.ctx, backlog))(u)
	var texts []string
	for range 4 {
		texts = append(texts, textOf(r.receive(consumer)))
	}
	equal(u, "the backlogs", sorted(texts), []string{"first", "first", "second", "second"})
}

func (u upgrade) clientsFirst() {
	broker := install(u.T, u.TempDir(), "")
	u.startOld(broker)
	clients, r := startTraffic(u.T, u.current, broker.url, orders, broker.url), observer(u.T, broker.url)
	fails(u, r.producer().Schedule(r.ctx, "report", yearly, orders, r.text("report")), jms.ErrInvalidArgument)
	broker.replaceWith(u.current)
	clients.flows("after the upgrade")
	clients.finish()
	u.expectUpgraded(broker.url)
}
