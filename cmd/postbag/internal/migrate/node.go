package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

type nodeKind int

const (
	wholeFile nodeKind = iota
	element
	attribute
	pair // XML that spells out a name and a value, as <config-property> does
	property
	account // a line of JAAS's users.properties or groups.properties
	statement
	option // of a statement, or in a URL
)

// node is one thing that a file says. A nil node is a setting that is absent:
// it has no children and no value, and ignores verdicts.
type node struct {
	kind        nodeKind
	file        string
	line        int
	name, value string
	children    []*node

	// unresolved says why the value is not known: it still has a placeholder, say.
	unresolved string
	// secret names a placeholder that was left in the value, because it stands for a password.
	secret string
	// shown lets the value into the report. Only reading a value sets it, and
	// nothing reads a password, whatever it is called.
	shown bool

	verdict Verdict
	reason  string
	// mustAct makes its own line a thing that the user must act on. action is another such thing, which it belongs under.
	mustAct bool
	action  string
	// awaitedBy is the key of the YAML that has a placeholder for its value.
	awaitedBy string
	// problem is a bad value, which fails the import.
	problem error
}

func (n *node) add(kind nodeKind, line int, name, value string) *node {
	child := &node{kind: kind, file: n.file, line: line, name: name, value: strings.TrimSpace(value)}
	n.children = append(n.children, child)
	return child
}

func (n *node) place() string { return fmt.Sprintf("%s:%d", n.file, n.line) }

// fold makes lease-database-locker and leaseDatabaseLocker one name, without a namespace prefix.
func fold(name string) string {
	return strings.ToLower(strings.ReplaceAll(name[strings.LastIndex(name, ":")+1:], "-", ""))
}

func (n *node) is(names ...string) bool {
	own := fold(n.name)
	return slices.ContainsFunc(names, func(name string) bool { return fold(name) == own })
}

// below returns the descendants of a kind, in the file's order: all, or those with one of the names.
func (n *node) below(kind nodeKind, names ...string) (found []*node) {
	n.walk(func(d *node) {
		if d != n && d.kind == kind && (len(names) == 0 || d.is(names...)) {
			found = append(found, d)
		}
	})
	return found
}

func (n *node) walk(visit func(*node)) {
	if n == nil {
		return
	}
	visit(n)
	for _, child := range n.children {
		child.walk(visit)
	}
}

func (n *node) child(kind nodeKind, names ...string) *node {
	if n != nil {
		for _, child := range n.children {
			if child.kind == kind && child.is(names...) {
				return child
			}
		}
	}
	return nil
}

// attr returns an attribute, or Spring's <property> that stands for one.
func (n *node) attr(name string) *node { return cmp.Or(n.child(attribute, name), n.child(pair, name)) }

func (n *node) judge(verdict Verdict, format string, args ...any) {
	if n != nil {
		n.verdict, n.reason, n.mustAct = verdict, fmt.Sprintf(format, args...), false
	}
}

func (n *node) mapped(format string, args ...any)      { n.judge(Mapped, format, args...) }
func (n *node) changed(format string, args ...any)     { n.judge(Changed, format, args...) }
func (n *node) unsupported(format string, args ...any) { n.judge(Unsupported, format, args...) }

// breaks is unsupported, for a setting that an application depends on.
func (n *node) breaks(format string, args ...any) {
	n.unsupported(format, args...)
	n.needsAction()
}

// needsAction follows a verdict whose reason the user must act on.
func (n *node) needsAction() {
	if n != nil {
		n.mustAct = true
	}
}

// judgeRest gives a verdict to whatever has none yet, here and below.
func (n *node) judgeRest(verdict Verdict, reason string) {
	n.walk(func(d *node) {
		if d.verdict == "" {
			d.verdict = verdict
			d.reason = reason
		}
	})
}

func (n *node) invalid(format string, args ...any) {
	n.problem = errorAt(n.file, n.line, "%.64s: %s", n.name, fmt.Sprintf(format, args...))
}
