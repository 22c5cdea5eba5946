// Package discovery finds the addresses of other brokers, and keeps a link to each.
// It gives addresses, never trust: a link still needs the secret.
//
// A broker skips itself, a repeat and what allow refuses, and warns of a malformed address. It dials with its tls
// settings, and without any skips an ssl:// address. A link that fails or ends is tried again after 100 ms, doubling up
// to 2 s; initialReconnectDelay, maxReconnectDelay, useExponentialBackOff and backOffMultiplier change that, as in a
// client's URL. discovered.connectionTimeout=2000, or ?connectionTimeout= on one address, bounds each step of
// connecting. If those cannot be applied, the broker warns and connects without them. Nothing is multicast unless it is
// configured.
package discovery
