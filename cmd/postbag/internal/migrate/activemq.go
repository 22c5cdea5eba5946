package migrate

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

const sharedStore, databaseLease, databaseStore = "shared_store", "database_lease", "database"

func (im *importer) activeMQ(all *node) {
	brokers := all.below(element, "broker")
	if len(brokers) > 1 {
		im.act(nil, "The files describe %d brokers, which are merged into one. Import each by itself.", len(brokers))
	}
	// What the rest may ask for depends on persistence, on users and on the declared queues.
	for _, broker := range brokers {
		im.sawActiveMQ = true
		broker.mapped("the broker")
		im.brokerName(broker.attr("brokerName"))
		im.persistence(broker)
		im.authentication(broker)
		for _, d := range broker.child(element, "destinations").below(element, "queue", "topic") {
			im.declare(d.destinationName(), d.is("topic"))
		}
	}
	for _, beans := range all.below(element, "beans") {
		for _, d := range beans.children {
			if d.kind == element && d.is("queue", "topic") {
				im.declare(d.destinationName(), d.is("topic"))
			}
		}
	}
	persistent := im.persistent.settle(im, "persistent")
	im.memoryOnly = persistent != nil && !*persistent
	policies := im.patternRules(all.below(element, "policyEntry"))
	redeliveries := im.patternRules(redeliveryPolicies(all))

	for _, broker := range brokers {
		im.store(all, broker)
		im.memoryUsage(broker)
		im.transportConnectors(broker)
		im.networkConnectors(broker)
		im.idleSubscriptions(broker)
		for _, plugin := range broker.below(element, "redeliveryPlugin") {
			plugin.changed("only its limits are imported: the broker does not redeliver what a Java client gives up, so raise the client's own limit and delay")
			plugin.needsAction()
		}
		extensions(broker)
		for _, composite := range broker.below(element, "compositeQueue", "compositeTopic") {
			im.compositeDestination(composite)
		}
	}
	im.policyEntries(policies, systemUsage(all))
	im.redeliveryRules(redeliveries)
	for _, n := range all.below(element, "bean", "connectionFactory", "property-placeholder") {
		if n.is("connectionFactory") || hasClass(n, "ActiveMQConnectionFactory") {
			im.clientURL(n.attr("brokerURL"))
		}
		if n.is("property-placeholder") || hasClass(n, "PropertyPlaceholderConfigurer") {
			n.judgeRest(Changed, "placeholders are filled from the .properties files on the command line")
		}
	}
}

// destinationName reads a <queue> or a <topic>.
func (n *node) destinationName() *node { return cmp.Or(n.attr("physicalName"), n.attr("name")) }

func hasClass(bean *node, suffix string) bool {
	class := bean.child(attribute, "class")
	return class != nil && strings.HasSuffix(class.value, suffix)
}

func (im *importer) brokerName(n *node) {
	im.leaveOpen(n, "name")
	written, ok := n.text()
	name := strings.Join(strings.FieldsFunc(written, unicode.IsSpace), "_")
	if !ok || !n.accepts(name) {
		return
	}
	n.mapped("name")
	if name != written {
		n.changed("name: %s, since it has no spaces", name)
	}
	im.name.propose(n, name)
}

func (im *importer) persistence(broker *node) {
	im.leaveOpen(broker.attr("persistent"), "persistent")
	if persistent, ok := broker.attr("persistent").boolean(); ok {
		broker.attr("persistent").mapped("persistent")
		im.persistent.propose(broker.attr("persistent"), persistent)
	} else if inMemory := broker.below(element, "memoryPersistenceAdapter"); len(inMemory) > 0 {
		inMemory[0].mapped("persistent: false")
		im.persistent.propose(inMemory[0], false)
	} else {
		// Another file's "false" must not take this broker's store away.
		im.persistent.propose(broker, true)
	}
}

func (im *importer) store(all, broker *node) {
	holder := cmp.Or(broker.child(element, "persistenceAdapter"), broker.child(element, "persistenceFactory"))
	if im.memoryOnly {
		broker.attr("dataDirectory").judgeRest(Unsupported, needsStore)
		holder.walk(func(n *node) {
			if n != holder {
				n.judgeRest(Unsupported, needsStore)
			}
		})
		return
	}
	if inSQL := holder.below(element, "jdbcPersistenceAdapter", "journalPersistenceAdapterFactory", "journaledJDBC"); len(inSQL) > 0 {
		im.jdbcStore(all, broker, inSQL[0])
		return
	}
	var directories []*node
	for _, s := range holder.below(element, "kahaDB", "mKahaDB", "kahaPersistenceAdapter", "levelDB", "amqPersistenceAdapter") {
		s.changed("Postbag's own store, in the data directory: move the messages with postbag import messages; standbys need ha.mode")
		directories = append(directories, s.attr("directory"), s.attr("dataDirectory"))
		im.diskSyncs(s)
		im.locker(s)
		for _, n := range s.children {
			if n.kind == attribute {
				n.judgeRest(Unsupported, "it tunes ActiveMQ's store, and Postbag has its own")
			}
		}
	}
	im.dataDirectory(append(directories, broker.attr("dataDirectory")))
}

// dataDirectory takes the first that is given. It goes inside that one, which
// may be a mount point, and whose own files ActiveMQ needs until its messages have moved.
func (im *importer) dataDirectory(candidates []*node) {
	var chosen *node
	for _, n := range slices.DeleteFunc(candidates, func(n *node) bool { return n == nil }) {
		directory, ok := n.text()
		switch {
		case chosen != nil:
			n.changed("there is one data directory, which line %d gives", chosen.line)
			continue
		case !ok && hasOnlyPlainPlaceholders(n.value) && plainPlaceholder.MatchString(dataInside(n.value)):
			n.awaits("data")
			im.data.propose(n, dataInside(n.value))
		case !ok:
			im.data.propose(n, n.awaits("data"))
		case n.accepts(dataInside(directory)):
			im.resolvedDirectory(n, dataInside(directory))
		}
		chosen = n
	}
}

func dataInside(directory string) string {
	return path.Join(strings.TrimPrefix(directory, "file:"), "postbag")
}

var absolutePath = regexp.MustCompile(`^([A-Za-z]:)?[/\\]`)

func (im *importer) resolvedDirectory(n *node, data string) {
	if data[0] == '~' || data[0] == '$' { // Java does not expand them either
		data = "./" + data
	}
	n.changed("data: %s, apart from ActiveMQ's files", data)
	im.data.propose(n, data)
	im.act(n, "data is inside ActiveMQ's directory. Keep it when you delete ActiveMQ's files, or choose another before the first start.")
	if !absolutePath.MatchString(data) {
		im.act(n, "data is relative to the working directory, which stands for ActiveMQ's installation. Write the full path, or a start elsewhere finds an empty store.")
	}
}

func (im *importer) diskSyncs(store *node) {
	n := store.attr("journalDiskSyncStrategy")
	sync := ""
	if n != nil {
		sync, _ = n.oneOf("always", "periodic", "never")
	} else {
		n = store.attr("enableJournalDiskSyncs")
		if n != nil {
			given, _ := n.oneOf("true", "false")
			sync = map[string]string{"true": "always", "false": "never"}[given]
		}
	}
	im.leaveOpen(n, "sync")
	switch sync {
	case "always", "periodic":
		n.mapped("sync: %s", sync)
		im.sync.propose(n, sync)
	case "never":
		n.changed("sync: periodic, which flushes every second")
		im.sync.propose(n, "periodic")
	}
}

func (im *importer) locker(store *node) {
	useLock := cmp.Or(store.attr("useLock"), store.attr("useDatabaseLock"))
	if store.child(element, "locker") != nil {
		im.leaveOpen(useLock, "ha", "mode")
	}
	if locks, ok := useLock.boolean(); ok {
		useLock.changed("the data directory is always locked, and ha.mode says whether a second node waits")
		if !locks {
			store.child(element, "locker").judgeRest(Unsupported, "the store's lock is switched off")
			return
		}
	}
	for _, l := range store.below(element, "shared-file-locker", "lease-database-locker", "database-locker", "transact-database-locker") {
		if l.is("shared-file-locker") {
			l.mapped("ha.mode: %s", sharedStore)
			im.haMode.propose(l, sharedStore)
			continue
		}
		l.changed("ha.mode: %s, on PostgreSQL; the messages are in the shared data directory", databaseLease)
		im.haMode.propose(l, databaseLease)
		if l.is("lease-database-locker") {
			im.leaseLength(l)
		}
	}
}

func (im *importer) leaseLength(locker *node) {
	n := locker.attr("lockAcquireSleepInterval")
	im.leaveOpen(n, "ha", "lease")
	lease, ok := n.duration(time.Millisecond, 0)
	if !ok {
		return
	}
	n.mapped("ha.lease: %v", lease)
	if lease < time.Second {
		n.changed("ha.lease: 1s, the least")
	}
	im.lease.propose(n, max(lease, time.Second))
}

func (im *importer) memoryUsage(broker *node) {
	const noSpooling = "With persistent: false nothing spills to the disk: once messages fill max_memory, senders are stopped. Give it room for the largest backlog."
	for _, usage := range broker.below(element, "memoryUsage") {
		n := usage.attr("limit")
		im.leaveOpen(n, "max_memory")
		if limit, ok := n.size(); ok {
			n.changed("max_memory: %v, which bounds only non-persistent messages", limit)
			im.maxMemory.propose(n, limit)
			if im.memoryOnly {
				im.act(n, noSpooling)
			}
		}
	}
}
