// Package store says what a broker needs of its storage: a log of small
// operations, appended in atomic entries and read back at recovery.
//
// After a failed write a store stops for good. The broker then starts afresh
// from what was stored, as it would after a crash.
//
// The implementations are in the packages below this one, and each passes the
// suite in storetest. They share State and the encoding of ops.
//
// # Format
//
// Every record starts with the format version, 2, and the file format has it too, so that a later one is refused by
// name before the engine starts. Values are varints and length-prefixed bytes (internal/codec). A message is one binary
// envelope (internal/message) with a version of its own, because NATS headers cannot keep a property's type or exact
// text.
//
// Format 2 adds packs, index rows, a subscription's owner and earlier selectors, schedules, idempotency keys, XA
// branches, a message's first ID and original destination, and a cause of death. The migration replaces the file
// format, in one rename, and reads the old records as they are. The first recovery reads each queue's stream to make
// its rows, and the next checkpoint saves those. An envelope has version 2 only if it needs a new field. Clients and
// peers name the latest version that they read in their greeting, and are sent no later one.
//
// integration/testdata has a data directory, a backup and a database of each format, which tests open. A new format
// needs a migration, and files of its own from make fixtures.
//
// # Backups
//
// A backup is the state between two checkpoints, with its messages. While it is read, reclaiming passes over those
// messages. The file is the journal entries that would make an empty store equal to that, behind a header, with a
// SHA-256 at the end (internal/backup). restore only checks it and leaves it in the data directory. The master that
// finds it there appends the entries to its journal, each with a note of how far it has got. So one mechanism serves
// every cluster mode, and survives a crash. A backup has a topic's body once for each subscription, and so does the
// restored store.
package store
