package client_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
	"github.com/postbag/postbag/jms/jmstest"
)

var jmsHook = hook.Open(jms.Session{})

func errorOf[T any](_ T, err error) error { return err }

func TestA8_AnOldBrokerIsNotAskedForWhatItWouldIgnore(t *testing.T) {
	broker, ctx := jmstest.Start(t), t.Context()
	for _, mode := range []jms.SessionMode{jms.AutoAcknowledge, jms.Transacted} {
		s := broker.Session(mode)
		jmsHook.Session(s).ForgetRevision()
		for _, c := range []struct {
			feature string
			err     error
		}{
			{"patterns", errorOf(s.CreateConsumer(ctx, jms.Queue("a.>")))},
			{"patterns", errorOf(s.CreateBrowser(ctx, "a.*"))},
			{"advisory topics", errorOf(s.CreateConsumer(ctx, jms.Topic("ActiveMQ.Advisory.Queue")))},
			{"exclusive consumers", errorOf(s.CreateConsumer(ctx, jms.Queue("a"), jms.WithExclusive()))},
			{"consumer priorities", errorOf(s.CreateConsumer(ctx, jms.Queue("a"), jms.WithConsumerPriority(1)))},
			{"schedules", s.CreateProducer().Schedule(ctx, "n", "* * * * *", jms.Queue("a"), new(jms.Message))},
			{"schedules", s.CreateProducer().Unschedule(ctx, "n")},
			{"schedules", admin.New(s).CancelSchedule(ctx, "n")},
			{"idempotency keys", errorOf(s.CreateProducer().Send(ctx, jms.Queue("a"), &jms.Message{IdempotencyKey: "k"}))},
			{"cancelling", s.CreateProducer().Cancel(ctx, jms.Queue("a"), "ID:1")},
			{"updating a queue", admin.New(s).UpdateQueue(ctx, "a", admin.QueueUpdate{})},
			{"a requestor", errorOf(s.CreateRequestor(ctx))},
		} {
			if !errors.Is(c.err, jms.ErrInvalidArgument) || !strings.Contains(c.err.Error(), "too old for "+c.feature) {
				t.Errorf("in mode %d, %s give %v", mode, c.feature, c.err)
			}
		}
		if _, err := s.CreateConsumer(ctx, jms.Queue("a"), jms.WithConsumerPriority(0)); err != nil {
			t.Errorf("a plain consumer gives %v", err)
		}
	}
}

func TestH4_AnOldBrokerIsNotAskedToCommitACancelThatANewOneHeld(t *testing.T) {
	s, ctx := jmstest.Start(t).Session(jms.Transacted), t.Context()
	receipt, err := s.CreateProducer().Send(ctx, jms.Queue("a"), new(jms.Message))
	if err := errors.Join(err, s.Commit(ctx), s.CreateProducer().Cancel(ctx, jms.Queue("a"), receipt.MessageID)); err != nil {
		t.Fatal(err)
	}
	jmsHook.Session(s).ForgetRevision()
	if err := s.Commit(ctx); !errors.Is(err, jms.ErrRolledBack) {
		t.Errorf("the commit gives %v", err)
	}
}

func TestA6_TheBrokersClockIsReadAgainAfterTheLocalOneJumps(t *testing.T) {
	s := jmstest.Start(t).Session(jms.AutoAcknowledge)
	jmsHook.Session(s).Suspend(time.Hour)
	receipt, err := s.CreateProducer().WithDeliveryDelay(time.Minute).Send(t.Context(), jms.Queue("a"), new(jms.Message))
	if err != nil || time.Since(receipt.Timestamp).Abs() > time.Minute {
		t.Errorf("the timestamp is %v ago, with the error %v", time.Since(receipt.Timestamp), err)
	}
}
