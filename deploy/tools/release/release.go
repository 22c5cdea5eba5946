// Package release reads what a package or an image must say about a built postbag.
package release

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"time"
)

// Binary is a postbag for Linux.
type Binary struct {
	Content []byte
	// Arch is its GOARCH.
	Arch string
	// Version is what postbag version prints. It is "v0.0.0-devel" if the build did not see git.
	Version string
	// Time is its commit's, so that the same commit always gives the same bytes.
	Time time.Time
}

// Read fails for a file that is not a Go program for Linux without cgo.
func Read(path string) (Binary, error) {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return Binary{}, err
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	if settings["GOOS"] != "linux" || settings["CGO_ENABLED"] != "0" {
		return Binary{}, fmt.Errorf("%s: build it with GOOS=linux and CGO_ENABLED=0", path)
	}
	b := Binary{Arch: settings["GOARCH"], Version: info.Main.Version}
	if b.Version == "" || b.Version == "(devel)" {
		b.Version = "v0.0.0-devel"
	}
	b.Time, err = time.Parse(time.RFC3339, settings["vcs.time"])
	if err != nil {
		b.Time = time.Unix(0, 0).UTC()
	}
	b.Content, err = os.ReadFile(path)
	return b, err
}
