package migrate

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const postgresPort = 5432

// parseURL reads jdbc:postgresql://host:port,host:port/database?name=value, or jdbc:postgresql:database.
// url.Parse does not take a list of hosts. No error repeats the text, which may hold a password.
func (d *dataSource) parseURL() bool {
	location, query, _ := strings.Cut(strings.TrimPrefix(d.url.value, "jdbc:postgresql:"), "?")
	if d.url.isUnresolved() && hasPlaceholder(location) {
		return isKnown(d.url)
	}
	if err := d.parseLocation(location); err != nil {
		d.url.invalid("expected a URL such as jdbc:postgresql://host:5432/database: %v", err)
		return false
	}
	return isFitToCopy(d.url, d.database) && d.addParameters(d.url, strings.Split(query, "&"), url.QueryUnescape)
}

func hasPlaceholder(text string) bool {
	return strings.Contains(text, "${") || strings.Contains(text, "#{")
}

func (d *dataSource) parseLocation(location string) (err error) {
	addresses, database := "", strings.TrimPrefix(location, "/")
	if rest, hasHosts := strings.CutPrefix(location, "//"); hasHosts {
		addresses, database, _ = strings.Cut(rest, "/")
	}
	// The driver takes no login there. A password with a / in it would pass for the database's name.
	if strings.Contains(location, "@") {
		return errors.New("it has a login before the host; write %40 for an @ in the database's name")
	}
	for address := range strings.SplitSeq(addresses, ",") {
		host, port := address, ""
		if colon := strings.LastIndex(address, ":"); colon > strings.LastIndex(address, "]") {
			host, port = address[:colon], address[colon+1:]
		}
		if err := d.addHost(host, port); err != nil {
			return err
		}
	}
	d.database, err = url.QueryUnescape(database)
	if err != nil {
		return errors.New("the database's name has a bad % escape")
	}
	return nil
}

// addHost takes an empty host, and an empty port or 0, for the driver's defaults.
func (d *dataSource) addHost(host, port string) error {
	host = cmp.Or(strings.Trim(host, "[] "), "localhost")
	if !urlHost.MatchString(host) {
		return errors.New("a host's name is malformed")
	}
	number, err := strconv.ParseUint(cmp.Or(strings.TrimSpace(port), "0"), 10, 16)
	if err != nil {
		return errors.New("a port is not a number from 0 to 65535")
	}
	d.hosts = append(d.hosts, joinAddress(host, cmp.Or(int(number), postgresPort)))
	return nil
}

// addParameters makes a node of each name=value. As in the driver, a later one
// takes precedence over an earlier one, and over the properties of the bean.
func (d *dataSource) addParameters(owner *node, written []string, unescape func(string) (string, error)) bool {
	// Two stores may share a bean, whose parameters are listed once.
	owner.children = slices.DeleteFunc(owner.children, func(n *node) bool { return n.kind == option })
	var parameters []*node
	for _, text := range written {
		if strings.TrimSpace(text) == "" {
			continue
		}
		name, value, hasValue := strings.Cut(text, "=")
		name = strings.TrimSpace(name)
		value, err := unescape(value)
		// Any bare word but ssl may be the rest of a password.
		if err != nil || !optionName.MatchString(name) || (!hasValue && name != "ssl") {
			if isKnown(owner) {
				owner.invalid("a parameter is not name=value")
			}
			return false
		}
		n := owner.add(option, owner.line, name, value)
		if hasPlaceholder(value) {
			n.unresolved = owner.unresolved
			n.secret = owner.secret
		}
		parameters = append(parameters, n)
	}
	slices.Reverse(parameters)
	d.settings = append(parameters, d.settings...)
	return true
}
