// Package simulation tests the rules with no engine, no socket and no real clock. One
// seed drives several brokers, scripted clients and faults on one thread, so that a
// failure can be replayed. It has only tests.
package simulation
