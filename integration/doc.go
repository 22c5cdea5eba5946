// Package integration holds the tests that drive Postbag from outside: through
// its public packages, against the real engine, and in real processes.
package integration
