//go:build install && linux

package integration

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/postbag/postbag/internal/pgtest"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

func TestDeployOnKubernetes(t *testing.T) {
	t.Parallel()
	built := buildPrograms(t, "..")
	t.Run("database", func(t *testing.T) { testDeployment(t, built) })
	t.Run("replicated", func(t *testing.T) { testStatefulSet(t, built) })
}

func loginURL(scheme, user, address string) string {
	return scheme + "://" + user + ":" + passwordOf(user) + "@" + address
}

// statusAt is zero for a node that does not answer.
func statusAt(url string) admin.NodeStatus {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	nodes, err := admin.Status(ctx, &jms.ConnectionFactory{URL: url})
	if err != nil {
		return admin.NodeStatus{}
	}
	return nodes[0].Status
}

func (p *pod) status() admin.NodeStatus {
	return statusAt(loginURL("nats", "admin", p.address("clients")))
}

// masterAmong waits until one of the pods serves, and returns its index.
func masterAmong(t *testing.T, pods []*pod) (i int) {
	t.Helper()
	eventually(t, "there is a master", func() bool {
		i = slices.IndexFunc(pods, func(p *pod) bool {
			s := p.status()
			return s.Role == wire.Master && s.Ready
		})
		return i >= 0
	})
	return i
}

// loseMachine leaves the pod's connections open and silent, until clients are served without it.
func loseMachine(p *pod, clients *traffic) {
	ok(p.t, p.cmd.Process.Signal(syscall.SIGSTOP))
	clients.flows("after the loss of " + p.name)
	p.kill()
}

func testDeployment(t *testing.T, built programs) {
	t.Parallel()
	k := newKubelet(t, built.postbag, "secret.yaml", "database.yaml", "database-init.yaml")
	deployment, service := k.manifests.find(t, "Deployment", "postbag"), k.service("postbag")
	k.expectFailure(deployment, "empty")
	k.fillSecret("dsn", pgtest.DSN(pgtest.Start(t, freeAddress()).Address))
	k.expectFailure(deployment, "postbag init")
	if output, err := k.command(k.manifests.find(t, "Job", "postbag-init"), "init").CombinedOutput(); err != nil {
		t.Fatalf("the job: %v\n%s", err, output)
	}

	var pods []*pod
	started := 0
	addPod := func() {
		started++
		p := k.start(deployment, fmt.Sprint("postbag-", started))
		p.awaitReady()
		p.expectAlive()
		pods = append(pods, p)
	}
	for range deployment.Spec.Replicas {
		addPod()
	}
	// Each of these would get the standby first, if the last had got the master.
	for range 3 {
		shell(t, ".", `"$postbag" queue list`, "postbag="+built.postbag, "POSTBAG_URL="+loginURL("nats", "admin", service))
	}
	if !answersOK(loginURL("http", "monitor", pods[0].address("http")) + "/metrics") {
		t.Error("the user monitor gets no metrics")
	}
	url := "failover:(" + loginURL("nats", "app", service) + ")"
	clients := startTraffic(t, built, url, orders, url)

	// With these, a new pod must be ready before an old one stops.
	update := deployment.Spec.Strategy.RollingUpdate
	equal(t, "maxSurge and maxUnavailable", []int{update.MaxSurge, update.MaxUnavailable}, []int{1, 0})
	for _, old := range slices.Clone(pods) {
		addPod()
		old.terminate(&old.log)
		pods = pods[1:]
		clients.flows("after the end of " + old.name)
	}

	master := masterAmong(t, pods)
	loseMachine(pods[master], clients)
	pods = slices.Delete(pods, master, master+1)
	addPod()
	clients.flows("with the lost pod's replacement")
	clients.finish()
}

func testStatefulSet(t *testing.T, built programs) {
	t.Parallel()
	k := newKubelet(t, built.postbag, "secret.yaml", "replicated.yaml")
	set, service := k.manifests.find(t, "StatefulSet", "postbag"), k.service("postbag")
	if !k.manifests.find(t, "Service", set.Spec.ServiceName).Spec.PublishNotReadyAddresses {
		t.Fatal("a pod would have no name until it is ready, and is not ready until the others have found it")
	}
	pods := make([]*pod, set.Spec.Replicas)
	name := func(i int) string { return fmt.Sprint(set.Metadata.Name, "-", i) }
	for i := range pods {
		k.names = append(k.names, name(i)+"."+set.Spec.ServiceName, k.addressOf(name(i)))
	}
	k.expectFailure(set, "empty")
	k.fillSecret("ha-secret", "between the nodes")

	for i := range pods {
		pods[i] = k.start(set, name(i))
		pods[i].expectAlive()
		if i < len(pods)-1 {
			equal(t, "whether a pod is ready before all run", pods[i].passes(pods[i].container.ReadinessProbe), false)
		}
		if set.Spec.PodManagementPolicy != "Parallel" {
			pods[i].awaitReady()
		}
	}
	for _, p := range pods {
		p.awaitReady()
	}
	url := "failover:(" + loginURL("nats", "app", service) + ")"
	clients := startTraffic(t, built, url, orders, url)

	// This skips the readiness probe's initial delay, as if a copy took longer than that to catch up.
	for i, old := range slices.Backward(pods) {
		old.terminate(&old.log)
		pods[i] = k.start(set, name(i))
		pods[i].awaitReady()
	}
	clients.flows("after a rolling restart")

	lost := masterAmong(t, pods)
	loseMachine(pods[lost], clients)
	delete(k.claims, name(lost))
	pods[lost] = k.start(set, name(lost))
	eventually(t, "the empty volume is filled", func() bool {
		s := pods[lost].status()
		return s.Ready && s.Problem == ""
	})
	// Now there is no majority without the new copy.
	other := (lost + 1) % len(pods)
	pods[other].terminate(&pods[other].log)
	clients.flows("with the lost pod's replacement")
	clients.finish()

	pods[other] = k.start(set, name(other))
	restoreStatefulSet(t, k, set, pods, loginURL("nats", "admin", service))
}

// restoreStatefulSet follows the steps of docs/deploy.md.
func restoreStatefulSet(t *testing.T, k *kubelet, set manifest, pods []*pod, url string) {
	dir := t.TempDir()
	run := func(script string, env ...string) string {
		return shell(t, dir, script, append(env, "postbag="+k.postbag, "POSTBAG_URL="+url)...)
	}
	for _, p := range pods {
		p.awaitReady()
	}
	run(`"$postbag" send kept before && "$postbag" backup monday.backup && "$postbag" send kept after`)
	for _, p := range pods {
		run(`"$postbag" restore - --data "$volume/restored" < monday.backup`, "volume="+k.claims[p.name], "TMPDIR="+os.DevNull)
	}
	for _, p := range pods {
		p.kill()
	}
	config := k.manifests.find(t, "ConfigMap", "postbag").Data
	config["postbag.yaml"] = strings.Replace(config["postbag.yaml"], "/data/postbag-data", "/data/restored", 1)
	for i, old := range pods {
		pods[i] = k.start(set, old.name)
	}
	for _, p := range pods {
		p.awaitReady()
	}
	equal(t, "the restored queue", observer(t, url).drain("kept"), []string{"before"})
}
