package discovery

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/composite"
)

// The kinds of agent, as their URLs start.
const (
	static      = "static"
	masterSlave = "masterslave"
	multicast   = "multicast"
)

// maxAddresses bounds what a connector keeps track of.
const maxAddresses = 256

// Spec is one agent's URL.
type Spec struct {
	kind    string
	members []string
	// group and device are multicast's.
	group, device string
	backOff       composite.BackOff
	// timeout is the connector's one option for its connections, or 0, and
	// badOptions why its options are not applied.
	timeout    time.Duration
	badOptions error
	ignored    []string
}

// Parse reads static:(a,b), masterslave:(a,b) or multicast://default?group=NAME.
// A member that is malformed is not an error here: the connector warns of it.
func Parse(text string) (s Spec, err error) {
	u, err := composite.Parse(text)
	if err != nil && strings.Contains(strings.ToLower(text), "failover:") {
		err = errors.New("for a broker with standbys, give masterslave:(...) as a URL of its own")
	}
	if err != nil || (u.Scheme != static && u.Scheme != masterSlave && u.Scheme != multicast) {
		return s, fmt.Errorf("%.255q is not static:(host:port,...), masterslave:(host:port,...) or multicast://default?group=NAME: %w",
			text, cmp.Or(err, errors.New("it does not start with one of them")))
	}
	o := u.Options
	s = Spec{kind: u.Scheme, members: u.Members, backOff: o.BackOff(composite.BackOff{Initial: 100 * time.Millisecond, Max: 2 * time.Second, Multiplier: 2})}
	s.timeout, s.badOptions = readConnectionOptions(o.Under("discovered."))
	if s.kind == multicast {
		s.group = o.Text("group", "default")
		s.device = o.Text("interface", "")
		if len(s.members) != 1 || !strings.EqualFold(strings.TrimSuffix(s.members[0], "/"), "default") {
			return s, fmt.Errorf("%.255q is not multicast://default?group=NAME: mDNS has one address", text)
		}
	}
	s.ignored = o.Unread()
	if len(s.members) > maxAddresses {
		return s, fmt.Errorf("there are %d addresses, and the limit is %d", len(s.members), maxAddresses)
	}
	return s, o.Err()
}

// IsMulticast reports whether the agent announces the broker's own address.
func (s Spec) IsMulticast() bool { return s.kind == multicast }

func readConnectionOptions(o *composite.Options) (timeout time.Duration, err error) {
	timeout = o.Milliseconds("connectionTimeout", 0, 1)
	if unknown := o.Unread(); len(unknown) > 0 {
		return 0, fmt.Errorf("no connection has the options %.255q", unknown)
	}
	return timeout, o.Err()
}

// splitMember takes host:port, with or without a scheme before it and options after it.
func splitMember(member string, encrypted bool) (address, options string, err error) {
	text := member
	if !strings.Contains(text, "://") {
		text = "tcp://" + text
	}
	u, err := url.Parse(text)
	if err == nil && !encrypted && (strings.Contains(u.Scheme, "ssl") || strings.Contains(u.Scheme, "tls")) {
		return "", "", errors.New("it asks for TLS, and this broker has no tls settings")
	}
	if err == nil {
		if port, err := strconv.ParseUint(u.Port(), 10, 16); err == nil && port > 0 && u.Hostname() != "" && u.User == nil && strings.Trim(u.Path, "/") == "" {
			return net.JoinHostPort(strings.ToLower(u.Hostname()), u.Port()), u.RawQuery, nil
		}
	}
	return "", "", errors.New("it is not host:port")
}
