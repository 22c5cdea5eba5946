package node

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"os"
	"time"
)

// checkCertificatesEvery is how often the files are read. Unlike the file system's
// notifications, that sees a swapped symbolic link and a file on a network's disk.
const checkCertificatesEvery = time.Second

// fileContent holds the digests of the certificate, the key and the authorities.
type fileContent [3][sha256.Size]byte

func (f TLSFiles) content() (content fileContent) {
	for i, path := range []string{f.Cert, f.Key, f.CA} {
		data, _ := os.ReadFile(path) // loading says what is wrong
		content[i] = sha256.Sum256(data)
	}
	return content
}

// renewal loads the files again when they have changed.
type renewal struct {
	certificates *certificates
	logger       *slog.Logger
	// seen is what the last check found, and refused the last that did not load.
	seen, refused fileContent
}

func (r *renewal) run(ctx context.Context) {
	ticker := time.NewTicker(checkCertificatesEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			r.check()
		}
	}
}

// check waits until two in a row find the same, since half of a chain or of a list of authorities would load too.
func (r *renewal) check() {
	inUse := r.certificates.current.Load()
	found := inUse.files.content()
	isSettled := found == r.seen
	r.seen = found
	if found == inUse.content {
		r.refused = fileContent{}
		return
	}
	if !isSettled || found == r.refused {
		return
	}
	loaded, err := loadCertificates(inUse.files)
	if err != nil {
		r.refused = found
		r.logger.Warn("the certificate files have changed and do not load, so the earlier ones stay in use", "error", err)
		return
	}
	if loaded.content != found || !r.certificates.current.CompareAndSwap(inUse, loaded) { // a write, or a reload, came between
		return
	}
	var expires slog.Attr
	if own := loaded.own(); own != nil {
		expires = slog.Time("expires", own.NotAfter)
	}
	r.logger.Info("loaded the changed certificate files", expires)
}
