package migrate

import (
	"errors"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/postbag/postbag/internal/composite"
)

const maxURLDepth = 8

// transportURL is one of ActiveMQ's: an address, or a scheme around other URLs.
type transportURL struct {
	scheme, host string
	port         int
	members      []transportURL
	// These hold a placeholder that stands for the port, or for the whole address.
	unresolvedPort, unresolvedAddress string
}

var (
	urlScheme  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*:`)
	urlLogin   = regexp.MustCompile(`//[^/?]*@`)
	urlHost    = regexp.MustCompile(`^[\w.:%-]*$`)
	optionName = regexp.MustCompile(`^[\w.-]+$`)
	hasMembers = regexp.MustCompile(`^(failover|static|masterslave|fanout|discovery)$`)
)

// url reads the value, whose options become nodes of their own. It may hold a
// password, so neither the report nor an error repeats it.
func (n *node) url() (transportURL, bool) {
	if n.isUnresolved() && !n.isUnresolvedURL() {
		// The address does not depend on the login.
		n.value = placeholder.ReplaceAllString(n.value, "")
		n.secret = ""
	}
	if !n.usable() {
		return transportURL{}, false
	}
	if urlLogin.MatchString(n.value) {
		n.add(option, n.line, "login", "").unsupported("%s", loginNotCopied)
	}
	u, err := parseURL(n, urlLogin.ReplaceAllString(n.value, "//"), 0)
	if err != nil {
		n.invalid("expected a URL such as tcp://host:61616 or static:(tcp://a:61616,tcp://b:61616): %v", err)
	}
	return u, err == nil
}

var urlOption = regexp.MustCompile(`[?&][\w.-]+=[^&,)]*`)

// isUnresolvedURL passes over a secret in the login or in an option.
func (n *node) isUnresolvedURL() bool {
	addresses := urlOption.ReplaceAllString(urlLogin.ReplaceAllString(n.value, "//"), "")
	return n.unresolved != "" || (n.secret != "" && placeholder.MatchString(addresses))
}

func parseURL(owner *node, text string, depth int) (u transportURL, err error) {
	text = strings.TrimSpace(text)
	if !urlScheme.MatchString(text) {
		return u, errors.New("a scheme is missing, or something such as a quote comes before it")
	}
	if depth > maxURLDepth {
		return u, errors.New("it is nested too deeply")
	}
	parts, err := composite.Split(text)
	u.scheme = parts.Scheme
	switch {
	case err != nil:
	case parts.Bracketed || hasMembers.MatchString(u.scheme):
		u.members, err = parseMembers(owner, parts.Members, depth+1)
	case parts.Slashes:
		u.host, u.port, err = parseAddress(strings.Join(parts.Members, ","))
	}
	if err != nil {
		return u, err
	}
	return u, addOptions(owner, parts.Query)
}

func parseMembers(owner *node, texts []string, depth int) (members []transportURL, err error) {
	for _, text := range texts {
		member, err := parseURL(owner, text, depth)
		if err != nil {
			return nil, err
		}
		members = append(members, member)
	}
	return members, nil
}

func parseAddress(text string) (host string, port int, err error) {
	host, _, _ = strings.Cut(text, "/")
	port = openWirePort
	if strings.Contains(host, ":") {
		var digits string
		host, digits, _ = net.SplitHostPort(host) // a failure leaves no digits
		number, err := strconv.ParseUint(digits, 10, 16)
		if err != nil {
			return "", 0, errors.New("a port is not a number from 0 to 65535")
		}
		port = int(number)
	}
	if !urlHost.MatchString(host) {
		return "", 0, errors.New("a host's name is malformed")
	}
	return strings.ToLower(host), port, nil
}

func addOptions(owner *node, query string) error {
	for written := range strings.SplitSeq(strings.ReplaceAll(query, "&amp;", "&"), "&") {
		if strings.TrimSpace(written) == "" {
			continue
		}
		name, value, hasValue := strings.Cut(written, "=")
		value, err := url.QueryUnescape(value)
		name = strings.TrimSpace(name)
		if err != nil || !hasValue || !optionName.MatchString(name) {
			return errors.New("an option is not name=value")
		}
		owner.add(option, owner.line, name, value)
	}
	return nil
}

func joinAddress(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
