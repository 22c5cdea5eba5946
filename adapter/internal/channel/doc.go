// Package channel is ordered transfer between servers: the transfer queue at one end,
// and the reorder buffer at the other. It drives package transfer's state machines
// inside the core's steps.
//
// A transfer queue is one channel, with a random ID. A message gets its number in the step that transmits it, so the
// number is journalled before it leaves. At the receiver, the verdict and the message's arrival are one step, so the
// verdict is journalled before it returns. Held messages are in a reorder buffer, a queue without a name, one for each
// channel, whose definition also holds the verdicts. Up to 8,192 messages or 16 MiB are on their way at once; the
// window starts at 16 and doubles with each round trip.
//
// Each batch carries the sender's floor, below which it will send nothing again. That tells the receiver to stop
// waiting for an abandoned message, and lets it forget old gaps. It remembers a channel's last 16 groups and 1,024
// channels for each peer. A repeat from further back is dropped too, with the verdict "forgotten".
//
// No epoch has to be negotiated for a store that is new or rolled back. A wiped sender has new channel IDs. A sender
// starts a new group each time it starts, above the highest that the receiver reports, so a restored one never uses a
// number twice. A wiped or restored receiver goes on from the floor.
//
// A late, unacceptable or expired held message closes its group. The messages that the receiver had not taken travel
// again in a new group, in their order. A non-persistent message is stored like any other. ReplyTo is only a name,
// which the peer looks up among its own destinations.
package channel
