//go:build install && unix

package integration

import (
	"debug/elf"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

func shell(t *testing.T, dir, script string, variables ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "sh", "-ec", script)
	command.Dir, command.Env = dir, append(os.Environ(), variables...)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// tryOut has a binary serve, send and receive, away from the source.
func tryOut(t *testing.T, binary string) {
	dir, log := t.TempDir(), new(logBuffer)
	serve := exec.CommandContext(t.Context(), binary, "serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	serve.Dir, serve.Stderr = dir, log
	ok(t, serve.Start())
	var ready []string
	eventually(t, "it serves", func() bool {
		ready = regexp.MustCompile(`(?s)(http://\S+).*msg=ready url=(\S+)`).FindStringSubmatch(log.String())
		return ready != nil
	})
	variables := []string{"postbag=" + binary, "POSTBAG_URL=" + ready[2]}
	equal(t, "what was received", shell(t, dir, `"$postbag" send orders 'one teapot' >/dev/null; "$postbag" receive orders`, variables...), "one teapot\n")
	if version := shell(t, dir, `"$postbag" version`, variables...); !strings.HasPrefix(version, "postbag v") {
		t.Errorf("the version is %q", version)
	}
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(ready[1] + "/dmq")
	ok(t, err)
	response.Body.Close()
	equal(t, "the console's status", response.StatusCode, http.StatusOK)
	ok(t, errors.Join(serve.Process.Signal(syscall.SIGTERM), serve.Wait()))
}

// published returns a repository with the source as it is here, committed or not.
func published(t *testing.T) string {
	dir := t.TempDir()
	shell(t, "..", `cp -R go.mod go.sum Makefile adapter cmd deploy dmq internal jms mdb "$to"; cd "$to"
		git init -q -b main; git add .; git -c user.name=test -c user.email=test@localhost commit -qm test`, "to="+dir)
	return dir
}

func TestInstallFromMakeDist(t *testing.T) {
	dist, binary := t.TempDir(), "postbag-"+runtime.GOOS+"-"+runtime.GOARCH
	// The version comes from git, which a machine's own GOFLAGS may have turned off.
	shell(t, published(t), `make dist DIST="$dist" PLATFORMS=$platform; grep $binary "$dist/SHA256SUMS"`,
		"dist="+dist, "binary="+binary, "platform="+runtime.GOOS+"/"+runtime.GOARCH, "GOFLAGS=-buildvcs=true -trimpath")
	if file, err := elf.Open(filepath.Join(dist, binary)); runtime.GOOS == "linux" {
		ok(t, err)
		defer file.Close()
		equal(t, "shared libraries", must(file.ImportedLibraries())(t), nil)
	}
	tryOut(t, filepath.Join(dist, binary))
}

func TestInstallFromAGitURLAsTheReadmeSays(t *testing.T) {
	const example = "https://git.example.com/postbag.git"
	script := regexp.MustCompile("(?s)```sh\n([^`]*insteadOf[^`]*)```").FindStringSubmatch(string(must(os.ReadFile("../README.md"))(t)))
	if script == nil || !strings.Contains(script[1], example) {
		t.Fatal("the README has no such command")
	}
	bin := t.TempDir()
	// The flags are those of make dist, so that little is compiled again.
	shell(t, bin, strings.Replace(script[1], example, "file://"+published(t), 1), "GOBIN="+bin, "CGO_ENABLED=0", "GOFLAGS=-trimpath", "GIT_ALLOW_PROTOCOL=file")
	tryOut(t, filepath.Join(bin, "postbag"))
}
