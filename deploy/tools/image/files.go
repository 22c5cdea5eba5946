package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"fmt"
	"time"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is the ID that distroless images also use. The manifests in deploy/kubernetes repeat it.
const user = 65532

// file is a directory if its name ends with a slash.
type file struct {
	name    string
	mode    int64
	owner   int
	content []byte
}

// rootFiles has no time zones, because the binary has them built in.
func rootFiles(binary []byte) []file {
	return []file{
		// Group root may write too, since OpenShift runs an image as any user of that group.
		{name: "data/", mode: 0o770, owner: user},
		{name: "etc/", mode: 0o755},
		{name: "etc/group", mode: 0o644, content: fmt.Appendf(nil, "root:x:0:\npostbag:x:%d:\n", user)},
		{name: "etc/passwd", mode: 0o644, content: fmt.Appendf(nil, "root:x:0:0::/:/sbin/nologin\npostbag:x:%d:%d::/data:/sbin/nologin\n", user, user)},
		{name: "etc/ssl/", mode: 0o755},
		{name: "etc/ssl/certs/", mode: 0o755},
		{name: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, content: authorities()},
		{name: "tmp/", mode: 0o1777},
		{name: "usr/", mode: 0o755},
		{name: "usr/local/", mode: 0o755},
		{name: "usr/local/bin/", mode: 0o755},
		{name: "usr/local/bin/postbag", mode: 0o755, content: binary},
	}
}

// authorities returns Mozilla's, and not the building machine's, which may include a private one.
func authorities() (certificates []byte) {
	for root := range bundle.Roots() {
		// A PEM file cannot say that an authority is trusted only up to a date.
		if root.Constraint == nil {
			certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return certificates
}

func tarOf(files []file, modified time.Time) ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, f := range files {
		if err := w.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Uid: f.owner, Size: int64(len(f.content)), ModTime: modified}); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}
