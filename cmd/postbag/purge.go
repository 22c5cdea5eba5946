package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/postbag/postbag/jms/admin"
)

// awaitPurge outlasts --timeout and a first signal, since only the answer has the count.
func awaitPurge(ctx context.Context, conn *connection, out *console, purge func(context.Context) (int, error)) (int, error) {
	signalled, stop := untilSignal(ctx)
	defer stop()
	defer context.AfterFunc(signalled, func() { out.note("waiting for the purge to finish; interrupt again to stop it, without a count") })()
	return fetchWhileAnswering(ctx, conn, purge)
}

// noteHeld says what a purge has left, and which command shows that.
func noteHeld(out *console, q admin.Queue, browse string) {
	if q.InFlight > 0 {
		out.note(fmt.Sprintf("%s in flight stayed: postbag %s with --state in_flight says who has them, and postbag message delete --force takes them",
			english.Plural(q.InFlight, "message", ""), browse))
	}
}
