package main

import (
	"context"
	"errors"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/crypto/bcrypt"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
	"github.com/postbag/postbag/mdb"
)

const (
	anyLoopbackPort = "127.0.0.1:0"
	testTimeout     = time.Minute
	// The race detector otherwise sleeps for a second as each process exits.
	promptExit = "atexit_sleep_ms=0"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"postbag": main}) }

// TestScripts gives each script a broker of its own, at $POSTBAG_URL.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true, Setup: startScriptBroker,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":         exits,
			"await":         await,
			"unescape":      unescape,
			"zeros":         zeros,
			"is-hash-of":    isHashOf,
			"send-samples":  sendSamples,
			"send-many":     sendMany,
			"schedule":      schedule,
			"hold":          hold,
			"last-match":    lastMatch,
			"reject":        reject,
			"silent-server": silentServer,
			"self-signed":   selfSigned,
			"site":          site,
			"two-sites":     twoSites,
			"two-members":   twoMembers,
			"stop-osaka":    stopOsaka,
		},
	})
}

func startScriptBroker(env *testscript.Env) error {
	broker, err := adapter.Start(context.Background(), adapter.Config{
		DataDir: filepath.Join(env.WorkDir, ".broker"), Listen: anyLoopbackPort, Sync: adapter.SyncPeriodic,
	})
	if err != nil {
		return err
	}
	env.Defer(func() { broker.Close() })
	env.Setenv(urlVariable, broker.URL())
	env.Setenv("POSTBAG_LISTEN", anyLoopbackPort)
	env.Values[osakaKey{}] = new(*adapter.Broker)
	env.Setenv("GORACE", promptExit)
	return nil
}

func startSite(ts *testscript.TestScript, variable string, config adapter.Config) *adapter.Broker {
	config.DataDir, config.Listen, config.Link.Secret = ts.MkAbs(config.Name), anyLoopbackPort, "between tests"
	broker, err := adapter.Start(context.Background(), config)
	ts.Check(err)
	ts.Defer(func() { broker.Close() })
	ts.Setenv(variable, broker.URL())
	return broker
}

// site FILE sets $POSTBAG_URL, $ADDRESS and $OPENWIRE to a broker of that configuration. Its name is its directory.
func site(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
	config, err := adapter.LoadConfig(ts.MkAbs(args[0]))
	ts.Check(err)
	broker := startSite(ts, urlVariable, config)
	ts.Setenv("ADDRESS", strings.TrimPrefix(broker.URL(), "nats://"))
	ts.Setenv("OPENWIRE", broker.OpenWireAddress())
}

func startOsaka(ts *testscript.TestScript) (linkAddress string) {
	osaka := startSite(ts, "OSAKA_URL", adapter.Config{Name: "osaka", Link: adapter.LinkConfig{Listen: anyLoopbackPort}})
	*ts.Value(osakaKey{}).(**adapter.Broker) = osaka
	return osaka.LinkAddress()
}

type osakaKey struct{}

// two-sites sets $POSTBAG_URL to a broker tokyo, which is linked to osaka at $OSAKA_URL.
func twoSites(ts *testscript.TestScript, _ bool, _ []string) {
	startSite(ts, urlVariable, adapter.Config{Name: "tokyo", Link: adapter.LinkConfig{Peers: []adapter.PeerConfig{{Name: "osaka", Address: startOsaka(ts)}}}})
}

// two-members does the same with a network.
func twoMembers(ts *testscript.TestScript, _ bool, _ []string) {
	startSite(ts, urlVariable, adapter.Config{Name: "tokyo", Network: adapter.NetworkConfig{Discovery: []string{"static:(" + startOsaka(ts) + ")"}}})
}

// stop-osaka returns once tokyo has noticed.
func stopOsaka(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check((*ts.Value(osakaKey{}).(**adapter.Broker)).Close())
	withBroker(ts, func(ctx context.Context, conn *connection) {
		for up := true; up; time.Sleep(10 * time.Millisecond) {
			peers, err := transferStatus(ctx, conn, admin.TransferQuery{})
			ts.Check(err)
			up = len(peers) > 0 && peers[0].Up
		}
	})
}

func number(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}

func withBroker(ts *testscript.TestScript, use func(context.Context, *connection)) {
	ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
	defer cancel()
	conn, err := connect(ctx, &jms.ConnectionFactory{URL: ts.Getenv(urlVariable)}, testTimeout)
	ts.Check(err)
	defer conn.session.Close()
	use(ctx, conn)
}

var summaryLine = regexp.MustCompile(`^[a-z -]+ [\d,]+ of [\d,]+ (dead )?messages?\n`)

// exits STATUS PROGRAM ARG... also checks that standard error has only error lines, and a repair's summary.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != number(ts, args[0]) {
		ts.Fatalf("ended with %v, want status %s", err, args[0])
	}
	if ts.ReadFile("stderr") == "" {
		ts.Fatalf("failed without a word")
	}
	for line := range strings.Lines(ts.ReadFile("stderr")) {
		if !strings.HasPrefix(line, "postbag: ") && !summaryLine.MatchString(line) {
			ts.Fatalf("standard error has the line %q", line)
		}
	}
}

// await QUEUE depth|consumers N asks until it is so. The broker announces neither.
func await(ts *testscript.TestScript, _ bool, args []string) {
	withBroker(ts, func(ctx context.Context, conn *connection) {
		for range time.Tick(5 * time.Millisecond) {
			queue, err := describeQueue(ctx, conn, args[0])
			ts.Check(err)
			if map[string]int{"depth": queue.Depth, "consumers": queue.Consumers}[args[1]] == number(ts, args[2]) {
				return
			}
		}
	})
}

func unquote(ts *testscript.TestScript, escaped string) string {
	text, err := strconv.Unquote(`"` + escaped + `"`)
	ts.Check(err)
	return text
}

// unescape FILE TEXT writes TEXT, which has Go's escapes.
func unescape(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(unquote(ts, args[1])), 0o600))
}

// zeros FILE SIZE
func zeros(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), make([]byte, number(ts, args[1])), 0o600))
}

// is-hash-of FILE PASSWORD
func isHashOf(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(bcrypt.CompareHashAndPassword([]byte(strings.TrimSpace(ts.ReadFile(args[0]))), []byte(args[1])))
}

// send-samples QUEUE sends the bodies that only a program can.
func sendSamples(ts *testscript.TestScript, _ bool, args []string) {
	withBroker(ts, func(ctx context.Context, conn *connection) {
		for _, m := range []*jms.Message{
			jms.NewMapMessage(map[string]any{"big": int64(math.MaxInt64), "nan": math.NaN(), "raw": []byte{1, 2}}),
			jms.NewStreamMessage("a<b", int8(1), nil, float32(0.1)),
			jms.NewTextMessage("\xff"),
			{},
		} {
			_, err := conn.session.CreateProducer().Send(ctx, jms.Queue(args[0]), m)
			ts.Check(err)
		}
	})
}

// send-many QUEUE N sends m1 to mN.
func sendMany(ts *testscript.TestScript, _ bool, args []string) {
	withBroker(ts, func(ctx context.Context, conn *connection) {
		session, err := conn.session.CreateSession(ctx, jms.Transacted)
		ts.Check(err)
		defer session.Close()
		for i := range number(ts, args[1]) {
			_, err := session.CreateProducer().Send(ctx, jms.Queue(args[0]), jms.NewTextMessage("m"+strconv.Itoa(i+1)))
			ts.Check(err)
		}
		ts.Check(session.Commit(ctx))
	})
}

// schedule NAME CRON QUEUE takes Go's escapes in CRON.
func schedule(ts *testscript.TestScript, _ bool, args []string) {
	withBroker(ts, func(ctx context.Context, conn *connection) {
		ts.Check(conn.session.CreateProducer().Schedule(ctx, args[0], unquote(ts, args[1]), jms.Queue(args[2]), new(jms.Message)))
	})
}

// reject QUEUE REASON has a handler reject every message in the queue.
func reject(ts *testscript.TestScript, _ bool, args []string) {
	reason := errors.New(unquote(ts, args[1]))
	container := mdb.Container{Factory: &jms.ConnectionFactory{URL: ts.Getenv(urlVariable)}}
	container.HandleFunc(mdb.ActivationSpec{Destination: jms.Queue(args[0])},
		func(context.Context, *mdb.Delivery) error { return mdb.Reject(reason) })
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- container.Run(ctx) }()
	await(ts, false, []string{args[0], "depth", "0"})
	stop()
	ts.Check(<-ended)
}

// silent-server sets $SILENT_URL to a socket that never answers.
func silentServer(ts *testscript.TestScript, _ bool, _ []string) {
	listener, err := net.Listen("tcp", anyLoopbackPort)
	ts.Check(err)
	ts.Defer(func() { listener.Close() })
	ts.Setenv("SILENT_URL", "nats://"+listener.Addr().String())
}

// hold QUEUE CLIENT_ID receives one message, and never acknowledges it.
func hold(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
	defer cancel()
	session, err := (&jms.ConnectionFactory{URL: ts.Getenv(urlVariable), ClientID: args[1]}).CreateSession(ctx, jms.ClientAcknowledge)
	ts.Check(err)
	ts.Defer(func() { session.Close() })
	consumer, err := session.CreateConsumer(ctx, jms.Queue(args[0]))
	ts.Check(err)
	_, err = consumer.Receive(ctx)
	ts.Check(err)
	ts.Check(consumer.Close())
}

// last-match VARIABLE PATTERN sets a variable to the pattern's group in the last command's output.
func lastMatch(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("nothing matches %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}
