// Package native is the front end for Postbag's own clients. It turns frames into
// transports, each an ordered stream of requests and events. The frames come from
// a socket of the node's [Port], or through NATS.
//
// A client keeps its open transactions itself, and speaks in the broker's own
// requests. So of package frontend it needs only the accepting of sockets.
//
// A client's socket, or its pipe in the broker's process, starts with the INFO line of NATS. On the master, that line
// has postbag_direct. The client then starts TLS if that is required, sends a login line, and exchanges frames with the
// front end, each after its length.
//
// Everything else speaks NATS: a client of a standby or of an external cluster, postbag status, and the first release's
// client. The node passes such a socket on to its embedded server. A replicated standby's INFO names its group, and a
// client that finds that group's master in its URL within 250 ms goes there instead.
//
// NATS clients are in another account than the streams, and may use only the subjects postbag.v1.broker.<user>.<link>
// and postbag.v1.client.<user>.<link>. The broker answers only there, never to a reply subject, which a client could
// forge. The server checks the password, and the broker takes the user from the subject.
//
// A transport is an ordered stream of bytes each way, cut into frames of at most 256 KiB, with a window of 4 MiB and a
// heartbeat. Whoever has a small frame writes it to the socket at once, and what that does not take is left to a
// goroutine. Requests that gather during one write share the next frame, and with it a step and a flush. Large bodies
// are not copied for each transport, and those with much to send share 12 MiB of windows in turns. A transport never
// repairs a loss: after a gap or 4.5 s of silence the client opens another.
//
// A connection outlives its transports. Its requests have rising IDs, which a retry keeps, and the broker journals
// which took effect. Consumers and deliveries end with their transport, so a stale acknowledgement fails.
package native
