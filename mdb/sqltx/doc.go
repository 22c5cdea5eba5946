// Package sqltx makes messages and SQL work take effect together, exactly once,
// without a distributed transaction.
//
// [Store.Handle] gives a handler a transaction that also records its message in
// an inbox table, so that a redelivery is recognised. Sends, a handler's or
// those of [Store.Send], commit as rows of an outbox table, and reach the broker
// through a relay. A container with the store's handlers runs one, and a program
// without handlers calls [Store.Relay].
//
// The SQL is PostgreSQL's, and no other database is tested. The application
// imports the driver.
//
// A dead message that is re-registered takes effect only if it has not before. A handler that ends its own transaction
// and returns nil has its sends dropped, and its message rejected.
//
// # Relays
//
// A relay sends rows in batches of up to 256 or 8 MiB. Each batch's transaction on the broker receives the marker and
// sends a new one that lists the batch, so a relay that has lost the marker cannot commit. An idle relay renews the
// marker every five seconds. A full destination's rows are tried again after 0.1 s, doubling to 6.4 s. Each poll reads
// past the parked and waiting rows, so very many of them slow the relay.
//
// A container in another process takes turns with [Store.Relay], as far as its own user and broker allow. When they do
// not, it does nothing until a row has been first in line for five seconds. Then:
//
//   - If the marker's queue is empty, it replaces the marker. If it may not use that queue, it logs that.
//   - If its broker lacks the queue that Relay named, the rows wait, since Relay may send them to another broker. If
//     Relay is gone for good, create the queue that the log names.
//   - If it may not send a row, that destination's rows wait for a relay that may. It parks a cancel that it may not
//     make.
//
// Idempotency keys and the right to cancel belong to the relay's user. If Relay has a user of its own, give the
// handlers' user no right to its queue.
//
// # Lost processes
//
// PostgreSQL cannot tell a frozen process from a slow handler, but the broker can. So each transaction holds two
// advisory locks, which name its message and its connection to the broker; a batch names its first 32 messages. A
// handler or relay that has run for two seconds asks the broker which of those connections it has lost, and ends their
// database sessions with pg_terminate_backend.
//
// Without a spare connection in the pool, or at another broker of a network, only a transaction that has the same
// message is ended.
package sqltx
