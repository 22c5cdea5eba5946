// Package stomp is the front end for STOMP 1.0, 1.1 and 1.2, on a socket or a WebSocket. It turns
// frames into the broker's requests. Where the specification is silent, it follows ActiveMQ.
//
// A name without a prefix is a queue's. The first use of /temp-queue/x or /temp-topic/x creates a temporary destination
// of that connection, which others see as /remote-temp-queue/... or /remote-temp-topic/.... A SEND's expires and
// timestamp are milliseconds since 1970, and expires:0 is never. With ack:client, an ACK or a NACK covers the earlier
// messages too. A browser's last frame has browser:end.
//
// A MESSAGE has the headers of a SEND. A repeat adds redelivered and JMSXDeliveryCount, and a dead message
// original-destination and dlqDeliveryFailureCause. A map or stream message arrives as JSON, and a Java object as
// bytes. A text that has a NUL, or the words content-length in a header, comes with its length and amq-msg-type:text.
//
// No version can carry a NUL in a header, so that arrives as U+FFFD. Version 1.0 has no escapes, so a line break
// arrives as \n or \r. A property that has the name of one of STOMP's own headers, such as priority or timestamp, is
// left out, as is browser:end. A property type, correlation-id or reply-to arrives unless the message has that JMS
// header too.
//
// Whatever follows a ? in a name is ignored. A send without a receipt waits in memory while its queue is full.
//
// A COMMIT that acknowledges messages waits for room in a full or stopped destination, and those messages take up the
// prefetch meanwhile. If they are in the full queue themselves, it is refused after 10 s.
//
// The broker agrees to the client's heart-beat intervals, from 100 ms. It drops a client that is silent for twice its
// interval, and at least a second more than that interval. Without heart-beats, TCP's keep-alive finds a machine that has
// vanished in about 40 s.
//
// Most libraries read nothing while a handler runs, so the socket's buffers may fill. Such a client is dropped only if
// it also sends nothing for 40 s: turn heart-beats on if a handler can take that long. One that has received with
// ack:auto is never dropped for full buffers, since that would lose the messages in them. Nothing else finds a frozen
// process that has no heart-beats.
package stomp
