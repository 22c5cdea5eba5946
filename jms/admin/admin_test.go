package admin_test

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
	"github.com/postbag/postbag/jms/jmstest"
)

// The command line's scripts and the console's tests use every method. These add what they cannot see.

// fill sets every field, at any depth, to something other than zero.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for info, field := range v.Fields() {
			if info.Name != "Unordered" && info.Name != "Busy" { // the protocol has the opposite of one, and the other only for jmstest
				fill(field)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

func TestTheTypesHaveTheKeysOfTheProtocol(t *testing.T) {
	for _, pair := range [][2]any{
		{new(wire.QueueInfo), new(admin.Queue)},
		{new(wire.PeerInfo), new(admin.Peer)},
		{new(wire.NodeStatus), new(admin.NodeStatus)},
		{new(wire.Forgotten), new(admin.Forgotten)},
	} {
		fill(reflect.ValueOf(pair[0]).Elem())
		fill(reflect.ValueOf(pair[1]).Elem())
		if diff := cmp.Diff(string(wire.Result(pair[0])), string(wire.Result(pair[1]))); diff != "" {
			t.Errorf("%T (-protocol +admin):\n%s", pair[1], diff)
		}
	}
}

func TestStatusReachesAnEmbeddedBroker(t *testing.T) {
	nodes, err := admin.Status(t.Context(), jmstest.Start(t).ConnectionFactory())
	if err != nil || len(nodes) != 1 || nodes[0].Status.Role != admin.Single || !nodes[0].Status.Ready {
		t.Fatalf("got %+v and the error %v", nodes, err)
	}
}

func TestMessagesKeepsToARangeAndIncludesThoseInFlight(t *testing.T) {
	broker := jmstest.Start(t)
	var ids []string
	for range 4 {
		ids = append(ids, broker.Send(jms.Queue("orders"), jms.NewTextMessage("tea")).MessageID)
	}
	session := broker.Session(jms.ClientAcknowledge)
	consumer, err := session.CreateConsumer(t.Context(), jms.Queue("orders"))
	check(err)
	for range 2 {
		_, err = consumer.Receive(t.Context())
		check(err)
	}
	var listed []string
	for m, err := range admin.New(session).Messages(t.Context(), admin.Source{Queue: "orders"}, admin.MessageQuery{After: 1, Through: 3}) {
		check(err)
		listed = append(listed, m.Message.ID())
	}
	if diff := cmp.Diff(ids[1:3], listed); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestDeadMessagesNamesEntriesAsPackageDMQDoes(t *testing.T) {
	broker := jmstest.Start(t)
	client := admin.New(broker.Session(jms.AutoAcknowledge))
	for _, name := range []string{"invoices", "orders"} {
		check(client.CreateQueue(t.Context(), name, admin.QueueSettings{TTL: time.Millisecond}))
		broker.Send(jms.Queue(name), jms.NewTextMessage("tea"))
	}
	broker.WaitDead(dmq.Filter{Origin: jms.Queue("invoices")})
	want := broker.WaitDead(dmq.Filter{Origin: jms.Queue("orders")})
	var listed []string
	for m, err := range client.DeadMessages(t.Context(), admin.DeadQuery{Origin: jms.Queue("orders"), Cause: dmq.Expired}) {
		check(err)
		listed = append(listed, m.EntryID)
	}
	if diff := cmp.Diff([]string{want.ID}, listed); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestDeadMessagesRefusesAMisspeltCause(t *testing.T) {
	client := admin.New(jmstest.Start(t).Session(jms.AutoAcknowledge))
	var last error
	for _, err := range client.DeadMessages(t.Context(), admin.DeadQuery{Cause: "expird"}) {
		last = err
	}
	if !errors.Is(last, jms.ErrInvalidArgument) {
		t.Errorf("got the error %v, want ErrInvalidArgument", last)
	}
}

func TestAStopNeedsADirection(t *testing.T) {
	client := admin.New(jmstest.Start(t).Session(jms.AutoAcknowledge))
	if err := client.StopQueue(t.Context(), "DMQ", 0); !errors.Is(err, jms.ErrInvalidArgument) {
		t.Errorf("got the error %v, want ErrInvalidArgument", err)
	}
}
