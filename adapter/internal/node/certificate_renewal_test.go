package node

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestO3_HalfWrittenAuthoritiesAreNotLoadedAndABadFileIsLoggedOnce(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	authority := func() string {
		public, private, err := ed25519.GenerateKey(nil)
		check(err)
		encoded, err := x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), public, private)
		check(err)
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: encoded}))
	}
	files := TLSFiles{CA: filepath.Join(t.TempDir(), "ca.pem")}
	old, added := authority(), authority()
	check(os.WriteFile(files.CA, []byte(old), 0o600))
	loaded, err := loadCertificates(files)
	check(err)
	var log strings.Builder
	r := &renewal{certificates: new(certificates), logger: slog.New(slog.NewTextHandler(&log, nil))}
	r.certificates.current.Store(loaded)

	for i, step := range []struct {
		content string
		loads   bool
	}{
		{old, false}, {old, false},
		{"damaged", false}, {"damaged", false}, {"damaged", false},
		{added, false}, {added + old, false}, {added + old, true}, {added + old, false},
	} {
		check(os.WriteFile(files.CA, []byte(step.content), 0o600))
		before := r.certificates.dialling()
		r.check()
		if loads := r.certificates.dialling() != before; loads != step.loads {
			t.Fatalf("check %d loads the file: %t, want %t", i+1, loads, step.loads)
		}
	}
	if strings.Count(log.String(), "level=WARN") != 1 || strings.Count(log.String(), "level=INFO") != 1 {
		t.Errorf("want one warning and one notice in:\n%s", &log)
	}
}
