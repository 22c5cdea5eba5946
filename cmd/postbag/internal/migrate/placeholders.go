package migrate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	maxPlaceholderDepth = 16
	// maxSubstituted bounds definitions that multiply each other.
	maxSubstituted = 4 << 20

	springExpression = "Spring's #{} expressions are not evaluated: write the value"
)

var (
	placeholder = regexp.MustCompile(`\$\{([^${}:]+)(:[^{}]*)?\}`)
	secretName  = regexp.MustCompile(`(?i)(password|passwd|passphrase|pwd|secret|token|credentials)$`)
)

// ActiveMQ's start script sets these. Postbag's working directory stands for the installation.
var wellKnown = map[string]string{"activemq.home": ".", "activemq.base": ".", "activemq.conf": "./conf", "activemq.data": "./data"}

type resolver struct {
	definitions map[string][]*node
	substituted int
}

// resolvePlaceholders fills ${name} and ${name:default} in every value from the .properties files.
func resolvePlaceholders(files []*node) error {
	all := &node{children: files}
	r := resolver{definitions: map[string][]*node{}}
	for _, p := range all.below(property) {
		r.definitions[p.name] = append(r.definitions[p.name], p)
	}
	resolved := map[*node]string{}
	var err error
	all.walk(func(n *node) {
		if strings.Contains(n.value, "#{") {
			n.unresolved = springExpression
		}
		if err == nil && strings.Contains(n.value, "${") {
			resolved[n] = strings.TrimSpace(r.expand(n, n.value, nil))
			if r.substituted > maxSubstituted {
				err = errorAt(n.file, n.line, "the placeholders expand to more than %d MiB", maxSubstituted>>20)
			}
			if n.unresolved == "" && strings.Contains(resolved[n], "#{") {
				n.unresolved = springExpression
			}
			if n.unresolved == "" && n.secret == "" && strings.Contains(resolved[n], "${") {
				n.unresolved = "it has a placeholder that is nested or not closed"
			}
		}
	})
	for n, value := range resolved {
		n.value = value
	}
	return err
}

func (r *resolver) expand(user *node, text string, within []string) string {
	return placeholder.ReplaceAllStringFunc(text, func(written string) string {
		if r.substituted > maxSubstituted {
			return written
		}
		parts := placeholder.FindStringSubmatch(written)
		name := strings.TrimSpace(parts[1])
		if secretName.MatchString(name) {
			return r.withhold(user, name)
		}
		value, problem := r.lookUp(user, name, parts[2])
		if slices.Contains(within, name) || len(within) == maxPlaceholderDepth {
			problem = "is defined by itself, or through too many others"
		}
		r.substituted += len(written) + len(value) + len(r.definitions[name])
		if problem != "" {
			user.unresolved = cmp.Or(user.unresolved, fmt.Sprintf("${%.64s} %s", name, problem))
			return written
		}
		return r.expand(user, value, append(within, name))
	})
}

// withhold keeps a secret, and its default, out of every value that might be shown.
func (r *resolver) withhold(user *node, name string) string {
	user.secret = name
	r.substituted += len(name) + len(r.definitions[name])
	for _, d := range r.definitions[name] {
		d.changed("a secret for a placeholder, which is not copied")
	}
	return "${" + name + "}"
}

func (r *resolver) lookUp(user *node, name, colonAndDefault string) (value, problem string) {
	definitions := r.definitions[name]
	if len(definitions) == 0 {
		value = cmp.Or(wellKnown[name], strings.TrimPrefix(colonAndDefault, ":"))
		if value == "" && colonAndDefault == "" {
			problem = "is not defined: give its .properties file too"
		}
		return value, problem
	}
	first := definitions[0]
	if i := slices.IndexFunc(definitions, func(d *node) bool { return d.value != first.value }); i >= 0 {
		problem = fmt.Sprintf("has conflicting values at %s and %s", first.place(), definitions[i].place())
	}
	for _, d := range definitions {
		switch {
		case d.verdict != "":
		case problem != "":
			d.unsupported("it %s", problem)
		default:
			d.mapped("fills its placeholder, first at %s", user.place())
		}
	}
	return first.value, problem
}
