package jms_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postbag/postbag/jms"
)

type order struct {
	Item  string `json:"item"`
	Count int    `json:"count"`
}

func ExampleNewJSONMessage() {
	message, err := jms.NewJSONMessage(order{"teapot", 2})
	check(err)
	text, err := message.Text()
	check(err)
	fmt.Println(text)
	// Output: {"item":"teapot","count":2}
}

func ExampleMessage_DecodeJSON() {
	var o order
	check(jms.NewTextMessage(`{"item": "teapot", "count": 2}`).DecodeJSON(&o))
	fmt.Println(o.Count, o.Item)
	fmt.Println(errors.Is(jms.NewTextMessage("two teapots").DecodeJSON(&o), jms.ErrMessageFormat))
	// Output:
	// 2 teapot
	// true
}

func ExampleMessage_idempotencyKey() {
	ctx := context.Background()
	session, end := newSession(ctx)
	defer end()

	message := jms.NewTextMessage("one teapot")
	message.IdempotencyKey = "checkout-42"
	first, err := session.CreateProducer().Send(ctx, jms.Queue("orders"), message)
	check(err)
	second, err := session.CreateProducer().Send(ctx, jms.Queue("orders"), message)
	check(err)
	fmt.Println(first.Duplicate, second.Duplicate, second.MessageID == first.MessageID)
	// Output: false true true
}

func ExampleProducer_Cancel() {
	ctx := context.Background()
	session, end := newSession(ctx)
	defer end()

	producer := session.CreateProducer()
	reminder, err := producer.WithDeliveryDelay(24*time.Hour).Send(ctx, jms.Queue("reminders"), jms.NewTextMessage("please pay"))
	check(err)
	fmt.Println(producer.Cancel(ctx, jms.Queue("reminders"), reminder.MessageID))
	err = producer.Cancel(ctx, jms.Queue("reminders"), reminder.MessageID)
	fmt.Println(errors.Is(err, jms.ErrNoMessage))
	// Output:
	// <nil>
	// true
}

func ExampleRequestor() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	session, end := newSession(ctx)
	defer end()

	requests, err := session.CreateConsumer(ctx, jms.Queue("quotes"))
	check(err)
	go func() {
		check(requests.Listen(ctx, func(ctx context.Context, request *jms.Message) error {
			reply := jms.NewTextMessage("12.50")
			reply.CorrelationID = request.CorrelationID
			_, err := session.CreateProducer().Send(ctx, request.ReplyTo, reply)
			return err
		}))
	}()

	requestor, err := session.CreateRequestor(ctx)
	check(err)
	defer requestor.Close()
	reply, err := requestor.Request(ctx, jms.Queue("quotes"), jms.NewTextMessage("teapot"))
	check(err)
	price, err := reply.Text()
	check(err)
	fmt.Println(price)
	// Output: 12.50
}

// Nobody answers here, so the request ends with its context.
func ExampleRequestor_Request() {
	session, end := newSession(context.Background())
	defer end()
	requestor, err := session.CreateRequestor(context.Background())
	check(err)
	defer requestor.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	_, err = requestor.Request(ctx, jms.Queue("quotes"), jms.NewTextMessage("teapot"))
	fmt.Println(errors.Is(err, context.DeadlineExceeded))
	// Output: true
}

// A requestor ends with its session.
func ExampleSession_CreateRequestor() {
	ctx := context.Background()
	session, end := newSession(ctx)
	defer end()
	requestor, err := session.CreateRequestor(ctx)
	check(err)

	check(session.Close())
	_, err = requestor.Request(ctx, jms.Queue("quotes"), jms.NewTextMessage("teapot"))
	fmt.Println(errors.Is(err, jms.ErrClosed))
	// Output: true
}

func ExampleRequestor_Close() {
	ctx := context.Background()
	session, end := newSession(ctx)
	defer end()
	requestor, err := session.CreateRequestor(ctx)
	check(err)

	time.AfterFunc(10*time.Millisecond, func() { check(requestor.Close()) })
	_, err = requestor.Request(ctx, jms.Queue("quotes"), jms.NewTextMessage("teapot"))
	fmt.Println(errors.Is(err, jms.ErrClosed))
	// Output: true
}
