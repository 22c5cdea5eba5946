// Package postgres keeps a broker's queues in PostgreSQL, where several nodes and several brokers can share the tables.
//
// Each group commit is one SQL transaction. It checks the master's epoch, inserts and deletes
// the rows of messages, and appends its other changes to a log. No row is updated for each
// write, so an old snapshot elsewhere in the database takes space but hardly any time.
//
// The SQL that creates the tables and their functions is in package storeschema.
//
// # Tables
//
// A transaction is sent in one round trip. It calls PL/pgSQL functions, whose plans stay in the server's session, also
// behind a pooler.
//
//   - postbag_store, postbag_store_lease: Each broker's epoch; its lease.
//   - postbag_store_message, postbag_store_body: An index row for each message in each queue; each body once. Recovery
//     reads only the first.
//   - postbag_store_log: One numbered row for each write, with its other operations: definitions, what is in flight,
//     histories, clients' outcomes.
//   - postbag_store_queue: The definitions again, for the views.
//   - postbag_store_removal: Ranges of messages that a purge or a drop has removed. Each later write deletes up to
//     5,000 of them, or 16 MiB, so that other queues hardly wait.
//   - postbag_store_ballast: Room for a full disk.
//
// The small state is a log, and not a row for each thing, because such rows would be updated at every write. While
// another client holds an old snapshot, each update must step over all the row's earlier versions, so the broker would
// slow down without limit. The master merges the log's rows into one, in the background, whenever the log has doubled.
//
// The log's key also makes a write safe to repeat. If number n is there, an attempt whose answer was lost has taken
// effect. If n − 1 is not, the database has gone back in time. Before a repeat, the master ends the sessions of its
// earlier attempts, which may hang with the number in hand.
//
// # Masters
//
// Each of a master's transactions takes a shared advisory lock, and then checks the epoch. A successor ends the
// sessions that hold the lock, takes it alone, and sets a new epoch, which is random so that a database that went back
// in time cannot give it out twice. The lease only says when that may be tried.
//
// An outage that outlasts the lease ends the instance. The next one charges no message in flight, if it follows a
// master that was this process or gave its lease back, if the database has restarted since the last renewal, or if this
// node has just seen the outage itself.
//
// Postbag overrides some of the server's settings, for its own work only. It raises synchronous_commit to on, unless it
// is remote_apply. It turns off statement_timeout, lock_timeout, idle_in_transaction_session_timeout and
// transaction_timeout, since it has timeouts of its own. Behind a pooler, statement_timeout still applies to its
// VACUUM. It cannot override fsync = off, and warns of it.
//
// A write whose COMMIT was not answered is confirmed when a later one has committed, since it may not have reached the
// standby. If every node was restarted while the database went back in time, none can know of the loss, and the next
// master only warns of a new timeline.
//
// # Size
//
// The master vacuums the tables as it goes, so they stay at a few tens of megabytes beyond the backlog. Only their
// owner may do that. For another role it is left to autovacuum, and the tables grow by all that passes in one
// autovacuum_naptime. The space of a drained backlog is used again at once, and returns to the file system when no
// message that came after it is left.
//
// SQL cannot show the free space, so Postbag learns that the disk is full when a write fails. It then gives up 8 MiB
// that it had kept, in which consumers can acknowledge, and refuses sends with ErrFull. If a write that it had accepted
// does not fit, the master restarts first. Once consumers have freed 16 MiB within the tables, sends go on at up to 4
// MiB a second. They go on in full when the file system has that much again. While pg_dump runs, the 8 MiB cannot be
// given up, and acknowledgements may wait too. A full WAL disk stops PostgreSQL itself.
package postgres
