// Command deb writes a Debian package beside a binary. It runs in deploy/tools.
//
//	deb BINARY
package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"

	"github.com/postbag/postbag/deploy/tools/release"
)

func main() {
	err := errors.New("usage: deb BINARY")
	if len(os.Args) == 2 {
		err = write(os.Args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "deb:", err)
		os.Exit(1)
	}
}

func write(path string) error {
	binary, err := release.Read(path)
	if err != nil {
		return err
	}
	unit, err := packagedUnit()
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(unit) }() // it is a temporary file
	variables := map[string]string{"ARCH": binary.Arch, "VERSION": binary.Version, "BINARY": path, "UNIT": unit}
	config, err := nfpm.ParseFileWithEnvMapping("../deb/nfpm.yaml", func(name string) string { return variables[name] })
	if err != nil {
		return err
	}
	info, err := config.Get("deb")
	if err != nil {
		return err
	}
	info.MTime = binary.Time
	var archive bytes.Buffer
	if err := deb.Default.Package(nfpm.WithDefaults(info), &archive); err != nil {
		return err
	}
	return os.WriteFile(path+".deb", archive.Bytes(), 0o644)
}

// packagedUnit writes a temporary copy of the unit, since /usr/local is not for packages.
func packagedUnit() (path string, err error) {
	unit, err := os.ReadFile(filepath.Join("..", "postbag.service"))
	if err != nil {
		return "", err
	}
	// What comes before is how to install it by hand.
	start := bytes.Index(unit, []byte("# If the file's data"))
	unit = bytes.ReplaceAll(unit[max(start, 0):], []byte("/usr/local/bin/"), []byte("/usr/bin/"))
	file, err := os.CreateTemp("", "postbag.service")
	if err != nil {
		return "", err
	}
	_, err = file.Write(unit)
	return file.Name(), errors.Join(err, file.Close())
}
