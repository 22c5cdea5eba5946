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
	parts, err := Split(text)
	switch {
	case err != nil:
		return URL{}, err
	case len(parts.Members) == 0:
		return URL{}, errors.New("it lists no address")
	case strings.ContainsAny(strings.Join(parts.Members, ""), "()"):
		return URL{}, errors.New("only ?options may follow the closing bracket, and brackets do not nest")
	}
	options, err := ParseOptions(parts.Query)
	return URL{parts.Scheme, parts.Members, options}, err
}

// Parts is the outermost level of a URL, whose members may be composite too.
type Parts struct {
	// Scheme is in lower case. Slashes says that // followed it.
	Scheme             string
	Slashes, Bracketed bool
	Members            []string
	Query              string
}

// Split cuts a URL at the commas and the question mark that are outside its members' brackets.
func Split(text string) (p Parts, err error) {
	scheme, rest, found := strings.Cut(text, ":")
	if !found {
		return p, errors.New("it has no scheme")
	}
	p.Scheme = strings.ToLower(strings.TrimSpace(scheme))
	rest, p.Slashes = strings.CutPrefix(strings.TrimSpace(rest), "//")
	sections, err := splitOutsideBrackets(rest, '?')
	if err != nil {
		return p, err
	}
	p.Query = strings.Join(sections[1:], "?")
	list := strings.TrimSpace(sections[0])
	p.Bracketed = strings.HasPrefix(list, "(") && strings.HasSuffix(list, ")")
	if p.Bracketed {
		list = list[1 : len(list)-1]
	}
	members, err := splitOutsideBrackets(list, ',')
	for _, member := range members {
		member = strings.TrimSpace(member)
		if member != "" {
			p.Members = append(p.Members, member)
		}
	}
	return p, err
}

func splitOutsideBrackets(text string, separator rune) (parts []string, err error) {
	depth, start := 0, 0
	for i, r := range text {
		switch {
		case r == '(':
			depth++
		case r == ')' && depth == 0:
			return nil, errors.New("its brackets do not match")
		case r == ')':
			depth--
		case r == separator && depth == 0:
			parts = append(parts, text[start:i])
			start = i + 1
		}
	}
	if depth > 0 {
		return nil, errors.New("its brackets do not match: a bracket is not closed")
	}
	return append(parts, text[start:]), nil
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
