package integration

import (
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

// The conformance suite follows the sections of Jakarta Messaging 3.1, one file
// per chapter. It is this project's reading of them, and is not the TCK.

const news = jms.Topic("news")

// clause is one thing that a section requires.
type clause struct {
	name  string
	check func(*rig)
}

// conform runs each clause on a fresh broker, in-process and over TCP.
func conform(t *testing.T, clauses ...clause) {
	t.Parallel()
	for _, c := range clauses {
		t.Run(c.name, func(t *testing.T) { bothWays(t, adapter.Config{Sync: adapter.SyncPeriodic}, c.check) })
	}
}

// named returns a session whose connection has a client ID.
func (r *rig) named(clientID string, mode jms.SessionMode) *jms.Session {
	r.Helper()
	factory := r.factory()
	factory.ClientID = clientID
	return r.sessionOf(factory, mode)
}

func (r *rig) browse(q jms.Queue, options ...jms.ConsumerOption) (texts []string) {
	r.Helper()
	session := r.session(jms.AutoAcknowledge)
	defer session.Close()
	for m, err := range must(session.CreateBrowser(r.ctx, q, options...))(r).Messages(r.ctx) {
		ok(r, err)
		texts = append(texts, textOf(m))
	}
	return texts
}
