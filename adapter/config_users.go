package adapter

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/message"
)

// UserConfig describes who may connect, and what they may do.
//
// The lists hold patterns of queues and topics. In a name's dot-separated parts,
// * stands for one and a final > for the rest; queue:// or topic:// in front
// keeps to that kind. By default a user has no right but to temporary destinations.
type UserConfig struct {
	// Name and Password are required. The password is plain, or a bcrypt hash.
	Name, Password string

	// Send is where the user may send, and Receive where it may consume, browse and subscribe.
	Send, Receive []string

	// AdminOf adds, to both of those, changing the queues and repairing their dead messages.
	AdminOf []string

	// Admin grants everything, including links and backups.
	Admin bool

	// Monitor shows every name and figure, and no message. It is enough for /metrics.
	Monitor bool
}

// HTTP's basic authentication ends a name at its first colon. What follows one may be a password.
func checkUserName(name string) error {
	if message.CheckName(name) != nil || strings.Contains(name, ":") {
		return fmt.Errorf("a user's name is 1 to %d bytes of printable UTF-8, without a colon", message.MaxName)
	}
	return nil
}

func (c Config) checkUsers() error {
	switch {
	case len(c.Users) == 0:
		return nil
	case c.AllowAnonymous:
		return errors.New("allow_anonymous is for a broker without users; set only one of them")
	case c.hasNoServer():
		return errors.New("without listen, clients connect to the external cluster, where Postbag cannot check a password")
	}
	for i, u := range c.Users {
		if err := checkUserName(u.Name); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
		if slices.ContainsFunc(c.Users[:i], func(earlier UserConfig) bool { return earlier.Name == u.Name }) {
			return fmt.Errorf("user %q is listed twice", u.Name)
		}
		err := cmp.Or(inSetting("Password (password)", access.CheckPassword(u.Password)),
			checkEach(slices.Concat(u.Send, u.Receive, u.AdminOf), message.CheckKindPattern))
		if err != nil {
			return fmt.Errorf("user %q: %w", u.Name, err)
		}
	}
	return nil
}

// checkExposure refuses an address that strangers could reach, unless there are users,
// and one that tls.ca only seems to guard.
func (c Config) checkExposure(address, listener string) error {
	oneWay := slices.ContainsFunc(c.TLS.OneWay, func(name string) bool { return strings.EqualFold(name, listener) })
	switch err := checkAddress(address); {
	case err != nil || !isExposed(address):
		return err
	case len(c.Users) == 0 && !c.AllowAnonymous:
		return fmt.Errorf("%s is not a loopback address, and there are no users: add users, or set allow_anonymous to let anybody who reaches it do everything", address)
	case c.TLS.onlyDials() && !oneWay:
		return fmt.Errorf("tls.ca alone leaves %s unencrypted, and asks for no certificate there: set tls.cert and tls.key too, or accept that by listing %s in tls.one_way", address, listener)
	}
	return nil
}

func isExposed(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return address != "" && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback()
}

func (c Config) accounts() (accounts []access.Account) {
	for _, u := range c.Users {
		accounts = append(accounts, access.Account{Password: u.Password, Rights: access.Rights{
			User: u.Name, Admin: u.Admin, Monitor: u.Monitor,
			Send: slices.Clone(u.Send), Receive: slices.Clone(u.Receive), AdminOf: slices.Clone(u.AdminOf),
		}})
	}
	return accounts
}

// warnOfExposure says once, at start-up, what a reviewer would object to.
func (c Config) warnOfExposure() {
	open := slices.DeleteFunc([]string{c.Listen, c.HTTP, c.OpenWire, c.Stomp, c.StompWebSocket}, func(address string) bool { return address == "" })
	if len(open) > 0 && c.TLS.onlyDials() {
		c.Logger.Warn("tls.ca alone leaves these addresses unencrypted, and asks for no certificate there: set tls.cert and tls.key", "addresses", open)
	}
	exposed := slices.DeleteFunc(slices.Clone(open), func(address string) bool { return !isExposed(address) })
	if len(exposed) > 0 && len(c.Users) == 0 {
		c.Logger.Warn("anybody who reaches these addresses can do everything (allow_anonymous)", "addresses", exposed)
	}
	exposed = append(exposed, slices.DeleteFunc([]string{c.Link.Listen}, func(address string) bool { return !isExposed(address) })...)
	if len(exposed) > 0 && c.TLS.Cert == "" {
		c.Logger.Warn("messages and passwords cross the network unencrypted: set tls.cert and tls.key", "addresses", exposed)
	}
}
