package simulation

import (
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

func TestAPolicyReachesAQueueThatItsFirstCommitCreates(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: "*", MaxMessages: 2, TTL: time.Hour, DeleteExpired: routing.On})
	s := r.connect()
	s.expectOutcome(s.start(sends(r.message("1"), r.message("2"), r.message("3"))), fault.LimitExceeded)
	s.must(sends(r.message("1"), r.message("2")))
	r.world.run(2 * time.Hour)
	r.expectDepths(map[string]int{work: 0})
	r.expectCount(core.ExpiredByPolicy, "", 2)
}

func TestA1_NoPatternReachesARelaysMarker(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: ">", TTL: time.Hour})
	r.connect().must(&wire.OpenConsumer{Consumer: 1, Destination: queueNamed(work), Selector: message.OutboxProperty + " = 'orders'"})
	r.restart()
	r.connect().must(sends(r.message("marker")))
	r.world.run(2 * time.Hour)
	r.expectDepths(map[string]int{work: 1})
}

func TestOnlyAnEmptyQueueThatCreatedItselfIsDeletedWhenIdle(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: ">", DeleteWhenIdle: time.Minute})
	r.connect().must(&wire.CreateQueue{Name: "created"}, sends(r.message("kept", to("holding"))))
	r.connect().consume("used", 1)
	r.connect().consume("adopted", 1).must(&wire.CreateQueue{Name: "adopted"}, &wire.Bye{})
	r.connect().consume("idle", 1).lose()
	r.world.run(59 * time.Second)
	r.expectDepths(map[string]int{"created": 0, "holding": 1, "used": 0, "adopted": 0, "idle": 0})
	r.world.run(2 * time.Second)
	r.expectDepths(map[string]int{"created": 0, "holding": 1, "used": 0, "adopted": 0})
}

func TestAnIdleSubscriptionsTimeOutlastsARestartButAnOutageLeavesItsConsumerAChance(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: news, DeleteWhenIdle: 24 * time.Hour})
	r.connect().subscribe("forgotten", true, 0).lose()
	r.connect().must(sends(r.message("backlog", to(news))))
	r.machine.clockError = 48 * time.Hour
	r.restart()
	r.world.run(9 * time.Minute)
	r.expectDepths(map[string]int{"forgotten": 1})
	r.world.run(2 * time.Minute)
	r.expectDepths(map[string]int{})
	r.expectCount(core.IdleDeleted, "", 1)
}

func TestD8_AMessageReturnsToAQueueThatWasDeletedWhenIdle(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: work, DeleteWhenIdle: time.Minute})
	s := r.connect()
	s.must(sends(r.message("late", living(time.Second))))
	r.world.run(time.Hour)
	r.expectDepths(map[string]int{dmq: 1})
	s.must(&wire.Reregister{Entry: "1-1", MessageID: "ID:again", Timestamp: r.machine.wall()})
	r.expectDepths(map[string]int{work: 1})
}

func TestAPolicyMaySpareDurableSubscriptionsItsLimit(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: news, MaxMessages: 1, WhenFull: routing.Drop, SparesDurable: true})
	r.connect().subscribe("durable", true, 0)
	r.connect().subscribe("other", false, 0).must(sends(r.message("1", to(news)), r.message("2", to(news))))
	r.expectDepths(map[string]int{"durable": 2, "other": 1})
}
