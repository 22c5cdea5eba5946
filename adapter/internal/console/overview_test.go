package console_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/adapter/internal/console"
	"github.com/postbag/postbag/internal/wire"
)

// The broker is real. Only its status is made up, since a test cannot fill its machine's disk.
func TestTheFirstPageNamesAReplicasFullDisk(t *testing.T) {
	logger := slog.New(slog.DiscardHandler)
	broker, err := adapter.Start(t.Context(), adapter.Config{NonPersistent: true, Logger: logger})
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	status := wire.NodeStatus{Ready: true}
	status.Disks = []wire.DiskInfo{{Node: "n1", Free: 9 << 30, Reserve: 128 << 20}, {Node: "n2", Free: 100 << 20, Reserve: 128 << 20}}
	pages := console.New(console.Options{
		Factory: broker.ConnectionFactory, Status: func() wire.NodeStatus { return status }, Queues: func() []wire.QueueInfo { return nil },
		AllowsHost: func(string) bool { return true }, Logger: logger,
	})
	defer pages.Close()
	answer := httptest.NewRecorder()
	pages.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/", nil))
	page := answer.Body.String()
	if !strings.Contains(page, ">n2<") || !strings.Contains(page, "Only 100 MiB is free, so sends are refused.") || strings.Contains(page, ">n1<") {
		t.Errorf("the page is:\n%s", page)
	}
}
