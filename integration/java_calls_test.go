//go:build java

package integration

import (
	"context"
	"testing"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

func (j java) calls(t *testing.T) {
	r := newRig(t, overTCP, likeActiveMQ(t))
	r.handle(mdb.ActivationSpec{Destination: jms.Queue("ask.go")}, func(ctx context.Context, d *mdb.Delivery) error {
		return d.Reply(ctx, d.Message)
	})
	_, requestor := r.requestor(jms.AutoAcknowledge)
	equal(t, "cases", j.run(t, r.javaURL(), deeds{"ask": func() {
		for _, correlationID := range []string{"", "the application's own"} {
			request := r.text("a teapot")
			request.CorrelationID = correlationID
			equal(t, "the reply", textOf(must(requestor.Request(r.ctx, jms.Queue("ask.spring"), request))(t)), "the price of a teapot")
		}
	}}, "Calls"), 3)
}
