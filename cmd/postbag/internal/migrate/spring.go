package migrate

import (
	"cmp"
	"slices"
	"strings"
)

// link returns the setting that holds a bean or refers to one, however it is written.
func (n *node) link(name string) *node { return cmp.Or(n.attr(name), n.child(element, name)) }

// follow returns the bean that a link holds or refers to, or nil.
func follow(all, link *node) *node {
	if link == nil {
		return nil
	}
	ref := link.child(element, "ref")
	id := cmp.Or(link.child(attribute, "ref"), ref.attr("bean"), ref.attr("local"))
	if link.kind == attribute {
		id = link
	}
	if id != nil {
		return findBean(all, id)
	}
	i := slices.IndexFunc(link.children, func(n *node) bool { return n.kind == element })
	if i < 0 {
		return nil
	}
	return link.children[i]
}

// findBean prefers the file of the reference. It returns nil for an ID that
// several beans have, since Spring's profiles choose between them at run time.
func findBean(all, id *node) *node {
	var near, far []*node
	for _, n := range all.below(element) {
		switch {
		case !n.hasID(strings.TrimPrefix(id.value, "#")):
		case n.file == id.file:
			near = append(near, n)
		default:
			far = append(far, n)
		}
	}
	if len(near) == 0 {
		near = far
	}
	if len(near) != 1 {
		return nil
	}
	id.changed("it refers to the bean at %s", near[0].place())
	return near[0]
}

func (n *node) hasID(id string) bool {
	ids := orZero(n.child(attribute, "id")).value
	if n.is("bean") {
		ids += " " + orZero(n.child(attribute, "name")).value
	}
	return slices.Contains(strings.FieldsFunc(ids, func(r rune) bool { return strings.ContainsRune(",; ", r) }), id)
}

// flattenValue gives a property the values of its <list> or <array>, between commas.
// It marks a p:name-ref as unresolved, since its value is only a bean's ID.
func flattenValue(n *node) {
	if n.kind == attribute && strings.HasSuffix(n.name, "-ref") {
		n.unresolved = beanNotFollowed
	}
	list := n.child(element, "list", "array")
	if list == nil || slices.ContainsFunc(list.below(element), func(item *node) bool { return !item.is("value") || item.isUnresolved() }) {
		return
	}
	var values []string
	for _, item := range list.below(element) {
		values = append(values, item.value)
	}
	n.value = strings.Join(values, ",")
	n.unresolved = ""
	n.children = nil
}

// collapseEntry makes one node, named by its key, of a <prop> or a map's <entry>.
func collapseEntry(n *node) {
	key := n.child(attribute, "key")
	if key == nil {
		return
	}
	value := cmp.Or(n.child(attribute, "value"), n.child(element, "value"), n)
	if value == n && n.is("entry") {
		n.unresolved = beanNotFollowed
	}
	n.kind = pair
	n.name = key.value
	n.value = value.value
	n.unresolved = value.unresolved
	n.secret = value.secret
	n.children = slices.DeleteFunc(n.children, func(child *node) bool { return child == key || child == value })
}
