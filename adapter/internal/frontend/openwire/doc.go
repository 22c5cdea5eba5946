// Package openwire is the front end for ActiveMQ's Java clients. It turns OpenWire's
// commands into the broker's requests, and the broker's events into OpenWire.
// The frames themselves are internal/openwire's.
//
// The front end offers version 12 in the loose encoding without caching, and both ends fall back to the lower version.
// A send becomes a commit of one message, or of one for each part of a composite; a transaction waits in the front end
// until its commit. A failover client's command numbers outlast its sockets, so they serve as request IDs, and the
// journal drops a replay as it does a Go client's retry.
//
// The client knows a message by its producer and number, and a failover client drops a delivery whose identity it has
// seen. A delivery has its sender's identity, so that it equals the original. Where two messages may share that, the
// front end makes one from the message's place in its queue, and puts the ID in the text that applications see. Ten
// bits of the place also end each delivery's broker sequence, so that an acknowledgement that is repeated after a
// failover does not settle the next message with that ID. What the client drops is sent again under a new identity.
//
// Bodies are stored uncompressed, and compressed again for each Java consumer if the sender had done so. The core's
// advisories are properties, from which the front end makes ActiveMQ's structures.
//
// A failover replays an open transaction's sends and not its acknowledgements. A gap in the command numbers shows that,
// and the commit is refused.
//
// The client's own consumer of advisories is served by the front end, and not by the core. The client refuses to send
// to a temporary destination that no advisory has named, and a name is all that it takes to send to one. So each user's
// connections are told only of those that the user has created or been asked to reply to. A request waits in its
// socket's buffer until the user's other connections have echoed a keep-alive that follows the advisory.
//
// # Closing under a transaction
//
// The client rolls a transaction back under its threads when another closes the session or the connection. Half of the
// work could then commit. The front end rolls such a commit back, or adds the receive to it, wherever the client gives
// a sign:
//
//   - A connection, or its first cleanup(): The client first removes its advisory consumer.
//   - A session; a connection that has been through cleanup(), or has watchTopicAdvisories=false: The close follows the
//     rollback. So a commit that only sends, and comes within 250 ms of its session's rollback, waits out that time. In
//     a session that holds messages, any such commit waits 2 ms. A close that takes longer to show is missed.
//   - A later cleanup(); any cleanup() with watchTopicAdvisories=false: No sign. The commit looks like an application's
//     own send after a rollback, and takes effect, as it does with ActiveMQ. The consumers that such a cleanup drops
//     keep their prefetch until the connection closes.
//
// # Small differences from ActiveMQ, and limits
//
//   - A JMSXGroupSeq of 1 does not move a group to another consumer.
//   - A received message equals the one that was sent, unless its consumer holds another with that ID. On a failover
//     connection, a copy (from a composite, a virtual topic or a forward) and a dead message never do. Its JMSMessageID
//     is still the sender's.
//   - Advisories lack the originBroker properties. A consumer's or connection's ID is made up if it is a Go client's,
//     or another user's and the reader is no admin.
//   - Where a Go program has put a ? in a name, Java sees %3F.
//   - Consumers that start together share a backlog, because each gets its first prefetch in parts of 32, unless their
//     priorities differ or are above 0.
//   - When a session or connection with several consumers closes, prefetched messages may come back flagged as
//     redelivered, though uncharged.
//   - A temporary destination is announced to the connections of its own user. When a message names it as JMSReplyTo,
//     it is announced to every connection of the receiver's user too, so a pool or JmsTemplate can reply. The message
//     waits up to 500 ms for those connections to read that. A service must reply as the user that it receives as, and
//     a user knows of up to 20,000 reply destinations at a time.
//   - A client that moves no bytes for 40 s, or for a third more than a shorter maxInactivityDuration, is dropped, and
//     its messages return. So is one that takes nothing of what is written to it for that long, even if it sends
//     keep-alives or has switched them off.
//   - A frame has at most 64 MiB, and 64 KiB before the login. A malformed one closes its connection.
//   - The broker remembers each connection's last 4,096 sends. After a failover, a producer with a producerWindowSize
//     whose asynchronous send was lost may wait for ever.
//   - The client refuses a message that it remembers, even one that it has only prefetched. ActiveMQ dead-letters
//     those. Postbag sends them again, perhaps behind later ones.
//   - Of a dead client's prefetch, or a closed ConnectionConsumer's, only the first message is charged.
//   - A transacted consumer needs a higher maximumRedeliveries once it has rolled a dead message back seven times.
//   - Version 9 has no JMSXGroupFirstForConsumer, and no room for an ID that a Java client did not make, so a message
//     from Go shows a made-up JMSMessageID.
//   - A composite's copies take at most 256 MiB. Each part has a schedule and an idempotency key of its own. A
//     consumer's composite has at most 16 queue patterns with a *, and a JMSReplyTo 255 bytes.
//   - A TextMessage without text is an empty text to Go, and null again to Java. A null property is dropped, and a char
//     property becomes a string. Lists and maps nest up to 32 deep.
//   - The client of ActiveMQ 6 itself refuses shared subscriptions and CompletionListener.
//   - The scheduler's BROWSE, REMOVE and REMOVEALL cover the user's own schedules, and an admin's cover every user's.
//   - Of the scheduler's requests, only REMOVE works on a full disk. A message that has scheduledJobId is not
//     scheduled, as in ActiveMQ.
package openwire
