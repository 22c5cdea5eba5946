package migrate

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A value that is not known goes into the YAML as a ${placeholder}. The broker refuses
// that, where it would take a missing key for the default.

const namelessPlaceholder = "${VALUE}"

// plainPlaceholder is one that the broker recognises, without a default that could be a secret.
var plainPlaceholder = regexp.MustCompile(`\$\{[\w.-]+\}`)

func (n *node) isUnresolved() bool { return n != nil && (n.unresolved != "" || n.secret != "") }

// standIn never repeats the rest of the value, which may hold a password.
func (n *node) standIn() string {
	return cmp.Or(plainPlaceholder.FindString(n.value), namelessPlaceholder)
}

// hasOnlyPlainPlaceholders reports whether text is fit to be completed in the YAML.
func hasOnlyPlainPlaceholders(text string) bool {
	return !strings.ContainsAny(plainPlaceholder.ReplaceAllString(text, ""), "${}")
}

// awaits has the report say which key waits for an unresolved value, and returns what stands for that value.
func (n *node) awaits(key string) string {
	n.usable()
	n.awaitedBy = key
	return n.standIn()
}

// gap is a key of the YAML that gets a placeholder. In a list, its path has the name of an item.
type gap struct {
	path    []string
	standIn string
}

// leaveOpen reports whether a value is unresolved, and if so puts its placeholder at a key.
func (im *importer) leaveOpen(n *node, path ...string) bool {
	if !n.isUnresolved() {
		return false
	}
	im.gaps = append(im.gaps, gap{path, n.awaits(strings.Join(path, "."))})
	return true
}

// awaitTLS is for a connection that was encrypted, and that nothing else in the YAML keeps closed.
func (im *importer) awaitTLS() {
	im.gaps = append(im.gaps, gap{[]string{"tls", "cert"}, "${CERT_FILE}"}, gap{[]string{"tls", "key"}, "${KEY_FILE}"})
	im.act(nil, "The broker does not start until you complete tls in the YAML, with PEM files.")
}

func (im *importer) isOpen(key string) bool {
	return slices.ContainsFunc(im.gaps, func(g gap) bool { return g.path[0] == key })
}

// leaveQueueOpen declares a queue under the placeholder of its name.
func (im *importer) leaveQueueOpen(name *node) bool {
	if name.isUnresolved() {
		im.queues.declare(name.awaits("queues"))
	}
	return name.isUnresolved()
}

// fill adds the keys on its path that the document lacks.
func (g gap) fill(document *yaml.Node) {
	text := func(value string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value} }
	at := document
	for _, step := range g.path {
		if at.Kind == yaml.SequenceNode {
			// An item's first key is its name.
			i := slices.IndexFunc(at.Content, func(item *yaml.Node) bool { return item.Content[1].Value == step })
			if i < 0 {
				return // the item is not imported at all
			}
			at = at.Content[i]
			continue
		}
		i := 0
		for i < len(at.Content) && at.Content[i].Value != step {
			i += 2
		}
		if i == len(at.Content) {
			at.Content = append(at.Content, text(step), &yaml.Node{Kind: yaml.MappingNode})
		}
		at.Style = 0
		at = at.Content[i+1]
	}
	*at = *text(g.standIn)
}
