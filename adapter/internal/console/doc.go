// Package console is the HTTP front end: the operator's pages, the metrics and
// the health checks. A page is a client of the broker, under the name of
// whoever has logged in, so rights and the audit are the broker's own.
//
// # What the first page reports
//
//   - A disk that refuses sends, has less than twice the reserve free, or fills within two hours at the last 30
//     minutes' rate.
//   - A link, a bridge or a replica that is down or behind, and a transfer that is stopped, waits or is stuck.
//   - Dead messages that the user may see or repair.
//   - A queue whose due messages have risen by 10 or more within five minutes, not in one burst, and still rose in the
//     last minute.
//   - A queue that is full or stopped, or has ready messages and no consumer anywhere in the network.
//   - A message that has been held for 10 minutes, or due for 15.
//
// # Limits
//
//   - Graphs: The last 30 minutes, in the master's memory; a standby's console has no graphs, rates or growth. If more
//     than 1,000 queues change all the time, those with the least backlog and traffic keep only their rates.
//   - Jobs: 4 at a time for a user, and 16 in all. A user's last 100 are kept for 12 hours. They end with the process;
//     the audit has what they changed.
//   - A body: Shown in parts of 64 KiB, with JSON indented. A download is whole; that of a map or a stream is JSON,
//     without the types.
//   - A page of messages: 50 messages, or fewer if they come to 48 MiB.
//   - Errors of dead messages: The 100 commonest of an origin and cause. The rest are counted together.
//   - Schedules: The oldest 20,000 that match the search.
//
// # Security
//
//   - A change needs a form of the console itself: the browser must say that it comes from the same origin, and it must
//     have the user's token.
//   - The pages run only the console's own script file, fetch nothing from elsewhere and cannot be framed. A message is
//     shown as text, with its control characters escaped, and downloaded as a file that no browser opens.
//   - A job belongs to the user that started it. No other sees or stops it, and it ends if that user is revoked.
package console
