// Package link joins independent brokers. It carries packets, and knows nothing
// of what they say.
//
// Links have embedded servers of their own, apart from the one that stores
// queues, and those meet by leaf-node connections. Each peer has an account
// there, which holds the memory streams of its link and nothing else.
//
// A session is one unbroken connection of a link. It delivers packets once and in order, or it
// ends, and another begins. Its frames are signed, so neither the engine nor
// whoever else reaches the account is trusted.
//
// One server listens, and each dial has another. A peer thus never connects to the server that has the queues, a
// triangle is no loop, and no configuration is reloaded.
// When both sides dial, the connection of the lower name stays.
//
// A session has four memory streams on each side: an outbox, an inbox that sources the peer's outbox, verdicts, and a
// mirror of the peer's verdicts. They carry frames of up to 64 KiB, each numbered, and encrypted (or only signed, if
// the peer does not offer that) with a key made from the secret and both sides' nonces. A gap, a bad signature, a
// malformed packet or 3 s of silence ends the session. The next has fresh streams, and the senders resend what is in
// doubt. Frames carry both clocks, from which a receiver estimates the skew that it applies to lifetimes.
package link
