package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// emptyProgram stands for postbag, which takes minutes to compile for another platform.
func emptyProgram(t *testing.T, arch string) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\nfunc main() {}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.Command("go", "build", "-trimpath", "-o", "program", "main.go")
	build.Dir, build.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(dir, "program")
}

func machineOf(image v1.Image) elf.Machine {
	root := mutate.Extract(image)
	defer root.Close()
	files := tar.NewReader(root)
	for !strings.HasSuffix(must(files.Next()).Name, "bin/postbag") {
	}
	return must(elf.NewFile(bytes.NewReader(must(io.ReadAll(files))))).Machine
}

func TestEachPlatformHasItsBinaryAndASecondBuildIsTheSame(t *testing.T) {
	dir := t.TempDir()
	binaries := []string{emptyProgram(t, "amd64"), emptyProgram(t, "arm64")}
	first, second := filepath.Join(dir, "first.tar"), filepath.Join(dir, "second.tar")
	for _, archive := range []string{first, second} {
		if err := write(archive, binaries); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(must(os.ReadFile(first)), must(os.ReadFile(second))) {
		t.Error("two builds differ")
	}

	must(exec.Command("tar", "-xf", first, "-C", dir).Output())
	outer := must(layout.ImageIndexFromPath(dir))
	if err := validate.Index(outer); err != nil {
		t.Fatal(err)
	}
	index := must(outer.ImageIndex(must(outer.IndexManifest()).Manifests[0].Digest))
	var got []string
	for _, m := range must(index.IndexManifest()).Manifests {
		got = append(got, m.Platform.String()+" "+machineOf(must(index.Image(m.Digest))).String())
	}
	if want := []string{"linux/amd64 EM_X86_64", "linux/arm64 EM_AARCH64"}; !slices.Equal(got, want) {
		t.Errorf("the platforms are %q, want %q", got, want)
	}
}
