package node

import (
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/textfile"
)

// CheckFiles reports a file that the settings name, and that would fail a start. It only reads.
func CheckFiles(c Config) error {
	if _, err := loadCertificates(c.Settings.TLS); err != nil {
		return err
	}
	_, err := c.HA.readCredentials()
	return err
}

// readCredentials returns nil if none are used.
func (h HA) readCredentials() ([]byte, error) {
	if h.Mode != External || h.Credentials == "" {
		return nil, nil
	}
	credentials, err := textfile.Read(h.Credentials)
	if err != nil {
		return nil, fault.New(fault.InvalidArgument, "ha.credentials: %w", err)
	}
	return credentials, nil
}
