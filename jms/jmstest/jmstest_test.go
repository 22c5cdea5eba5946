package jmstest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

func TestWaitIdleFollowsRetriesAndChainsAcrossARestart(t *testing.T) {
	broker := Start(t)
	var finished atomic.Int32
	container := new(mdb.Container)
	container.HandleFunc(mdb.ActivationSpec{Destination: jms.Topic("first"), RedeliveryDelay: 5 * time.Millisecond},
		func(ctx context.Context, d *mdb.Delivery) error {
			if d.Message.DeliveryCount() < 3 {
				return errors.New("not yet")
			}
			_, err := d.Producer.Send(ctx, jms.Queue("second"), d.Message)
			return err
		})
	container.HandleFunc(mdb.ActivationSpec{Destination: jms.Queue("second"), Selector: "JMSType IS NULL"},
		func(context.Context, *mdb.Delivery) error {
			finished.Add(1)
			return nil
		})
	broker.Run(container)
	broker.Send(jms.Queue("second"), &jms.Message{Type: "passed over"})
	broker.Send(jms.Queue("unattended"), new(jms.Message))
	for want := int32(1); want <= 3; want++ {
		broker.Send(jms.Topic("first"), new(jms.Message))
		broker.WaitIdle()
		if finished.Load() != want {
			t.Fatalf("idle with %d finished, want %d", finished.Load(), want)
		}
		broker.Restart()
	}
	broker.Receive("unattended")
}

func TestWaitDeadFindsTheEntryThatMatches(t *testing.T) {
	broker := StartWith(t, adapter.Config{Queues: []adapter.QueueConfig{{Name: "now", TTL: 1}, {Name: "soon", TTL: 50 * time.Millisecond}}})
	broker.Send(jms.Queue("now"), new(jms.Message))
	want := broker.Send(jms.Queue("soon"), new(jms.Message)).MessageID
	if got := broker.WaitDead(dmq.Filter{Origin: jms.Queue("soon")}).Message.ID(); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

// recorder keeps a failure instead of failing.
type recorder struct {
	testing.TB
	failure chan string
}

func (r recorder) Fatalf(format string, args ...any) {
	r.failure <- fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestAWaitThatGivesUpSaysWhereTheMessagesAre(t *testing.T) {
	r := recorder{t, make(chan string)}
	broker := Start(r)
	broker.Send(jms.Queue("misspelt"), new(jms.Message))
	defer func(before time.Duration) { timeout = before }(timeout)
	timeout = time.Second
	go broker.Receive("orders")
	if failure := <-r.failure; !strings.Contains(failure, `queue "misspelt": 1 messages`) {
		t.Fatal(failure)
	}
}
