//go:build unix

package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// servedFile is a serve and the file that it reads.
type servedFile struct {
	*process
	path, url string
}

func serveFile(t *testing.T, text string) *servedFile {
	s := &servedFile{path: filepath.Join(t.TempDir(), "postbag.yaml")}
	check(t, os.WriteFile(s.path, []byte(text), 0o600))
	s.process = startServe(t, "--config", s.path)
	s.url = s.awaitLine(`msg=(?:ready|started) url=(\S+)`)[1]
	return s
}

func (s *servedFile) write(text string) { check(s.t, os.WriteFile(s.path, []byte(text), 0o600)) }

func withLogin(url, login string) string { return strings.Replace(url, "://", "://"+login+"@", 1) }

// expectRun checks a command's exit status, and that its output and errors together have each pattern.
func expectRun(t *testing.T, status int, args []string, patterns ...string) (said string) {
	t.Helper()
	var stdout strings.Builder
	p := newProcess(t, args...)
	p.Stdout = &stdout
	p.start().expectEnd(fmt.Sprint("exit status ", status))
	said = stdout.String() + p.log.String()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(said) {
			t.Fatalf("%q does not say %s:\n%s", args, pattern, said)
		}
	}
	return said
}

func reloadAt(urls ...string) []string { return []string{"reload", "--url", strings.Join(urls, ",")} }

const operator = "users:\n- {name: ops, password: one, admin: true}\n"

func TestO3_SIGHUPReloadsTheFileOrChangesNothing(t *testing.T) {
	t.Parallel()
	s := serveFile(t, operator)
	send := []string{"send", "orders", "tea", "--url", withLogin(s.url, "shop:two")}
	const withShop = operator + "- {name: shop, password: two, send: [orders]}\nqueues: [{name: orders, max_messages: 1}]\n"
	for added, cause := range map[string]string{"max_delivery: 3": "max_delivery_num", "sync: periodic\nname: other": "a restart is needed to change name, sync"} {
		s.write(withShop + added)
		s.signal(syscall.SIGHUP)
		s.awaitLine("level=ERROR .*nothing has changed.*" + cause)
		expectRun(t, 1, send, "refused the user")
	}
	s.write(withShop)
	s.signal(syscall.SIGHUP)
	s.awaitLine("reloaded the configuration")
	expectRun(t, 0, send)
	expectRun(t, 1, send, "max_messages")
}

func TestO3_ReloadPrintsTheOutcomeEvenToTheUserThatItRevokes(t *testing.T) {
	t.Parallel()
	s := serveFile(t, operator+"- {name: shop, password: two}\n")
	expectRun(t, 1, reloadAt(withLogin(s.url, "shop:two")), "single +refused", "admin: true")
	s.write(operator + "max_delivery: 3\n")
	said := expectRun(t, 1, reloadAt(withLogin(s.url, "ops:one")), "single +refused", "postbag.yaml.*max_delivery_num")
	if strings.Contains(said, "--url") {
		t.Errorf("the URL is blamed for the file:\n%s", said)
	}
	s.awaitLine("msg=audit user=ops action=reload outcome=failed")

	s.write(strings.Replace(operator, "one", "another", 1))
	expectRun(t, 0, append(reloadAt(withLogin(s.url, "ops:one")), "--json"), `^{"url":"nats://127[^"]+","node":"[^"]+","role":"single","outcome":"reloaded"}\n$`)
	s.awaitLine("msg=audit user=ops action=reload outcome=done")
	expectRun(t, 1, reloadAt(withLogin(s.url, "ops:one")), "refused the user")
}

func TestO3_ReloadReachesTheStandbyAndSIGHUPDoesToo(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	output(t, "init", "--data", data)
	file := func(node, more string) string {
		return fmt.Sprintf("data: %q\nha: {mode: shared_store, node: %s}\n%s", data, node, more)
	}
	master := serveFile(t, file("n1", ""))
	standby := serveFile(t, file("n2", ""))
	expectRun(t, 0, reloadAt(master.url), "n1 +master +reloaded", "only one node was asked")
	expectRun(t, 1, reloadAt(standby.url), "n2 +standby +reloaded", "n1 +master +unreachable", "reload node n1: .*URL")

	master.write(file("n1", "queues: [{name: orders}]"))
	standby.write(file("n2", "sync: periodic"))
	expectRun(t, 1, reloadAt(standby.url, master.url), "n1 +master +reloaded", "n2 +standby +refused", "restart is needed to change sync")
	output(t, "queue", "show", "orders", "--url", master.url)

	standby.write(file("n2", "queues: [{name: invoices}]"))
	standby.signal(syscall.SIGHUP)
	standby.awaitLine("nothing has changed")
	standby.awaitLine("reloaded the configuration")
	master.signal(syscall.SIGTERM)
	master.expectEnd("exit status 0")
	standby.awaitLine("this node is the master")
	output(t, "queue", "show", "invoices", "--url", standby.url)
	expectRun(t, 1, reloadAt(master.url, standby.url), "- +unreachable", "n2 +master +reloaded")
}

func TestO3_ReloadReachesEveryReplicaThroughOneOrFails(t *testing.T) {
	t.Parallel()
	var addresses []string
	var listeners []net.Listener
	for range 3 {
		listener, err := net.Listen("tcp", anyLoopbackPort)
		check(t, err)
		addresses, listeners = append(addresses, listener.Addr().String()), append(listeners, listener)
	}
	var nodes []*servedFile
	var files, urls []string
	for i, address := range addresses {
		files = append(files, fmt.Sprintf("data: %q\nha: {mode: replicated, node: n%d, listen: %q, nodes: ['%s'], secret: a-long-secret-of-the-group}\n%s",
			t.TempDir(), i+1, address, strings.Join(addresses, "','"), operator))
		check(t, listeners[i].Close())
		nodes = append(nodes, serveFile(t, files[i]))
		urls = append(urls, withLogin(nodes[i].url, "ops:one"))
		if i == 0 {
			expectRun(t, 1, reloadAt(urls[0]), "n1 +standby +reloaded", "only 1 of the group's 3 nodes")
		}
	}
	output(t, "queue", "list", "--url", strings.Join(urls, ","), "--timeout", "1m")
	for i, node := range nodes {
		node.write(files[i] + "- {name: shop, password: two}\n")
	}
	for _, url := range urls {
		expectRun(t, 0, reloadAt(url), `n1 +\w+ +reloaded`, `n2 +\w+ +reloaded`, `n3 +\w+ +reloaded`)
	}
	for _, node := range nodes {
		expectRun(t, 1, reloadAt(withLogin(node.url, "shop:two")), "admin: true")
	}

	standby := slices.IndexFunc(urls, func(url string) bool {
		return strings.Contains(output(t, "status", "--json", "--url", url), `"role":"standby"`)
	})
	name, other := fmt.Sprint("n", standby+1), urls[(standby+1)%len(urls)]
	nodes[standby].write(files[standby] + "name: other\n")
	expectRun(t, 1, reloadAt(other), name+" +standby +refused", "reload node "+name+": .*restart is needed")
	nodes[standby].signal(syscall.SIGTERM)
	nodes[standby].expectEnd("exit status 0")
	expectRun(t, 1, reloadAt(other), name+" +- +unreachable")
}

func TestServeCheckStartsNothing(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", anyLoopbackPort)
	check(t, err)
	defer taken.Close()
	dir := t.TempDir()
	path := filepath.Join(dir, "postbag.yaml")
	args := []string{"serve", "--check", "--config", path, "--data", filepath.Join(dir, "data"), "--listen", taken.Addr().String()}
	for text, says := range map[string]string{
		"max_delivery: 3":                      "max_delivery_num",
		"http: 192.0.2.1:8222":                 "there are no users",
		"tls: {cert: absent.pem, key: absent}": "tls.cert and tls.key.*absent.pem",
		fmt.Sprintf("tls: {ca: %q}", path):     "tls.ca.*holds no certificate",
		"ha: {mode: external, url: 'nats://127.0.0.1:1', credentials: absent}": "ha.credentials",
	} {
		check(t, os.WriteFile(path, []byte(text), 0o600))
		expectRun(t, 1, args, says)
	}
	check(t, os.WriteFile(path, []byte(operator), 0o600))
	expectRun(t, 0, args, "^the settings are valid\n$")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("it has left %v", entries)
	}
}
