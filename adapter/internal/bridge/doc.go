// Package bridge is the network of brokers. It forwards a queue's messages to the
// brokers whose consumers ask for them, and addresses a topic's copies and replies to
// the brokers that want them. It runs inside the core's steps, on package network's map.
//
// Each broker floods an advert with its neighbours, filters, subscriptions and temporary destinations: whole when a
// bridge comes up, and then as changes. All thus find the same shortest routes. Adverts share a lane with messages, so
// a request cannot overtake the news of its reply queue.
//
// A queue's messages are pulled. A broker whose consumers have credit left sends a demand, for one selector, to the
// neighbours whose route to it is direct. They serve it after their own consumers, and pass on what they cannot. A
// message that the receiver has no room for is refused, and so returns to its place.
//
// A demand names one queue. So a pattern is announced in the advert, and other brokers answer with the names of their
// queues that fit it and have messages. A demand also carries its consumers' priority, and for an exclusive one when it
// opened, by a clock that never falls behind what the broker has heard.
//
// A topic's copies and replies are addressed instead, and wait in an outbox, a queue without a name for each other
// broker. Two brokers behind one bridge get a copy each. That costs bandwidth, and spares any memory of what has been
// seen.
//
// A bridge is one transfer each way, with the same sender and sequencer. A message is not copied to a transfer queue:
// it stays in its own, in flight as if a consumer had it, with its number in its history.
//
// # Queues
//
// A message moves only when a consumer elsewhere has asked for it and its selector matches, along the shortest way. A
// slow consumer thus draws no backlog to itself, though one that is idle behind a failed group goes on asking. The
// message keeps its ID, headers, expiry and delivery count. It follows a consumer that moves, even back to where it
// came from. A broker on the way creates the queue, whatever its auto_create; if that queue is full or stopped, the
// rest stay where they are.
//
//   - Local consumers come first, unless one elsewhere has a higher priority. A message that one of them matches goes
//     to an idle consumer elsewhere only after waiting a second.
//   - One exclusive consumer gets a queue's messages from the whole network. If the way to it is lost, the next takes
//     over after 10 s, so each side of a partition may have one. Keep it within max_hops of every sender: messages that
//     cannot reach it wait, since the brokers in its reach serve nobody else. If it names a pattern, a queue's first
//     messages may go to a consumer at their own broker, before the news of that queue has come.
//   - A pattern's consumer has its broker create the queues that have messages elsewhere. include and exclude apply to
//     each of those by name.
//   - A group (JMSXGroupID) or a serial queue is never split: it stays if a local consumer matches it, and otherwise
//     goes to one broker for as long as the consumers stay the same, and for 10 s after the way to it is lost. A group
//     that has gone to Java consumers stays with their broker, whoever opens later.
//
// # Topics and replies
//
// Copies for a durable subscription wait on the disk for as long as its broker is away. Those for a non-durable one,
// and replies, are made for 30 s more. A copy whose subscription has ended, as with its broker's disk, is dropped on
// arrival. A durable subscription's copy that expires on its way, a copy larger than a subscription's max_bytes, or a
// reply that its queue has no room for, goes to the DMQ where it is, with the subscribers' broker as its subscription.
// Other expired copies and replies are only counted.
//
// If a subscription at another broker is full and refuses messages, its topic's copies wait here, and the publishers
// are not slowed. Other topics and replies carry on, unless more than 16 wait in this way for one broker.
//
// A subscription that matches several of a forward's topics gets one copy at the sender's broker, and one for each
// topic at another.
package bridge
