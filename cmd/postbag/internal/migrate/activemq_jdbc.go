package migrate

import "cmp"

const (
	noDisk   = "messages are in the database, and a node needs no disk"
	sameName = "Give all nodes of this broker the same name, even if their brokerNames differed, and give any other broker in the database another. " +
		"The name selects the messages, so nodes with different names are separate brokers."
)

// jdbcStore maps a store in SQL, with or without a journal, to ha.mode: database.
func (im *importer) jdbcStore(all, broker, store *node) {
	store.changed("ha.mode: %s, with tables of its own", databaseStore)
	im.haMode.propose(store, databaseStore)
	im.dsn.propose(store, cmp.Or(im.importDataSource(all, store), dsnFromEnvironment))
	im.act(broker.attr("brokerName"), sameName)
	im.jdbcLocker(all, store)

	broker.attr("dataDirectory").unsupported(noDisk)
	for _, n := range store.below(attribute, "directory", "dataDirectory", "dataDirectoryFile") {
		n.unsupported(noDisk)
	}
	store.attr("createTablesOnStartup").changed("only postbag init creates the tables")
	for _, prefix := range store.below(attribute, "tablePrefix") {
		prefix.unsupported("the tables are named postbag_store*, in the schema of ha.dsn's search_path, and brokers share them by name")
		im.act(prefix, sameName)
	}
	for _, n := range store.children {
		switch {
		case n.is("lockDataSource"):
			n.judgeRest(Unsupported, "the lease is in the same database as the messages")
		case n.is("statements", "adapter"):
			dropRest(n, "Postbag has its own tables and SQL")
		}
	}
	dropRest(store, "it tunes ActiveMQ's store, and Postbag has its own")
}

// jdbcLocker takes only the length of a lease: the mode elects a master whatever the locker was.
func (im *importer) jdbcLocker(all, store *node) {
	const alwaysLeased = "the master always holds a lease in the database, and the other nodes wait"
	link := store.link("locker")
	locker := follow(all, link)
	isLease := locker != nil && (locker.is("lease-database-locker") || hasClass(locker, "LeaseDatabaseLocker"))
	useLock := cmp.Or(store.attr("useLock"), store.attr("useDatabaseLock"))
	if isLease {
		im.leaveOpen(useLock, "ha", "lease")
	}
	locks, ok := useLock.boolean()
	if ok {
		useLock.changed(alwaysLeased)
	}
	if ok && !locks {
		link.walk(func(n *node) { n.unsupported("the store's lock is switched off") })
		return
	}
	link.changed(alwaysLeased)
	locker.changed(alwaysLeased)
	if isLease {
		im.leaseLength(locker)
		locker.attr("leaseHolderId").unsupported("nodes need no ID to share a lease; ha.node names one")
	}
	dropRest(locker, "it tunes ActiveMQ's lock, and Postbag has its own")
}

// dropRest is judgeRest, but for the elements that hold something imported.
func dropRest(top *node, reason string) {
	top.walk(func(n *node) {
		if n.verdict == "" && !holdsImported(n) {
			n.unsupported("%s", reason)
		}
	})
}
