// Package jms is Postbag's client: sessions, producers and consumers in the
// shape of JMS 2.0.
//
// A [ConnectionFactory] names a broker, or comes from one that package adapter
// runs in this process. A [Session] sends and receives. It reconnects by
// itself, and a send or commit that was interrupted takes effect once.
//
// Every handle is safe for concurrent use. A call that waits for the broker
// waits until its context ends, and then says [ErrUnavailable] if nothing
// happened and [ErrOutcomeUnknown] if something may have.
//
// # When an outcome is unknown
//
// With a context that has no deadline, ErrOutcomeUnknown arises only if the session is closed meanwhile, if a
// non-persistent send meets a restart, if a failover URL sets a limit or leads to another broker, or if the broker has
// forgotten the connection. It remembers the latest 10,000 absent connections for seven days.
//
// # Time
//
// Time to live and delivery delay run from the send: a delayed message's by the broker's clock, and any other's by the
// sender's. A message is never handed over after its expiry. One that expires in an application's hands can still be
// acknowledged.
//
// If the context of an AutoAcknowledge receive ends, or the message is about to expire, while its acknowledgement is
// unanswered, the receive returns the message. It may then come again, or reach the dead message queue.
//
// # Prefetch and selectors
//
// A consumer prefetches about 50 ms of work, up to 4,096 messages or 4 MiB. Prefetched messages go back uncounted when
// another consumer is idle, when the queue is stopped, and at shutdown.
//
// A selector that requires a value of one field, such as JMSCorrelationID = 'x' or region IN ('eu', 'uk') AND total >
// 10, uses an index of that field. The first such consumer of a queue reads the backlog once; later ones cost nothing
// for it, or for each other. Any other selector examines each message once.
//
// Where the specification leaves a selector's meaning open, integers wrap on overflow, integer division by zero is
// unknown, and a mistake of type that the text alone shows, such as 'a' + 1, is refused. A property that is not a
// string matches neither IN nor NOT IN, and matches NOT LIKE. A list or a map is not NULL, and equals nothing.
//
// # Failover URLs
//
// A plain list of brokers is tried in order. In a failover: URL, tcp:// stands for nats:// and ssl:// for tls://. Once
// maxReconnectAttempts have run out, every call fails with [ErrUnavailable] and [ErrClosed]. List every node of a
// replicated group: a standby passes its clients on to the master, which is slower.
//
// # Waiting for room
//
// If a handler or listener fails, or a session rolls back, after a send to a full or stopped destination, its message
// waits for room. It is not charged, and is delivered again once that destination can take the send, or after a restart
// of the broker. Its group waits with it, and it can still expire. If the destination is at another broker, the message
// waits out the usual delay instead. Two cases are charged after all: an attempt that had already stored a send outside
// a transaction, since each retry repeats that; and a message that needs room in its own queue, when all the others
// there wait too.
//
// # Temporary destinations
//
// A handler's or listener's reply to a temporary destination that has ended is dropped and counted, and its commit
// succeeds. So is one in any transaction that also receives. Other sends there fail with ErrInvalidDestination. For
// five seconds after a restart, or ten in a network, the request is delivered again instead, uncharged, since its
// caller may be reconnecting.
//
// Non-durable subscriptions and temporary destinations outlive a lost connection by two seconds, so a quick reconnect
// loses nothing. After a longer one, or a restart of the broker, the client creates them again, empty. Names that start
// with $TMP. are kept for temporary destinations.
//
// # Changed subscriptions
//
// Selectors that differ only in spacing, keyword case or needless brackets are the same. A handler's old selector ends
// with its last handler, or ten seconds after that lost its connection, provided that a handler with another is
// running. The newest lasts five seconds longer, and then a rolled-back deploy has its old selector again. A consumer
// that only reconnects never starts a subscription afresh: it fails with ErrInUse and keeps asking.
//
// # Idempotency keys
//
// A send that is refused or rolled back leaves no key. Otherwise the key stays, even if the message is cancelled, dies,
// or is non-persistent and ends with the broker. No key is forgotten early.
package jms
