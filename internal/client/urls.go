package client

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/composite"
)

// endless lifts a limit on attempts.
const endless = -1

// failover is the brokers of a connection, and how it moves between them.
type failover struct {
	// servers have no credentials, so they can be shown in errors.
	servers   []string
	user      *url.Userinfo
	randomize bool
	backOff   composite.BackOff
	// An attempt tries every server once. attempts limits those after a lost
	// transport, and firstAttempts those after the very first.
	attempts, firstAttempts int
	// waitsForBroker has a first connection wait although nothing listens.
	waitsForBroker bool
	// timeout is how long a call waits while there is no transport, or 0 for its own deadline.
	timeout time.Duration
	// ignored names the options that have no effect.
	ignored []string
}

func newFailover(servers ...string) failover {
	return failover{
		servers: servers, attempts: endless, firstAttempts: endless,
		backOff: composite.BackOff{Initial: 10 * time.Millisecond, Max: 250 * time.Millisecond, Multiplier: 2},
	}
}

// parseURLs reads one URL, several between commas, or failover:(...).
func parseURLs(text string) (failover, error) {
	f := newFailover()
	members := strings.Split(text, ",")
	f.waitsForBroker = strings.HasPrefix(strings.ToLower(text), "failover:")
	if f.waitsForBroker {
		u, err := composite.Parse(text)
		if err == nil {
			members = u.Members
			err = f.readOptions(u.Options)
		}
		if err != nil {
			return f, fmt.Errorf("the failover: URL: %w", err)
		}
	}
	for _, member := range members {
		if err := f.addServer(strings.TrimSpace(member)); err != nil {
			return f, err
		}
	}
	return f, nil
}

func (f *failover) readOptions(o *composite.Options) error {
	f.randomize, f.backOff = o.Switch("randomize", true), o.BackOff(f.backOff)
	f.attempts = o.Number("maxReconnectAttempts", endless, endless)
	f.firstAttempts = o.Number("startupMaxReconnectAttempts", endless, endless)
	if f.firstAttempts == endless {
		f.firstAttempts = f.attempts
	}
	f.timeout = max(o.Milliseconds("timeout", 0, -1), 0)
	f.ignored = o.Unread()
	return o.Err()
}

// activeMQSchemes are accepted inside failover:(...), where they come with a copied URL.
var activeMQSchemes = map[string]string{"tcp": "nats", "nio": "nats", "ssl": "tls"}

func (f *failover) addServer(text string) error {
	if !strings.Contains(text, "://") {
		text = "nats://" + text
	}
	u, err := url.Parse(text)
	if err == nil && u.Port() != "" {
		_, err = strconv.ParseUint(u.Port(), 10, 16)
	}
	if err != nil || u.Hostname() == "" {
		return fmt.Errorf("URL %d is not of the form %s", len(f.servers)+1, DefaultURL)
	}
	if f.waitsForBroker {
		u.Scheme = cmp.Or(activeMQSchemes[u.Scheme], u.Scheme)
	}
	server := u.Scheme + "://" + u.Host
	if u.Scheme != "nats" && u.Scheme != "tls" {
		return fmt.Errorf("the URL %q does not start with nats://", server)
	}
	options, err := composite.ParseOptions(u.RawQuery)
	if err != nil {
		return fmt.Errorf("the URL %q: %w", server, err)
	}
	for _, name := range options.Unread() {
		f.ignored = append(f.ignored, name+" (on one address, not after failover:(...))")
	}
	f.servers, f.user = append(f.servers, server), cmp.Or(f.user, u.User)
	return nil
}

// order returns the servers as a new connection tries them.
func (f *failover) order() []string {
	servers := slices.Clone(f.servers)
	if f.randomize {
		rand.Shuffle(len(servers), func(i, j int) { servers[i], servers[j] = servers[j], servers[i] })
	}
	return servers
}

func (f *failover) idleOptions() error {
	if len(f.ignored) == 0 {
		return nil
	}
	return fmt.Errorf("these options of the URL have no effect: %.256s", strings.Join(f.ignored, ", "))
}

// IdleOptions names the options of a URL that have no effect, if it has any.
func IdleOptions(url string) error {
	f, _ := parseURLs(strings.TrimSpace(url)) // connecting says what is wrong with it
	return f.idleOptions()
}
