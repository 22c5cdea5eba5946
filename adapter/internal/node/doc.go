// Package node is one process of a broker: its part in the election, its
// listeners, and the starting and stopping of the broker while it is the master.
//
// # Masters and standbys
//
// A node asks its elector for a term, and while that lasts it has an instance: a broker recovered from the store, the
// front ends and the links. Whatever ends an instance, the node stands by again.
//
//   - With database, the holder of the lease has the term, and the epoch stops a stale master.
//   - With shared_store, the holder of the directory's lock has it. With database_lease, that node must hold the row
//     too.
//   - With replicated, the leader of the journal's Raft group has it, so that a failover is one election and no lease
//     on top. The journal stops a stale master.
//   - With external, the writer of the one record of POSTBAG_LEASE has it. A standby takes that when it has not changed
//     for a lease by its own clock. The journal stops a stale master.
//
// A file server can take a lock back. So a master also writes a random name to the file master, and writes to the
// journal only within 250 ms of finding it there; its successor waits twice as long. The file mark names the store, and
// generation counts its masters. The lease's row has both.
//
// A master stops serving if its directory is unmounted or renamed, the file lock is removed or replaced, or the file
// server takes the lock back or is silent for 10 s. The nodes wait for the same store to come back, and refuse any
// other. A master with a lease renews it five times in each ha.lease, and stops serving after four fifths without a
// renewal.
//
// Routes use TLS 1.3. Argon2id makes a certificate authority from ha.secret, which signs a new key at each start; with
// tls.cert, tls.key signs that key too.
//
// # Reloading
//
// The node keeps the settings that a reload replaces, and starts each instance of the broker from them. A reload first
// does all that can fail: it reads and compares the configuration, and loads the certificates. One step then checks the
// declared queues against the catalog, and swaps the accounts, every connection's rights and the routing rules. Later
// steps go through the changed connections, the declared queues and each queue's policy, within their budgets.
//
// The core disconnects a revoked user, so that nothing is charged. Each password also has a context, whose end closes
// what the core does not know of: a login that raced the reload, a connection to the NATS server, and a console's
// login.
//
// The broker reads the files of tls.cert, tls.key and tls.ca each second, through symbolic links such as those of a
// Kubernetes secret. Once they have changed and then stayed the same for a second, every new connection uses them: on
// each listener, and on the links, routes and connections to an external cluster that it dials. Until they load, as
// with a new certificate beside the old key, the earlier ones stay in use and one warning is logged.
//
// With ha.mode database the embedded engine wants a directory, though it stores nothing there, and takes one in $TMPDIR
// or else /dev/shm. If neither can be written, the node runs, but cannot have links.
package node
