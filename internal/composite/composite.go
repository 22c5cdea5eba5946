// Package composite reads ActiveMQ's composite URLs, such as
// failover:(a,b)?randomize=false, and the options of back-off that they share.
package composite

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// URL is a scheme, a list of members, and options.
type URL struct {
	// Scheme is in lower case.
	Scheme  string
	Members []string
	Options *Options
}

// Parse reads scheme:(a,b)?x=1. The brackets may be left out, and // may come
// before them. Its errors do not repeat the text, which may hold a password.
func Parse(text string) (URL, error) {
	scheme, rest, found := strings.Cut(text, ":")
	if !found {
		return URL{}, errors.New("it has no scheme")
	}
	rest = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(rest), "//"))
	list, query, _ := strings.Cut(rest, "?")
	if inner, bracketed := strings.CutPrefix(rest, "("); bracketed {
		list, rest, found = strings.Cut(inner, ")")
		if !found {
			return URL{}, errors.New("its bracket is not closed")
		}
		query, found = strings.CutPrefix(strings.TrimSpace(rest), "?")
		if !found && query != "" {
			return URL{}, errors.New("only ?options may follow the closing bracket, and brackets do not nest")
		}
	}
	if strings.ContainsAny(list, "()") {
		return URL{}, errors.New("its brackets are nested, or do not match")
	}
	u := URL{Scheme: strings.ToLower(strings.TrimSpace(scheme))}
	for member := range strings.SplitSeq(list, ",") {
		member = strings.TrimSpace(member)
		if member != "" {
			u.Members = append(u.Members, member)
		}
	}
	if len(u.Members) == 0 {
		return URL{}, errors.New("it lists no address")
	}
	var err error
	u.Options, err = ParseOptions(query)
	return u, err
}

// ParseOptions reads a query. It takes &amp; for &, as copied from an XML file.
func ParseOptions(query string) (*Options, error) {
	values, err := url.ParseQuery(strings.ReplaceAll(query, "&amp;", "&"))
	if err != nil {
		return nil, fmt.Errorf("its options: %w", err)
	}
	o := &Options{unread: map[string]option{}}
	for name, given := range values {
		name = strings.TrimSpace(name)
		if _, repeated := o.unread[strings.ToLower(name)]; repeated || len(given) > 1 {
			return nil, fmt.Errorf("the option %.64q is given twice", name)
		}
		o.unread[strings.ToLower(name)] = option{name, strings.TrimSpace(given[0])}
	}
	return o, nil
}
