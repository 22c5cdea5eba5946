package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"go.uber.org/goleak"
)

// roleVariable makes the test binary play a part instead of running tests.
const roleVariable = "INTEGRATION_ROLE"

// role is what a child process does: run a broker, a worker, both, a tortured client, a NATS server or a user of sqltx.
type role struct {
	Broker  *brokerRole
	Worker  *workerRole
	Torture *tortureRole
	Server  *serverRole
	SQL     *sqlRole
}

// commandDir is "" until builtCommand has made it.
var commandDir string

// builtCommand returns the path of postbag, which it builds once.
var builtCommand = sync.OnceValues(func() (path string, err error) {
	commandDir, err = os.MkdirTemp("", "postbag-command")
	if err != nil {
		return "", err
	}
	path = filepath.Join(commandDir, "postbag")
	if output, err := exec.Command("go", "build", "-o", path, "../cmd/postbag").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})

func TestMain(m *testing.M) {
	encoded := os.Getenv(roleVariable)
	slog.SetDefault(slog.New(slog.DiscardHandler)) // the tests cause trouble on purpose
	if encoded == "" {
		const engine = "github.com/nats-io/nats-server/v2/server"
		goleak.VerifyTestMain(m,
			goleak.Cleanup(func(status int) {
				_ = os.RemoveAll(commandDir) // it is a temporary directory
				os.Exit(status)
			}),
			// When a link ends as it is being set up, the engine waits out its requests for 30 s.
			goleak.IgnoreAnyFunction(engine+".(*stream).setupMirrorConsumer.func3"),
			goleak.IgnoreAnyFunction(engine+".(*stream).trySetupSourceConsumer.func3"),
			// Now and then it leaves the files' timers of a stream that it did not finish opening.
			goleak.IgnoreAnyFunction(engine+".(*fileStore).flushStreamStateLoop"),
			goleak.IgnoreAnyFunction(engine+"/ats.Register.func1"))
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // it ends with the test's process
		os.Exit(1)
	}()
	var r role
	err := json.Unmarshal([]byte(encoded), &r)
	if err == nil {
		err = r.play()
	}
	if err != nil {
		fmt.Println("failed", err)
		os.Exit(1)
	}
}
