// Package jetstream is the default store. It keeps a broker's queues in JetStream.
//
// Every durable change is appended to one journal stream, where the changes
// that are waiting share a record and so a disk flush. Behind the journal, a
// checkpoint copies the messages that still exist to their queues' streams,
// saves their index rows with the rest of the state, and trims the journal.
//
// # Streams
//
//   - POSTBAG_JOURNAL: Every durable change. Entries that are waiting share a record, and so one flush. One that is
//     much larger than 1 MiB spans records, and counts once the last is stored.
//   - POSTBAG_QUEUE_<id>: The bodies of one queue whose backlog has reached 1 MiB. The DMQ and the subscriptions are
//     such queues too. IDs are never reused.
//   - POSTBAG_SHARED: The bodies of all smaller backlogs, and of any queue that a cluster has refused a stream.
//   - POSTBAG_TOPICS: The bodies that several subscriptions share, each once.
//   - POSTBAG_STATE: The snapshot: definitions, stops, the ranges of messages that exist and that are in flight, their
//     index rows, delivery counts, the numbers and verdicts of transfers and bridges, other brokers' durable
//     subscriptions, and the outcomes of requests that may be retried.
//   - POSTBAG_FAILURES: Failure tokens, in memory.
//
// Each write names the sequence number that it expects, so a second writer fails. The engine does not answer a write
// that fails, so its log is watched for one.
//
// # Checkpoints
//
// A checkpoint runs two seconds after the journal began to grow, or when it has grown by 8 MiB. It copies bodies into
// packs: records of up to 512 KiB, with one priority each where it can. It then saves the snapshot, and only then trims
// the journal. A message that is settled by then is never copied, which halves the writing for a queue that keeps up.
// The copying gives way while queues only drain.
//
// The journal never waits for a checkpoint. Once it is 24 MiB ahead, each transport is delayed before its next send, in
// proportion to its last and to the square of the excess. At 384 MiB all sends wait. Acknowledgements do not.
//
// The snapshot is the truth about which messages exist. For each it has an index row of about five bytes: number, size,
// priority, times, group, and the body's place. A checkpoint appends only what has changed, and the chain of such
// entries is replaced by a whole one when most of it is out of date.
//
// Space is reclaimed behind the snapshot. A pack has a subject of its own, and is purged once all of it is settled. A
// few messages that pin a pack, or one of the engine's files, are copied to a new pack. Their rows change once that is
// flushed, and the old pack goes once those are saved. On a full disk, each checkpoint copies as many as fit in a part
// of the reserve. A purge from a stream's start goes right up to a record that stays, or to the end. After one that
// stops short and empties its last file, the engine miscounts that file, and a later purge deletes too much.
//
// # Recovery
//
// Recovery first flushes the engine's files: what a killed broker had yet to flush looks stored, and nothing else would
// flush it. It then reads the snapshot, replays the journal, and rebuilds each index from the rows. It reads no body,
// unless there are less than 32 MiB of them; after a kill, the engine itself checks its files. If a record that should
// exist is missing, the broker refuses to start and names it. A pack that proves unreadable later stops the broker, and
// leaves the file damaged, so that the next start reads them all. With sync: periodic a power cut can explain a gap, so
// it is logged instead. To start a damaged store with what is left of it, copy the directory first, then start once
// with sync: periodic.
//
// The engine takes a damaged end of the journal for a write that a crash cut short, and drops it. So the file witness
// holds a high-water mark: the number of the journal's last record. It is not flushed: damage to the very last records
// before a power cut cannot be told from a torn write.
//
// When the first write to a file fails, the engine counts the record all the same, and saves that count in its
// index.db. So that no gap follows, recovery removes the index.db of a stream that has an empty file. If damage emptied
// the journal's last file, only witness tells.
//
// The broker checks free space itself, because a limit in the engine would refuse acknowledgements too. It also keeps a
// ballast file, which it deletes when something else fills the disk.
//
// # On a cluster
//
// On a cluster, a new master writes to the journal before it reads anything. The old one's next write then has the
// wrong expected sequence. An idle master writes a beat each second, and gives up when a write is not confirmed in 4 s.
// After so long without one, as after a freeze, even an answer that changes nothing waits for a beat.
//
// A cluster drops requests while it elects, so each is repeated. A write's last record carries its master's random
// epoch, which tells a repeat from a rival. A stale master can still finish a checkpoint, but that states only what the
// journal has stored, and its purges name their last record. The new master then fails its own next write, or finds a
// gap, and recovers again. With sync: periodic a gap is accepted only at the sixth reading. Any replica may answer a
// bulk read, so consecutive records are believed and each gap is checked with the leader. Until a cluster's master has
// saved a snapshot, it purges only packs that it knows, since its predecessor may yet save one that names others.
//
// A replica flushes its streams only each second, even when it flushes its Raft log at each write. After a power cut, a
// stream that ends before its last Raft snapshot must be filled by a leader, and none is elected if that happens to a
// majority. So a purge on a cluster spares a stream's newest record, and among replicas it waits two seconds for that
// record to be flushed. That is not enough for a replica that lags by more, or is replaying its log.
//
// So a queue that was drained keeps its last message on the disk, and up to 4 MiB more, until its next backlog. If the
// other replicas restart while one is away, the engine creates no stream until it is back, and queues without one share
// a stream.
//
// A stopped node is backed up from a copy, which a single server opens with no broker on it. A replica's confirmed
// writes may be only in its Raft logs, so these are opened as streams and replayed first. That is the one place where
// Postbag reads a format of the engine's.
package jetstream
