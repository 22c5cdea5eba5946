// Package broker is the shell around the rules: the one lock, the goroutines, the real
// clock, the reads of bodies, and backups. Front ends and links call it, and it runs
// each call as a step of package core.
//
// One goroutine writes the journal and releases outputs. One runs checkpoints, one the maintenance of each second, and
// one the steps of timers and of unfinished work. Up to four read bodies.
//
// The order of locks is: a link's hub, the broker, the store or a link's session, and a front end. Within a front end
// it is the transport, and then the server, the pacer or the socket.
package broker
