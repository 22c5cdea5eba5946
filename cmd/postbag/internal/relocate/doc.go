// Package relocate moves the messages of a running ActiveMQ into Postbag, each once, wherever it is interrupted.
//
// Each batch, of up to 1,000 messages, is stored together with a note of its IDs, in the queue postbag.import, and only
// then acknowledged. The next run drops what the notes list. Scheduled messages move first, in the same way.
//
// ActiveMQ does not show when a job is next due, so the importer browses ever narrower spans of time, down to 0.1 s.
// Nor does it show the repeats that are left: once the first message has gone, they are estimated from the timestamp
// and the period, which is too low if ActiveMQ was down meanwhile. A cron line then runs in the time zone of Postbag's
// broker. There are three more limits:
//
//   - ActiveMQ does not show a scheduled message that has waited longer than its time to live. It stays there, and
//     counts as LEFT: import again once it is due, or have its sender schedule it here. To count these, the importer
//     schedules an empty message of its own, and removes it again.
//   - After an interruption, both brokers may have a job until the next run. If a single delayed message fires in
//     ActiveMQ meanwhile, that run drops it from ActiveMQ's queue. A repeating one that fires at both arrives twice, so
//     run the import again soon.
//   - ActiveMQ searches all its jobs for each removal, so the time grows with the square of their number.
package relocate
