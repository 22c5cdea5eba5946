package admin_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "postbag")
	check(err)
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary directory

	broker, err := adapter.Start(ctx, adapter.Config{DataDir: dir})
	check(err)
	defer broker.Close()
	session, err := broker.ConnectionFactory().CreateSession(ctx, jms.AutoAcknowledge)
	check(err)
	defer session.Close()

	client := admin.New(session)
	check(client.CreateQueue(ctx, "orders", admin.QueueSettings{MaxMessages: 1000}))
	_, err = session.CreateProducer().Send(ctx, jms.Queue("orders"), jms.NewTextMessage("one teapot"))
	check(err)
	check(client.StopQueue(ctx, "orders", admin.Receive))

	queue, err := client.Queue(ctx, "orders")
	check(err)
	fmt.Printf("%d of %d, receive stopped: %t\n", queue.Depth, queue.Settings.MaxMessages, queue.ReceiveStopped)

	purged, err := client.PurgeQueue(ctx, "orders")
	check(err)
	fmt.Println("purged:", purged)
	// Output:
	// 1 of 1000, receive stopped: true
	// purged: 1
}

func ExampleClient_Schedules() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "postbag")
	check(err)
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary directory

	broker, err := adapter.Start(ctx, adapter.Config{DataDir: dir})
	check(err)
	defer broker.Close()
	session, err := broker.ConnectionFactory().CreateSession(ctx, jms.AutoAcknowledge)
	check(err)
	defer session.Close()
	check(session.CreateProducer().Schedule(ctx, "nightly-report", "0 3 * * *", jms.Queue("reports"), jms.NewTextMessage("sales")))

	client := admin.New(session)
	for schedule, err := range client.Schedules(ctx) {
		check(err)
		check(client.CancelSchedule(ctx, schedule.ID))
		fmt.Printf("cancelled %s, for %s at %s\n", schedule.ID, schedule.Destination, schedule.Cron)
	}
	// Output: cancelled nightly-report, for reports at 0 3 * * *
}
