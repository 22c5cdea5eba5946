//go:build install && linux

package integration

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// kubelet runs the manifests' pods as local processes. Each has a loopback address in place of 0.0.0.0 and
// of its DNS name, and a directory in place of each mount. Nothing else in its command or its settings changes.
type kubelet struct {
	t         *testing.T
	postbag   string
	manifests manifests
	subnet    string
	addresses map[string]string
	// names holds each DNS name, followed by its address.
	names []string
	// claims are the directories that outlast a pod, by the pod's name.
	claims map[string]string

	mu   sync.Mutex
	pods []*pod
}

func newKubelet(t *testing.T, postbag string, files ...string) *kubelet {
	return &kubelet{
		t: t, postbag: postbag, manifests: readManifests(t, files...), addresses: map[string]string{}, claims: map[string]string{},
		subnet: fmt.Sprintf("127.%d.%d.", 1+rand.IntN(250), rand.IntN(250)),
	}
}

func (k *kubelet) addressOf(pod string) string {
	if k.addresses[pod] == "" {
		k.addresses[pod] = fmt.Sprint(k.subnet, len(k.addresses)+1)
	}
	return k.addresses[pod]
}

// command makes a pod's volumes, and returns its container's process.
func (k *kubelet) command(workload manifest, name string) *exec.Cmd {
	container := workload.Spec.Template.Spec.Containers[0]
	replacements := append([]string{"0.0.0.0", k.addressOf(name)}, k.names...)
	files, mounted := map[string]string{}, map[string]string{}
	for _, mount := range container.VolumeMounts {
		dir, content := k.volume(workload, name, mount.Name)
		replacements, mounted[mount.MountPath] = append(replacements, mount.MountPath, dir), dir
		for key, text := range content {
			files[filepath.Join(dir, key)] = text
		}
	}
	local := strings.NewReplacer(replacements...)
	for path, text := range files {
		ok(k.t, os.WriteFile(path, []byte(local.Replace(text)), 0o440))
	}
	cmd := exec.Command(k.postbag)
	// The root is read-only, so a pod has a temporary directory only if it mounts one.
	cmd.Dir, cmd.Env = k.t.TempDir(), []string{"TMPDIR=" + cmp.Or(mounted["/tmp"], os.DevNull)}
	for _, argument := range container.Args {
		cmd.Args = append(cmd.Args, local.Replace(argument))
	}
	for _, variable := range container.Env {
		if variable.ValueFrom.FieldRef.FieldPath == "metadata.name" {
			variable.Value = name
		}
		cmd.Env = append(cmd.Env, variable.Name+"="+local.Replace(variable.Value))
	}
	return cmd
}

func (k *kubelet) volume(workload manifest, pod, name string) (dir string, files map[string]string) {
	for _, v := range workload.Spec.Template.Spec.Volumes {
		switch {
		case v.Name != name:
		case v.ConfigMap.Name != "":
			return k.t.TempDir(), k.manifests.find(k.t, "ConfigMap", v.ConfigMap.Name).Data
		case v.Secret.SecretName != "":
			return k.t.TempDir(), k.manifests.find(k.t, "Secret", v.Secret.SecretName).StringData
		default:
			return k.t.TempDir(), nil
		}
	}
	if !slices.ContainsFunc(workload.Spec.VolumeClaimTemplates, func(m manifest) bool { return m.Metadata.Name == name }) {
		k.t.Fatalf("there is no volume %q", name)
	}
	if k.claims[pod] == "" {
		k.claims[pod] = k.t.TempDir()
	}
	return k.claims[pod], nil
}

// fillSecret gives each password the value of passwordOf, and the one further key that a workload needs.
func (k *kubelet) fillSecret(key, value string) {
	secret := k.manifests.find(k.t, "Secret", "postbag").StringData
	for _, name := range slices.Collect(maps.Keys(secret)) {
		if user, isPassword := strings.CutSuffix(name, "-password"); isPassword {
			secret[name] = passwordOf(user)
		} else if name == key {
			secret[name] = value
		}
	}
}

// expectFailure runs a pod that must end by itself, and say why.
func (k *kubelet) expectFailure(workload manifest, reason string) {
	k.t.Helper()
	log := new(logBuffer)
	p := startProcess(k.t, log, k.command(workload, "failing"))
	await(k.t, p.ended, "the pod's failure")
	if p.cmd.ProcessState.Success() || !strings.Contains(log.String(), reason) {
		k.t.Fatalf("the pod ended with %v, and should have said %q:\n%s", p.cmd.ProcessState, reason, log)
	}
}

type pod struct {
	*process
	name, ip  string
	container containerSpec
	log       logBuffer
	// ready is what the last readiness probe found.
	ready atomic.Bool
}

// start returns once the pod has passed its startup probe.
func (k *kubelet) start(workload manifest, name string) *pod {
	k.t.Helper()
	p := &pod{name: name, ip: k.addressOf(name), container: workload.Spec.Template.Spec.Containers[0]}
	p.process = startProcess(k.t, &p.log, k.command(workload, name))
	var prober sync.WaitGroup
	prober.Go(func() {
		for period := time.Tick(100 * time.Millisecond); !p.hasEnded(); <-period {
			p.ready.Store(p.passes(p.container.ReadinessProbe))
		}
		p.ready.Store(false)
	})
	k.t.Cleanup(func() {
		p.kill()
		prober.Wait()
		if log := p.log.String(); k.t.Failed() {
			k.t.Logf("the log of %s ends:\n%s", name, log[max(len(log)-4<<10, 0):])
		}
	})
	eventually(k.t, name+" has started", func() bool { return p.hasEnded() || p.passes(p.container.StartupProbe) })
	equal(k.t, "whether "+name+" has ended", p.hasEnded(), false)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.pods = append(k.pods, p)
	return p
}

func (p *pod) address(portName string) string {
	for _, port := range p.container.Ports {
		if port.Name == portName {
			return fmt.Sprint(p.ip, ":", port.ContainerPort)
		}
	}
	return p.ip + ":0"
}

func (p *pod) passes(probe probeSpec) bool {
	return answersOK("http://" + p.address(probe.HTTPGet.Port) + probe.HTTPGet.Path)
}

func answersOK(url string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (p *pod) awaitReady() {
	p.t.Helper()
	eventually(p.t, p.name+" is ready", p.ready.Load)
}

func (p *pod) expectAlive() {
	p.t.Helper()
	eventually(p.t, p.name+" passes its liveness probe", func() bool { return p.passes(p.container.LivenessProbe) })
}
