package migrate

import (
	"slices"
	"strings"
)

const (
	passwordNotCopied = "the password is not copied: the YAML names an environment variable for it"
	noGroups          = "there are no groups: each user has the rights of its own"
)

// groups lists the members of each group. The group * is everybody.
type groups map[string][]*userPlan

func (im *importer) authentication(broker *node) {
	members := groups{}
	for _, entry := range broker.below(element, "authenticationUser") {
		n := entry.attr("username")
		name, ok := n.text()
		var user *userPlan
		if n.isUnresolved() {
			user = im.users.declare(n.awaits("users"))
		} else if ok {
			user = im.newUser(n, name)
		}
		if user == nil {
			entry.judgeRest(Unsupported, "the user is left out, for its name")
			continue
		}
		if ok {
			n.mapped("users")
		}
		entry.attr("password").changed(passwordNotCopied)
		names, ok := entry.attr("groups").list()
		if ok {
			entry.attr("groups").changed(noGroups)
		}
		if entry.attr("groups").isUnresolved() && len(broker.below(element, "authorizationPlugin")) > 0 {
			standIn := entry.attr("groups").awaits("that user's rights")
			user.send, user.receive = appendNew(user.send, standIn), appendNew(user.receive, standIn)
		}
		for _, group := range append(names, "*") {
			members[group] = append(members[group], user)
		}
	}
	im.jaasUsers(broker, members)
	im.authorization(broker, members)
}

// newUser returns nil for a name that cannot be had, and tells the node why.
func (im *importer) newUser(n *node, name string) *userPlan {
	switch {
	case strings.Contains(name, ":"):
		n.breaks("the user is left out: a user's name has no colon")
	case im.users.byName[name] != nil:
		// Merging the two would add up their rights.
		n.breaks("conflict: an earlier entry has this user, and only that one is imported")
	case n.accepts(name):
		return im.users.declare(name)
	}
	return nil
}

func (im *importer) authorization(broker *node, members groups) {
	plugins := broker.below(element, "authorizationPlugin")
	if len(members) == 0 {
		for _, plugin := range plugins {
			plugin.judgeRest(Unsupported, "rights belong to users, and none is imported")
		}
		for _, plugin := range slices.Concat(plugins, broker.below(element, "jaasAuthenticationPlugin", "jaasDualAuthenticationPlugin", "jaasCertificateAuthenticationPlugin")) {
			im.act(plugin, "ActiveMQ checked logins, and no user could be imported. Add users, or nobody has to log in.")
		}
		return
	}
	if len(plugins) == 0 {
		for _, user := range members["*"] {
			user.send = []string{">"}
			user.receive = []string{">"}
		}
		im.note("There is no authorizationPlugin, so every user may send and receive everywhere.")
	}
	im.note("No user has admin: true. Give it to whoever runs backups and steers links.")
	for _, entry := range broker.below(element, "authorizationEntry") {
		authorize(entry, members)
	}
	if slices.ContainsFunc(members["*"], func(u *userPlan) bool { return len(u.send)+len(u.receive) == 0 }) {
		im.act(nil, "A user without send and receive may use only temporary destinations. No imported authorizationEntry gives it a right.")
	}
}

func authorize(entry *node, members groups) {
	var patterns []string
	for _, kind := range []string{"queue", "topic"} {
		names, ok := entry.attr(kind).patterns()
		if ok {
			entry.attr(kind).mapped("a pattern in the users' rights")
		} else if entry.attr(kind).isUnresolved() {
			names = []string{entry.attr(kind).standIn()}
		}
		for _, name := range withParents(names) {
			patterns = append(patterns, kind+"://"+name)
		}
	}
	if len(patterns) == 0 {
		entry.judgeRest(Unsupported, "the entry's destination is not imported, so it gives nobody a right")
		entry.needsAction()
		return
	}
	readers := members.of(entry.attr("read"), "receive")
	writers := members.of(entry.attr("write"), "send")
	for _, n := range []*node{entry.attr("queue"), entry.attr("topic")} {
		if n.isUnresolved() && len(readers)+len(writers) > 0 {
			n.awaits("the users' rights")
		}
	}
	// Any user may be in a group that is not known.
	for _, user := range members["*"] {
		for n, right := range map[*node]*[]string{entry.attr("read"): &user.receive, entry.attr("write"): &user.send, entry.attr("admin"): &user.admin} {
			if n.isUnresolved() {
				*right = appendNew(*right, n.awaits("the users' rights"))
			}
		}
	}
	for _, user := range readers {
		user.receive = appendNew(user.receive, patterns...)
	}
	for _, user := range writers {
		user.send = appendNew(user.send, patterns...)
	}
	for _, user := range members.of(entry.attr("admin"), "admin") {
		entry.attr("admin").changed("admin includes sending and receiving, so only those who have both here get it")
		if slices.Contains(readers, user) && slices.Contains(writers, user) {
			user.admin = appendNew(user.admin, patterns...)
		}
	}
}

// of returns the users in the groups that an attribute lists.
func (g groups) of(n *node, right string) (users []*userPlan) {
	names, ok := n.list()
	for _, name := range names {
		users = append(users, g[name]...)
	}
	if len(users) > 0 {
		n.mapped("%s, for the users in these groups", right)
	} else if ok {
		n.unsupported("no imported user is in these groups")
	}
	return users
}
