// Package groupcommit gathers a store's entries, so that those which are waiting share one write and one flush.
//
// The journal uses group commit. An entry that no client is waiting for, such as a listener's acknowledgement, is
// delayed by up to 5 ms, so that it can share a flush. When several clients have lately shared each write, the next
// write waits for as many again, for about as long as a flush takes; otherwise they would split into groups that wait
// out each other's flushes. What one write releases to a client shares a frame, and a quick consumer is given a batch
// of messages for the same reason. A write of 256 KiB or more waits for nobody. On a single server, the next record of
// a large entry is sent while the last is being flushed; it names that one, and so cannot be stored without it.
package groupcommit
