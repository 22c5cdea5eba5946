package jmstest_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/jmstest"
)

// exampleTest stands in for a test's *testing.T.
type exampleTest struct {
	testing.TB
	cleanups []func()
}

func (*exampleTest) Helper()                           {}
func (*exampleTest) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }
func (t *exampleTest) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }

func (t *exampleTest) TempDir() string {
	dir, err := os.MkdirTemp("", "jmstest")
	if err != nil {
		log.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (t *exampleTest) end() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}

func ExampleBroker_Advance() {
	t := new(exampleTest) // a test has its own
	defer t.end()

	broker := jmstest.Start(t)
	tomorrow := broker.Session(jms.AutoAcknowledge).CreateProducer().WithDeliveryDelay(24 * time.Hour)
	if _, err := tomorrow.Send(context.Background(), jms.Queue("reminders"), jms.NewTextMessage("please pay")); err != nil {
		t.Fatalf("send: %v", err)
	}
	broker.Advance(24 * time.Hour)
	fmt.Println(broker.Receive("reminders").Text())
	// Output: please pay <nil>
}
