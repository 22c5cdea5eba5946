package migrate

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/postbag/postbag/internal/display"
)

// Verdict is what became of a setting.
type Verdict string

// A changed setting has a counterpart with another value or meaning. An unsupported one is not in the YAML.
const (
	Mapped      Verdict = "mapped"
	Changed     Verdict = "changed"
	Unsupported Verdict = "unsupported"
)

// Entry is the account of one element, attribute, property, statement or option.
type Entry struct {
	File    string  `json:"file"`
	Line    int     `json:"line"`
	Verdict Verdict `json:"verdict"`
	Setting string  `json:"setting"`
	// Value is left out unless it is known not to be a secret.
	Value  string `json:"value,omitempty"`
	Reason string `json:"reason"`
	// MustAct is the line of Report.MustAct that the setting belongs to, or "" if it is harmless.
	MustAct string `json:"must_act,omitempty"`
}

// String is the entry's line in the report.
func (e Entry) String() string {
	return fmt.Sprintf("%s:%d: %-11s %s", e.File, e.Line, e.Verdict, e.withoutPlace())
}

func (e Entry) withoutPlace() string {
	if e.Value == "" {
		return e.Setting + ": " + e.Reason
	}
	return e.Setting + " = " + e.Value + ": " + e.Reason
}

// Handler is a message-driven bean, as the source of an mdb.ActivationSpec.
type Handler struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Go   string `json:"go"`
}

// Report accounts for everything in the files.
type Report struct {
	Entries  []Entry   `json:"entries"`
	Handlers []Handler `json:"handlers,omitempty"`
	// MustAct is the work without which an application breaks, loses messages or is exposed.
	MustAct []string `json:"must_act,omitempty"`
	// Notes are harmless, such as the defaults that were assumed.
	Notes []string `json:"notes,omitempty"`
}

// report returns the first bad value instead, if there is one.
func (im *importer) report(files []*node) (Report, error) {
	l := lister{entries: []Entry{}, firstOf: map[string]string{}}
	for _, file := range files {
		l.list(file, noCounterpart, "")
	}
	return Report{Entries: l.entries, Handlers: im.handlers, MustAct: slices.Concat(l.awaited, l.broken, im.actions), Notes: im.notes}, l.problem
}

// lister walks the files.
type lister struct {
	entries []Entry
	// awaited and broken are the lines that the user must act on. The first kind keep the broker from starting.
	awaited, broken []string
	// firstOf finds the line that a repeated setting belongs under.
	firstOf map[string]string
	problem error
}

// list gives what is inside an element that element's reason and action, unless it has its own.
func (l *lister) list(parent *node, parentsReason, parentsAction string) {
	for _, n := range parent.children {
		l.problem = cmp.Or(l.problem, n.problem)
		reason := cmp.Or(n.reason, reasonFor(n.name, parentsReason))
		if n.verdict == "" && n.kind == property && reason == noCounterpart {
			reason += ", and no placeholder uses it"
		}
		entry := Entry{File: n.file, Line: n.line, Verdict: cmp.Or(n.verdict, Unsupported), Setting: label(parent, n), Reason: reason}
		unread := n.verdict == ""
		if unread && holdsImported(n) {
			entry.Verdict = Mapped
			entry.Reason = "see the settings in it"
			unread = false
		} else if reason == noCounterpart && n.kind == element && len(n.children) > 0 {
			entry.Reason = "nothing in it is imported"
		}
		if n.shown {
			entry.Value = n.value
		}
		switch {
		case n.awaitedBy != "":
			entry.Reason += ". The broker does not start until you complete " + n.awaitedBy + " in the YAML"
			entry.MustAct = l.raise(&l.awaited, entry)
		case n.mustAct:
			entry.MustAct = l.raise(&l.broken, entry)
		case n.action != "":
			entry.MustAct = n.action
		case parentsAction != "" && entry.Verdict == Unsupported:
			entry.MustAct = parentsAction
		case unread && breaksUnread(parent, n):
			if reason == noCounterpart {
				entry.Reason = "it is not imported, so whatever it does is lost"
			}
			entry.MustAct = l.raise(&l.broken, entry)
		}
		own := len(l.entries)
		l.entries = append(l.entries, entry)
		if entry.Verdict != Unsupported {
			l.list(n, noCounterpart, "")
			continue
		}
		l.list(n, reason, entry.MustAct)
		// An element is not harmless if something in it is not.
		for _, inner := range l.entries[own:] {
			l.entries[own].MustAct = cmp.Or(l.entries[own].MustAct, inner.MustAct)
		}
	}
}

// raise makes an entry a thing to act on, unless an earlier one says the same, and returns its line.
func (l *lister) raise(lines *[]string, e Entry) string {
	what := e.withoutPlace()
	if l.firstOf[what] == "" {
		l.firstOf[what] = e.String()
		*lines = append(*lines, e.String())
	}
	return l.firstOf[what]
}

func holdsImported(n *node) (found bool) {
	n.walk(func(d *node) { found = found || d.verdict == Mapped || d.verdict == Changed || d.awaitedBy != "" })
	return found
}

func label(parent, n *node) string {
	switch {
	case n.kind == element:
		return fmt.Sprintf("<%.255s>", n.name)
	case n.kind == attribute || n.kind == pair:
		return fmt.Sprintf("%.255s@%.255s", parent.name, n.name)
	case n.kind == option && parent.kind == statement:
		return fmt.Sprintf("%.255s %s", parent.name, n.name)
	case n.kind == option:
		return fmt.Sprintf("%.255s?%.255s", parent.name, n.name)
	}
	return fmt.Sprintf("%.255s", n.name)
}

// Print writes the report for a terminal.
func (r Report) Print(w io.Writer) error {
	out := bufio.NewWriter(w)
	counts, byAction := map[Verdict]int{}, map[string][]Entry{}
	for _, e := range r.Entries {
		counts[e.Verdict]++
		byAction[e.MustAct] = append(byAction[e.MustAct], e)
	}
	fmt.Fprintln(out, "You must act:")
	for _, action := range r.MustAct {
		fmt.Fprintln(out, "-", display.Escape(action))
		for _, e := range byAction[action] {
			if line := e.String(); line != action {
				fmt.Fprintln(out, "   ", display.Escape(line))
			}
		}
	}
	if len(r.MustAct) == 0 {
		fmt.Fprintln(out, "On nothing.")
	}
	for _, h := range r.Handlers {
		fmt.Fprintf(out, "\n// %s:%d\n%s\n", display.Escape(h.File), h.Line, strings.TrimSpace(h.Go))
	}
	fmt.Fprintln(out, "\nHarmless:")
	for _, e := range byAction[""] {
		fmt.Fprintln(out, display.Escape(e.String()))
	}
	for _, note := range r.Notes {
		fmt.Fprintln(out, "note:", display.Escape(note))
	}
	fmt.Fprintf(out, "\n%d mapped, %d changed, %d unsupported\n", counts[Mapped], counts[Changed], counts[Unsupported])
	if len(r.MustAct) > 0 {
		fmt.Fprintf(out, "You must act on %s, listed above and at the top of the YAML.\n", english.Plural(len(r.MustAct), "point", ""))
	}
	return out.Flush()
}
