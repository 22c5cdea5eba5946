// Command image writes an OCI image as one archive, with a platform for each binary.
//
//	image ARCHIVE BINARY...
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/postbag/postbag/deploy/tools/release"
)

func main() {
	err := errors.New("usage: image ARCHIVE BINARY [BINARY ...]")
	if len(os.Args) > 2 {
		err = write(os.Args[1], os.Args[2:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func write(archive string, binaries []string) error {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, path := range binaries {
		binary, err := release.Read(path)
		if err != nil {
			return err
		}
		image, err := imageOf(binary)
		if err != nil {
			return err
		}
		platform := &v1.Platform{OS: "linux", Architecture: binary.Arch}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	dir, err := os.MkdirTemp("", "postbag-image")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // it is a temporary directory
	store, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	// Docker and containerd name what they load by the first annotation, and Podman and skopeo by the second.
	err = store.AppendIndex(index, layout.WithAnnotations(map[string]string{
		"io.containerd.image.name": "localhost/postbag:latest", "org.opencontainers.image.ref.name": "latest",
	}))
	if err != nil {
		return err
	}
	return pack(archive, os.DirFS(dir))
}

func imageOf(binary release.Binary) (v1.Image, error) {
	root, err := tarOf(rootFiles(binary.Content), binary.Time)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(root)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(6), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{
		OS: "linux", Architecture: binary.Arch, Created: v1.Time{Time: binary.Time}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			// A number, because Kubernetes cannot tell that a name is not root's.
			User:       fmt.Sprintf("%d:%d", user, user),
			Env:        []string{"PATH=/usr/local/bin"},
			Entrypoint: []string{"/usr/local/bin/postbag"},
			// The broker refuses these addresses until it has users, or allow_anonymous.
			Cmd: []string{"serve", "--listen", "0.0.0.0:4222", "--http", "0.0.0.0:8222"},
			// The default data directory is relative, so it is in the volume whatever the arguments are.
			WorkingDir:   "/data",
			Volumes:      map[string]struct{}{"/data": {}},
			ExposedPorts: map[string]struct{}{"4222/tcp": {}, "8222/tcp": {}},
			Labels:       map[string]string{"org.opencontainers.image.title": "Postbag", "org.opencontainers.image.version": binary.Version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// pack does not use tar.Writer.AddFS, which would record this machine's times and users.
func pack(archive string, dir fs.FS) error {
	var files []file
	err := fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir():
			files = append(files, file{name: name + "/", mode: 0o755})
			return nil
		}
		content, err := fs.ReadFile(dir, name)
		files = append(files, file{name: name, mode: 0o644, content: content})
		return err
	})
	if err != nil {
		return err
	}
	packed, err := tarOf(files, time.Unix(0, 0))
	if err != nil {
		return err
	}
	return os.WriteFile(archive, packed, 0o644)
}
