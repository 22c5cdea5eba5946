package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/pemfile"
	"github.com/postbag/postbag/internal/textfile"
	"github.com/postbag/postbag/jms"
)

const (
	urlVariable      = "POSTBAG_URL"
	userVariable     = "POSTBAG_USER"
	passwordVariable = "POSTBAG_PASSWORD"
	// The broker reads the first of these too, but has a certificate of its own.
	authoritiesVariable = "POSTBAG_TLS_CA"
	certVariable        = "POSTBAG_CLIENT_CERT"
	keyVariable         = "POSTBAG_CLIENT_KEY"
)

// clientFlags say how to reach the broker. None takes a password, which other users of the machine could read.
type clientFlags struct {
	url, user, passwordFile string
	authorities, cert, key  string
	timeout                 time.Duration
	asJSON                  *bool
	// lacksPassword says that the factory has a user and no password.
	lacksPassword bool
}

func addClientFlags(cmd *cobra.Command) *clientFlags {
	f := &clientFlags{timeout: defaultTimeout}
	parsedFlag(cmd, &f.url, "url", parseNonEmpty, "the broker's `URL`, several between commas, or failover:(...) (default $"+urlVariable+" or "+client.DefaultURL+")")
	parsedFlag(cmd, &f.timeout, "timeout", parsePositiveDuration, "give up on a request to the broker after `DURATION` (default "+defaultTimeout.String()+")")
	parsedFlag(cmd, &f.user, "user", parseNonEmpty, "log in as `NAME` (default $"+userVariable+")")
	parsedFlag(cmd, &f.passwordFile, "password-file", parseNonEmpty, "read the password from `FILE` (default $"+passwordVariable+", or ask)")
	parsedFlag(cmd, &f.authorities, "tls-ca", parseNonEmpty, "use TLS, and trust the authorities in this PEM `FILE` (default $"+authoritiesVariable+")")
	parsedFlag(cmd, &f.cert, "tls-cert", parseNonEmpty, "use TLS, and show the certificate in this PEM `FILE` (default $"+certVariable+")")
	parsedFlag(cmd, &f.key, "tls-key", parseNonEmpty, "the certificate's key, a PEM `FILE` (default $"+keyVariable+")")
	f.asJSON = jsonFlag(cmd)
	return f
}

func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON, one object per line")
}

func (f *clientFlags) factory(out *console) (_ *jms.ConnectionFactory, err error) {
	factory := &jms.ConnectionFactory{URL: cmp.Or(f.url, os.Getenv(urlVariable), client.DefaultURL), User: f.user}
	factory.Logger = slog.New(slog.DiscardHandler) // a command reports its trouble itself
	if err := client.IdleOptions(factory.URL); err != nil {
		out.note("postbag: " + err.Error())
	}
	// A user in the URL comes before the environment's.
	if factory.User == "" && !strings.Contains(factory.URL, "@") {
		factory.User = os.Getenv(userVariable)
	}
	factory.Password, err = f.password(out, factory.User)
	if err != nil {
		return nil, err
	}
	f.lacksPassword = factory.User != "" && factory.Password == ""
	factory.TLS, err = f.tls()
	return factory, err
}

func (f *clientFlags) password(out *console, user string) (string, error) {
	switch password := os.Getenv(passwordVariable); {
	case f.passwordFile != "" && user == "":
		return "", usageError{errors.New("--password-file needs --user")}
	case f.passwordFile != "":
		secret, err := textfile.Secret(f.passwordFile)
		if err != nil {
			return "", fmt.Errorf("--password-file: %w", err)
		}
		return secret, nil
	case user == "" || password != "" || !isTerminal(out.stdin):
		return password, nil
	}
	return out.askSecret(fmt.Sprintf("Password of %s:", user))
}

func (f *clientFlags) tls() (config *tls.Config, err error) {
	authorities := cmp.Or(f.authorities, os.Getenv(authoritiesVariable))
	cert := cmp.Or(f.cert, os.Getenv(certVariable))
	key := cmp.Or(f.key, os.Getenv(keyVariable))
	switch {
	case authorities+cert+key == "":
		return nil, nil
	case (cert == "") != (key == ""):
		return nil, usageError{errors.New("--tls-cert and --tls-key go together")}
	}
	return loadTLS(authorities, cert, key)
}

func loadTLS(authorities, cert, key string) (config *tls.Config, err error) {
	config = new(tls.Config)
	if authorities != "" {
		config.RootCAs, err = pemfile.Authorities(authorities)
		if err != nil {
			return nil, fmt.Errorf("read the TLS authorities: %w", err)
		}
	}
	if cert != "" {
		pair, err := pemfile.KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("read the TLS certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// explain says where a bad URL came from, or how to connect and log in.
func (f *clientFlags) explain(err error) error {
	switch {
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("%w (give the broker's authority with --tls-ca)", err)
	case errors.Is(err, jms.ErrSecurity) && f.lacksPassword:
		return fmt.Errorf("%w (no password was given: use --password-file or %s)", err, passwordVariable)
	case errors.Is(err, jms.ErrSecurity):
		return fmt.Errorf("%w (log in with --user, and --password-file or %s)", err, passwordVariable)
	case !errors.Is(err, jms.ErrInvalidArgument):
		return err
	case f.url != "":
		return usageError{fmt.Errorf("--url: %w", err)}
	}
	return fmt.Errorf("%s: %w", urlVariable, err)
}
