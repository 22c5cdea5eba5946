package migrate

import (
	"path/filepath"
	"strings"
)

// jaasFiles holds the lines of the two files that ActiveMQ's stock login.config names.
type jaasFiles struct{ users, groups []*node }

// takeJAASFiles keeps those lines from being read as settings: their keys are anybody's names, and their values passwords.
func takeJAASFiles(files []*node) (j jaasFiles) {
	for _, file := range files {
		var lines *[]*node
		switch strings.ToLower(filepath.Base(file.file)) {
		case "users.properties":
			lines = &j.users
		case "groups.properties":
			lines = &j.groups
		default:
			continue
		}
		for _, n := range file.below(property) {
			n.kind, *lines = account, append(*lines, n)
			if n.verdict == "" {
				n.unsupported("it counts only for a broker with a jaasAuthenticationPlugin")
			}
		}
	}
	return j
}

func (im *importer) jaasUsers(broker *node, members groups) {
	plugins := broker.below(element, "jaasAuthenticationPlugin", "jaasDualAuthenticationPlugin")
	if len(plugins) == 0 || len(im.jaas.users) == 0 {
		return
	}
	for _, plugin := range plugins {
		plugin.judgeRest(Changed, "users, from users.properties and groups.properties; login.config is not read")
	}
	imported := map[string]*userPlan{}
	for _, n := range im.jaas.users {
		if user := im.newUser(n, n.name); user != nil {
			n.changed("users; %s", passwordNotCopied)
			imported[n.name], members["*"] = user, append(members["*"], user)
		}
	}
	latest := map[string]*node{}
	for _, n := range im.jaas.groups {
		// As in Java. Adding the lines up would give rights back to whoever the later one leaves out.
		latest[n.name].unsupported("line %d takes its place", n.line)
		latest[n.name] = n
	}
	for _, n := range im.jaas.groups {
		if latest[n.name] != n {
			continue
		}
		names, ok := n.list()
		if ok {
			n.changed(noGroups)
		} else {
			n.needsAction()
		}
		for _, name := range names {
			if user := imported[name]; user != nil && ok {
				members[n.name] = append(members[n.name], user)
			}
		}
	}
	// A second broker would find its users taken.
	im.jaas = jaasFiles{}
}
