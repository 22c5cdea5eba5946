package integration

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

type brokerRole struct{ Config adapter.Config }

// workerRole consumes a queue and prints "seen <text> <count>" for each message.
// One that starts with "crash" kills the process, and one that starts with "hang"
// is never finished. As an MDB, it forwards the others to the queue "done".
type workerRole struct {
	URL      string
	Queue    jms.Queue
	Sessions int
	// Listen uses an AutoAcknowledge listener instead of an MDB.
	Listen bool
	// BatchSize, if set, has the MDB take batches.
	BatchSize int
}

func (r role) play() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if r.Torture != nil {
		return r.Torture.play(ctx)
	}
	if r.Server != nil {
		return r.Server.play(ctx)
	}
	if r.SQL != nil {
		return r.SQL.play(ctx)
	}
	factory := new(jms.ConnectionFactory)
	if r.Broker != nil {
		config := r.Broker.Config
		config.Logger = slog.New(slog.NewTextHandler(os.Stderr, nil))
		broker, err := adapter.Start(ctx, config)
		if err != nil {
			return err
		}
		defer broker.Close()
		fmt.Println("ready", broker.URL(), broker.LinkAddress())
		factory = broker.ConnectionFactory()
	}
	if r.Worker == nil {
		<-ctx.Done()
		return nil
	}
	factory.URL = r.Worker.URL
	return r.Worker.work(ctx, factory)
}

func (w *workerRole) work(ctx context.Context, factory *jms.ConnectionFactory) error {
	if !w.Listen {
		container := &mdb.Container{Factory: factory}
		spec := mdb.ActivationSpec{Destination: w.Queue, MaxSessions: w.Sessions}
		if w.BatchSize == 0 {
			container.HandleFunc(spec, obeyAndForward)
		} else {
			container.HandleBatch(spec, mdb.BatchSpec{Size: w.BatchSize, Wait: 100 * time.Millisecond}, obeyEach)
		}
		return container.Run(ctx)
	}
	session, err := factory.CreateSession(ctx, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	defer session.Close()
	consumer, err := session.CreateConsumer(ctx, w.Queue)
	if err != nil {
		return err
	}
	return consumer.Listen(ctx, obey)
}

func obeyAndForward(ctx context.Context, d *mdb.Delivery) error {
	err := obey(ctx, d.Message)
	_, sendErr := d.Producer.Send(ctx, jms.Queue("done"), d.Message)
	return errors.Join(err, sendErr)
}

func obeyEach(ctx context.Context, b *mdb.Batch) error {
	for i, d := range b.Deliveries {
		b.Fail(i, obeyAndForward(ctx, d))
	}
	return nil
}

func obey(_ context.Context, m *jms.Message) error {
	text, err := m.Text()
	fmt.Println("seen", text, m.DeliveryCount())
	switch {
	case strings.HasPrefix(text, "crash"):
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		time.Sleep(time.Hour)
	case strings.HasPrefix(text, "hang"):
		time.Sleep(time.Hour)
	}
	return err
}
