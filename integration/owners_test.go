package integration

import (
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// Both billing and wide may receive from news.
func (r *rig) connectAs(user, clientID string) (*jms.Session, error) {
	factory := r.factoryOf(user)
	factory.ClientID = clientID
	s, err := factory.CreateSession(r.ctx, jms.AutoAcknowledge)
	if err == nil {
		r.Cleanup(func() { s.Close() })
	}
	return s, err
}

func TestS2_ASubscriptionBelongsToItsCreator(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	ok(t, r.subscribe(r.as("billing", jms.AutoAcknowledge), "audit").Close())
	r.publish("eu-1")
	r.restart()
	for _, user := range []string{"wide", root} {
		other := r.as(user, jms.AutoAcknowledge)
		fails(t, errorOf(other.CreateSharedDurableConsumer(r.ctx, news, "audit")), jms.ErrSecurity, "--owner")
		fails(t, errorOf(other.CreateSharedDurableConsumer(r.ctx, news, "audit", jms.WithSelector("a = 1"))), jms.ErrSecurity)
	}
	fails(t, r.as("wide", jms.AutoAcknowledge).Unsubscribe(r.ctx, "audit"), jms.ErrSecurity)
	equal(t, "the backlog", r.rest(r.subscribe(r.as("billing", jms.AutoAcknowledge), "audit")), []string{"eu-1"})
}

func TestS2_ASharedNonDurableSubscriptionIsNotOpenToOthers(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	must(r.as("billing", jms.AutoAcknowledge).CreateSharedConsumer(r.ctx, news, "live"))(t)
	fails(t, errorOf(r.as("wide", jms.AutoAcknowledge).CreateSharedConsumer(r.ctx, news, "live")), jms.ErrSecurity)
}

func TestS2_AClientIDBelongsToTheOwnerOfItsSubscriptions(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	owner := must(r.connectAs("billing", "ledger"))(t)
	must(owner.CreateDurableConsumer(r.ctx, news, "audit"))(t)
	ok(t, owner.Close())
	r.restart()
	fails(t, errorOf(r.connectAs("wide", "ledger")), jms.ErrSecurity, `"ledger"`)

	admin := must(r.connectAs(root, "ledger"))(t)
	fails(t, errorOf(admin.CreateDurableConsumer(r.ctx, news, "another")), jms.ErrSecurity, `"ledger"`)
	ok(t, admin.Unsubscribe(r.ctx, "audit"))
	ok(t, admin.Close())
	must(r.connectAs("wide", "ledger"))(t)
}

func TestS2_ASubscriptionWithoutAnOwnerGoesToTheFirstUserThatOpensIt(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	ok(t, r.subscribe(r.as("anybody", jms.AutoAcknowledge), "audit").Close())
	r.publish("eu-1")
	r.config = withUsers(t, r.config)
	r.restart()
	ok(t, r.subscribe(r.as("billing", jms.AutoAcknowledge), "audit").Close())
	r.restart()
	fails(t, errorOf(r.as("wide", jms.AutoAcknowledge).CreateSharedDurableConsumer(r.ctx, news, "audit")), jms.ErrSecurity)

	r.config.Users = nil
	r.restart()
	equal(t, "the backlog", r.rest(r.subscribe(r.as("anybody", jms.AutoAcknowledge), "audit")), []string{"eu-1"})
}

func TestS2_TheEmbeddingProgramOwnsItsSubscriptions(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	ok(t, r.subscribe(r.sessionOf(r.embedded.ConnectionFactory(), jms.AutoAcknowledge), "audit").Close())
	r.restart()
	fails(t, errorOf(r.as("wide", jms.AutoAcknowledge).CreateSharedDurableConsumer(r.ctx, news, "audit")), jms.ErrSecurity)
	r.subscribe(r.sessionOf(r.embedded.ConnectionFactory(), jms.AutoAcknowledge), "audit")
}

func TestS2_AnAdminHandsASubscriptionOver(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	old := must(r.connectAs("billing", "ledger"))(t)
	for _, name := range []string{"audit", "archive"} {
		must(old.CreateDurableConsumer(r.ctx, news, name))(t)
	}
	r.publish("eu-1")
	handOver := &wire.UpdateSubscription{DurableName: wire.DurableName{Name: "audit", ClientID: "ledger"}, Owner: new("wide")}
	fails(t, r.commandAs("wide", handOver), jms.ErrSecurity)
	fails(t, r.command(&wire.UpdateSubscription{DurableName: wire.DurableName{Name: "audit", ClientID: "ledger"}, Owner: new("nobody")}), jms.ErrInvalidArgument, "nobody")
	fails(t, r.command(&wire.UpdateSubscription{DurableName: wire.DurableName{Name: "audit"}, Owner: new("wide")}), jms.ErrInvalidDestination)
	ok(t, r.command(handOver))
	equal(t, "the old owner's consumers", r.subscription("audit").Consumers, 0)

	r.restart()
	fails(t, errorOf(r.connectAs("billing", "ledger")), jms.ErrSecurity)
	heir := must(r.connectAs("wide", "ledger"))(t)
	for _, name := range []string{"audit", "archive"} {
		equal(t, name, r.rest(must(heir.CreateDurableConsumer(r.ctx, news, name))(t)), []string{"eu-1"})
	}
}
