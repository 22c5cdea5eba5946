// Package client is the client's side of the protocol: one connection that
// outlives its transports, and the sessions and consumers on it.
//
// One lock per connection guards all of them. Nothing blocks, and no
// application code runs, while it is held.
//
// Deliveries are pushed against credit. The broker recalls prefetch for a stop, a higher priority or an idle consumer,
// and gives it to another only once the client has released it.
//
// A message that may be charged with a crash runs in isolation: it waits for the client's isolation lock, for up to 5
// s, until the process's other listeners have finished. A move would cost it its place there. So once an idle consumer
// has it, that consumer is sent nothing else, and another idle one gets it only after 15 s. A stop, a purge, its expiry
// or a higher priority recalls it at once.
//
// Each connection has a goroutine that reads, one that writes, and one that keeps the heartbeat and reconnects. A lone
// request is written by its caller. Listeners run on the goroutine that called Listen.
package client
