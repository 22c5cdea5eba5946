// Package jms is Postbag's client: sessions, producers and consumers in the
// shape of JMS 2.0.
//
// A [ConnectionFactory] names a broker, or comes from one that package adapter
// runs in this process. A [Session] sends and receives. It reconnects by
// itself, and a send or commit that was interrupted takes effect once.
//
// Every handle is safe for concurrent use. A call that waits for the broker
// waits until its context ends, and then says [ErrUnavailable] if nothing
// happened and [ErrOutcomeUnknown] if something may have.
package jms
