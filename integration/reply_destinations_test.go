package integration

import (
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/jms"
)

// watchAs logs in and asks for the advisories of temporary destinations, as every Java connection does.
func (r *rig) watchAs(user, name string) *frames {
	f := r.dialFrames(name).greet(0)
	login := f.login(passwordOf(user))
	login.User = user
	equal(r, "the login", f.call(login), "")
	f.call(&openwire.ConsumerInfo{
		Consumer:    openwire.ConsumerID{SessionID: openwire.SessionID{Connection: f.name, Session: -1}, Consumer: 1},
		Destination: openwire.Destination{Kind: openwire.Topic, Name: "ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic"},
	})
	return f
}

// advised returns the temporary destinations that the client has been told exist.
func (f *frames) advised() map[string]bool {
	f.call(&openwire.RemoveInfo{Object: &openwire.SessionID{Connection: f.name, Session: 99}}) // the broker has answered all before it
	exist := map[string]bool{}
	for _, m := range f.deliveries {
		advice, isAdvisory := m.Advice.(*openwire.DestinationInfo)
		if isAdvisory && advice.Remove {
			delete(exist, advice.Destination.Address().Name)
		} else if isAdvisory {
			exist[advice.Destination.Address().Name] = true
		}
	}
	return exist
}

func TestJ15_EveryConnectionOfTheReceiversUserLearnsOfAReplyQueue(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, withOpenWire(adapter.Config{})))
	receiving, pooled, stranger := r.watchAs("billing", "receiving"), r.watchAs("billing", "pooled"), r.watchAs("wide", "stranger")
	shop, request := r.as("shop", jms.AutoAcknowledge), r.text("price")
	request.ReplyTo = must(shop.CreateTemporaryQueue(r.ctx))(t)
	r.post(shop.CreateProducer(), orders, request)
	asked := time.Now()
	receiving.consume(1, 2)
	// None of these clients echoes the keep-alive that would show that it has read the advisory.
	equal(t, "the request waited for the other connection", time.Since(asked) >= 500*time.Millisecond, true)

	replyTo := map[string]bool{receiving.deliveries[1].ReplyTo.Address().Name: true}
	equal(t, "the receiving connection", receiving.advised(), replyTo)
	equal(t, "one that was open", pooled.advised(), replyTo)
	equal(t, "a new one", r.watchAs("billing", "new").advised(), replyTo)
	equal(t, "another user's", stranger.advised(), map[string]bool{})
	equal(t, "another user's new one", r.watchAs("wide", "new stranger").advised(), map[string]bool{})

	ok(t, shop.Close())
	equal(t, "a new one after the queue's end", r.watchAs("billing", "late").advised(), map[string]bool{})
	equal(t, "one that was open, after that", pooled.advised(), map[string]bool{})
}
