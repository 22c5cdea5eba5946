// Package core is the messaging rules: connections, sending, delivery, dead messages
// and the catalog of queues. Every protocol and every store shares them.
//
// State changes in steps. A step changes memory at once, and returns the operations
// to store and the outputs to release once they are stored. So memory may run ahead
// of the disk, but nobody can tell. There is no undo: if the store fails, the Core
// is thrown away and another is recovered.
//
// The package starts no goroutine, takes no lock, reads no clock and does no I/O.
// It asks its [Env], which is the broker's shell or the simulation.
//
// # Kinds of queue
//
// Every store of messages is a [Queue], and its Kind says what differs: a local queue, the DMQ, a subscription, the
// scheduler, the sends of prepared XA branches, a transfer queue, a reorder buffer or an outbox. A message in flight
// stays in its queue, and has a Holder. A consumer has an Attachment to each of its queues.
//
// A stored message takes about 90 bytes of memory. Bodies have a cache of 16 MiB, read ahead in order. An error's text
// is kept as its difference from a recent one. Unless GOGC is set, postbag serve keeps Go's heap growth between 32 and
// 80 MiB, or to 15% of a large heap, and returns a burst's memory once it is over.
//
// A step's log lines are outputs too. The shell writes them before it stores the step, under the lock, so that a crash
// cannot hide a deletion or an operator's change.
//
// # Selectors and topics
//
// A selector is compiled once. Consumers with the same one share a cursor in the queue's index, so each message is
// examined once, however deep the queue is, and only when a consumer has credit. A scan gives up the lock every 5 ms.
//
// A selector that requires a value of a field looks only at the messages that the queue's index of that field has under
// that value. The index outlasts its consumers, and is dropped when keeping it up has cost more than making it again
// would. A selector that has found nothing sleeps until a message enters that may be for it, so dispatch visits only
// the consumers that have credit and may have a message.
//
// A subscription is a queue without a name. Its selector is applied as messages are published. The copies share one
// body in memory, in the journal and in a pack. A transient queue that spills gets an ID in the store, which recovery
// drops.
//
// A change to a subscription is one step, which records in its definition the number of its last message. The messages
// up to there move to the DMQ, or are checked against the remaining selectors, in later steps, and recovery resumes
// that. Meanwhile each consumer applies its own selector too.
//
// A refusal for lack of room tells the client what was lacking, and the client names that when it returns its handler's
// message. The broker releases such messages in order, and reserves the room for each until it is settled, so one free
// place does not set every handler running.
//
// # Patterns, copies and schedules
//
// Patterns and names are in trees of their parts, so a match follows at most three branches for each part of a name.
//
// A pattern's consumer is attached to a queue when that first has a message. New credit does not touch all its queues.
// Each that has found it without credit joins a line, and the consumer visits those in turn, one dispatch at a time.
// The others find out its state when they next dispatch.
//
// Attachment.isServed alone says whether a consumer may have a queue's messages, for dispatch, recalls and the
// network's demands. A group's next message waits with the reader that owns the group, so other readers never step over
// it.
//
// The copies that a forward or a virtual topic puts in queues share the envelope as it was sent. It is given the
// queue's own name when it leaves for a consumer, a peer or the DMQ.
//
// A schedule is a message in the scheduler's queue, so it is stored, backed up and recovered like any other. Its index
// row has its name and owner in place of a group, and its history has the next due time and the count so far. Sending a
// message and storing the next time are one step. A browse or a removal of all is stored there too until it is done,
// and nothing is sent meanwhile, so a confirmed removal outlasts a kill.
//
// A broker remembers the owners of about 250,000 groups that have no messages (64 MiB), and forgets those that have
// been empty longest. After that, as after a restart, a group's next message may go to another consumer, and has
// JMSXGroupFirstForConsumer.
//
// # Idempotency keys and cancels
//
// A key is 12 bytes of the SHA-256 of the user, the destination and the sender's text. It is stored in the step that
// stores its message, with that message's ID and the time. Keys are kept in order of their sends, 256 to a stored
// value, and are forgotten a value at a time.
//
// No index row has a message's ID. So a queue's first cancel reads its bodies, and makes an index that lasts until the
// queue is empty. A cancel in a transaction blocks the message at once, in memory. The commit removes it; a rollback,
// or the end of the connection's transport, lets it go.
//
// # An operator's actions
//
// The client drives an action batch by batch, so it can stop between two. For each batch the broker reads the bodies,
// takes back the queue's prefetch if a chosen message is in flight, and then changes up to 1,024 messages in one step.
// A plain deletion reads no body. The answer is stored with that step, as a value under the connection and the
// request's ID, so a retry gets the same count after a crash too. A purge stores its progress in the same way.
//
// The DMQ keeps each message's origin, cause and a hash of its error in memory, about 30 bytes each, with 8 MiB of the
// errors' texts. Counts and filters go by that. It is not stored: after a start, the first count reads each body once.
//
// # Expiry and the delivery limit
//
// Expiry, delivery delays and retry delays are stored, and so follow the wall clock. Every timeout uses the monotonic
// clock. Each queue orders its messages by deadline, and one timer wakes it. Clients check the deadline again, by the
// broker's clock, as they hand a message over.
//
// A message that the journal has at its limit gets a token, read by a JetStream consumer whose MaxDeliver is the limit.
// Each of its failures is one Nak, and the advisory starts the move. At most 10,000 tokens exist at once; further
// messages move without one.
//
// Dying messages are read in the order of their numbers, whatever that of their deadlines, and at most 4 MiB of them
// are on their way at once.
//
// A delivery is journalled as in flight before it leaves. After a crash, such a message is marked maybe delivered: it
// is flagged, and not charged. A client must claim it, and wait for the journal, before application code sees it, so
// the next crash is charged to the right message. It is prefetched like the rest; the claim makes that safe.
//
// # Senders that wait
//
// For a sender that expects no answer, the broker parks up to 4,096 sends or 16 MiB, within 64 MiB for all connections,
// and goes on reading its acknowledgements. Past that it stops reading. If only that connection's own consumers could
// make room, it is closed, as are connections that so block each other. A commit that waits for room in the very queue
// that it received from waits ten seconds.
//
// Senders that wait get a queue's room in their order, and a connection's later sends to a destination wait behind one
// that waits. Parked sends are not yet stored. They outlast their connection, up to 64 MiB in all, and end with the
// broker.
//
// The broker's memory is the least of its cgroup's limit, GOMEMLIMIT and the machine's. Sends are refused once the live
// heap passes 55% of that, and commits that also acknowledge at 70%. An embedded broker that holds little refuses
// nothing, whatever its program uses.
//
// A commit that also acknowledges may exceed max_memory by an eighth, or by its own size, and use half of the disk's
// reserve. So a backlog can always be forwarded.
//
// Non-durable subscriptions and temporary queues have a budget of max_memory of their own, and each spills once it has
// a quarter of that. The non-persistent adapter has no store, so there that quarter is a subscriber's limit.
//
// # XA branches
//
// The front end gathers a branch's work as it does a local transaction's, and hands it to the core at each end, where
// any connection can finish it. A branch has one stored value from its first start. A join cannot be told from a start,
// so without that value a branch whose first part was lost in a restart would commit the rest. Such a lost branch is
// remembered for a day, and at most 10,000 are. So is a branch whose prepare or commit was refused, until it is rolled
// back: a failover client may replay its sends and that request.
//
// A prepare is planned and admitted as a commit is. The branch then becomes the holder of what it has received, and its
// sends go to a queue of their own. The commit routes them again, without admission: the room is counted against each
// limited queue, and against the disk, from the prepare on. A rollback leaves each message with its consumer if that is
// open, since Java's client delivers it again itself.
//
// # When a user loses a right
//
//   - A consumer or subscriber: It is closed with jms.ErrSecurity, and must be created again if the right returns. A
//     durable subscription keeps its backlog.
//   - A pattern's consumer: It stays open, and follows the new rights. A Java client keeps what it has been sent
//     already.
//   - Messages that it holds: They return to their queue, uncharged, within two seconds. One that the application has
//     seen is flagged as redelivered.
//   - A transaction: Its commit fails, and its messages are not charged for that. Later deliveries that fail for the
//     lack of a right are charged.
//   - A send that waits for room: It fails. One that expects no answer, such as Java's asynchronous send, goes on
//     waiting, since its sender takes it for done.
//   - A browse or a backup: It fails.
//   - A schedule: Each message that falls due goes to the DMQ.
//   - An admin's connection under another user's client ID: It is closed.
package core
