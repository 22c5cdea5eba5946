package migrate

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/bytesize"
	"github.com/postbag/postbag/internal/message"
)

// usable reports whether there is a value, with no placeholder left in it.
func (n *node) usable() bool {
	switch {
	case n == nil:
	case n.unresolved != "":
		n.unsupported("%s", n.unresolved)
	case n.secret != "":
		n.unsupported("by its name ${%.64s} may be a secret, so it is not filled in: write the value if it is none", n.secret)
	default:
		return true
	}
	return false
}

// text reads a value that is known not to be a secret.
func (n *node) text() (string, bool) {
	if !n.usable() {
		return "", false
	}
	n.shown = true
	return n.value, true
}

func (n *node) number(least, most int) (int, bool) {
	text, ok := n.text()
	if !ok {
		return 0, false
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < least || number > most {
		n.invalid("expected a whole number from %d to %d, found %.64q", least, most, text)
		return 0, false
	}
	return number, true
}

func (n *node) duration(unit time.Duration, least int) (time.Duration, bool) {
	count, ok := n.number(least, math.MaxInt32)
	return time.Duration(count) * unit, ok
}

// oneOf returns the choice as it is spelt here.
func (n *node) oneOf(choices ...string) (string, bool) {
	text, ok := n.text()
	if !ok {
		return "", false
	}
	i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) })
	if i < 0 {
		n.invalid("expected one of %q, found %.64q", choices, text)
		return "", false
	}
	return choices[i], true
}

func (n *node) boolean() (value, ok bool) {
	choice, ok := n.oneOf("true", "false")
	return choice == "true", ok
}

var sizeSyntax = regexp.MustCompile(`^([0-9]+)\s*([kmg]?)b?$`)

// size reads ActiveMQ's "20 mb", whose units are powers of 1024.
func (n *node) size() (bytesize.Size, bool) {
	text, ok := n.text()
	if !ok {
		return 0, false
	}
	if parts := sizeSyntax.FindStringSubmatch(strings.ToLower(text)); parts != nil {
		shift := map[string]int{"k": 10, "m": 20, "g": 30}[parts[2]]
		if count, err := strconv.ParseInt(parts[1], 10, 63-shift); err == nil {
			return bytesize.Size(count << shift), true
		}
	}
	n.invalid("expected whole bytes or a size such as 64 mb, found %.64q", text)
	return 0, false
}

// list reads items between commas.
func (n *node) list() (items []string, ok bool) {
	text, ok := n.text()
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items, ok
}

// accepts fails the import for text that the broker would refuse as a name.
func (n *node) accepts(name string) bool {
	switch err := message.CheckPermanentName(name); {
	case err != nil:
		n.invalid("%v", err)
	case strings.ContainsAny(name, "\u00a0\u2007\u202f"):
		n.invalid("%q contains a no-break space; type an ordinary one", name)
	default:
		return true
	}
	return false
}

// patterns reads ActiveMQ's names and wildcards, which are written like Postbag's.
func (n *node) patterns() ([]string, bool) {
	patterns, ok := n.list()
	for _, pattern := range patterns {
		if !n.accepts(pattern) {
			return nil, false
		}
		if err := message.CheckKindPattern("queue://" + pattern); err != nil {
			n.unsupported("%v", err)
			return nil, false
		}
	}
	return patterns, ok && len(patterns) > 0
}

// withParents adds a to a.>, which matches it in ActiveMQ and not in Postbag.
func withParents(patterns []string) (all []string) {
	for _, pattern := range patterns {
		all = append(all, pattern)
		if parent, found := strings.CutSuffix(pattern, ".>"); found && parent != "" {
			all = append(all, parent)
		}
	}
	return all
}

func isWildcard(pattern string) bool { return strings.ContainsAny(pattern, "*>") }
