package migrate

import (
	"cmp"
	"slices"
)

const beanNotFollowed = "its value is a bean, and those are not followed"

// collapsePair makes one node, with the setting's own name, of Spring's <property>
// and of Java EE's <config-property> and <activation-config-property>.
func collapsePair(n *node) {
	var name, value, javaType *node
	switch {
	case n.is("property"):
		name = n.child(attribute, "name")
		value = cmp.Or(n.child(attribute, "value"), n.child(element, "value"))
	case n.is("config-property", "activation-config-property"):
		name, value, javaType = n.child(element, n.name+"-name"), n.child(element, n.name+"-value"), n.child(element, n.name+"-type")
	}
	if name == nil || name.value == "" {
		return
	}
	if n.is("property") && value == nil {
		n.unresolved = beanNotFollowed
	}
	n.kind, n.line, n.name, n.value = pair, name.line, name.value, orZero(value).value
	var rest []*node
	for _, child := range n.children {
		if slices.Contains([]*node{name, value, javaType}, child) {
			rest = append(rest, child.children...)
		} else {
			rest = append(rest, child)
		}
	}
	n.children = rest
}
