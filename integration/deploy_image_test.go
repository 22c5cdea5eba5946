//go:build install && linux

package integration

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// unpackedImage is what a container engine makes of the archive.
type unpackedImage struct {
	root   string
	Config struct {
		User, WorkingDir     string
		Entrypoint, Cmd, Env []string
		Volumes              map[string]struct{}
	}
}

// unpackImage reads the archive by the OCI specification, and not with the library that wrote it.
func unpackImage(t *testing.T, archive string) *unpackedImage {
	dir := t.TempDir()
	shell(t, dir, `tar -xf "$archive"; test -f oci-layout`, "archive="+archive)
	type descriptor struct {
		Digest   string
		Platform struct{ OS, Architecture string }
	}
	blob := func(d descriptor) string { return filepath.Join(dir, "blobs", strings.Replace(d.Digest, ":", "/", 1)) }
	read := func(path string, into any) { ok(t, json.Unmarshal(must(os.ReadFile(path))(t), into)) }
	var names, platforms struct{ Manifests []descriptor }
	read(filepath.Join(dir, "index.json"), &names)
	read(blob(names.Manifests[0]), &platforms)
	equal(t, "the platform", platforms.Manifests[0].Platform.OS+"/"+platforms.Manifests[0].Platform.Architecture, "linux/"+runtime.GOARCH)
	var manifest struct {
		Config descriptor
		Layers []descriptor
	}
	read(blob(platforms.Manifests[0]), &manifest)
	image := &unpackedImage{root: t.TempDir()}
	read(blob(manifest.Config), image)
	for _, layer := range manifest.Layers {
		shell(t, image.root, `chmod 755 .; tar --numeric-owner -xpzf "$layer"`, "layer="+blob(layer))
	}
	return image
}

// command runs the entry point as the image's user, and shows it only the image's files.
func (i *unpackedImage) command(t *testing.T, variable string, arguments ...string) *exec.Cmd {
	user := new(syscall.Credential)
	must(fmt.Sscanf(i.Config.User, "%d:%d", &user.Uid, &user.Gid))(t)
	if user.Uid == 0 || user.Gid == 0 {
		t.Fatalf("the image runs as %s", i.Config.User)
	}
	return &exec.Cmd{
		Path: i.Config.Entrypoint[0], Args: slices.Concat(i.Config.Entrypoint, arguments),
		Dir: i.Config.WorkingDir, Env: append(slices.Clone(i.Config.Env), variable),
		SysProcAttr: &syscall.SysProcAttr{Chroot: i.root, Credential: user},
	}
}

func TestDeployTheImageRunsItsEntryPointAndKeepsMessagesInItsVolume(t *testing.T) {
	t.Parallel()
	dist := t.TempDir()
	shell(t, "..", `make image DIST="$dist" PLATFORMS=linux/`+runtime.GOARCH, "dist="+dist)
	image := unpackImage(t, filepath.Join(dist, "postbag-image.tar"))

	check := append(slices.Clone(image.Config.Cmd), "--check")
	refusal, err := image.command(t, "TZ=UTC", check...).CombinedOutput()
	if err == nil || !strings.Contains(string(refusal), "allow_anonymous") {
		t.Errorf("without users, its command gives %v: %s", err, refusal)
	}
	must(image.command(t, "POSTBAG_ALLOW_ANONYMOUS=true", check...).Output())(t)

	inContainer := func(arguments ...string) string {
		log := new(logBuffer)
		onLoopback := append(slices.Clone(image.Config.Cmd), "--listen", anyPort, "--http", anyPort)
		broker := startProcess(t, log, image.command(t, "TZ=Asia/Tokyo", onLoopback...))
		defer broker.terminate(log)
		// The image's root has no files of time zones.
		ready := broker.awaitLogged(log, regexp.MustCompile(`\+09:00 level=INFO msg=ready url=(\S+)`))
		return string(must(image.command(t, "POSTBAG_URL="+ready[1], arguments...).Output())(t))
	}
	inContainer("send", "orders", "one teapot")
	// The next container has only the volume in common with this one.
	last := image
	image = unpackImage(t, filepath.Join(dist, "postbag-image.tar"))
	for volume := range image.Config.Volumes {
		ok(t, syscall.Rename(last.root+volume, image.root+volume))
	}
	equal(t, "what was received", inContainer("receive", "orders", "--wait", "10s"), "one teapot\n")

	authorities := must(os.ReadFile(filepath.Join(image.root, "etc/ssl/certs/ca-certificates.crt")))(t)
	if !x509.NewCertPool().AppendCertsFromPEM(authorities) || strings.Count(string(authorities), "BEGIN") < 50 {
		t.Error("the image lacks the public certificate authorities")
	}
}
