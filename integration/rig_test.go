package integration

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

var jmsHook = hook.Open(jms.Session{})

// placement is where a rig's broker runs, and how its clients reach it.
type placement string

const (
	inProcess  placement = "in-process"
	overTCP    placement = "tcp"
	ownProcess placement = "process"
	// grouped is a rig that only stands for its nodes.
	grouped placement = "group"
)

// rig is a broker that one test can stop, kill and start again.
type rig struct {
	testing.TB
	ctx       context.Context
	placement placement
	// config applies from the next start.
	config adapter.Config
	log    logBuffer
	// proxy carries the test's clients. The rig's own go straight to the broker.
	proxy *proxy
	// linkProxy, if there is one, carries the peers that dial this broker.
	linkProxy   *proxy
	linkAddress string

	nodes []*rig
	// enter, if set, is the command that runs the broker's process.
	enter    []string
	frozen   bool
	embedded *adapter.Broker
	child    *process
	url      string
	own      *jms.Session
	// startUp is how long the last start took.
	startUp time.Duration
}

func newRig(t testing.TB, where placement, config adapter.Config) *rig {
	t.Helper()
	return bareRig(t, where, config).launch()
}

var auditLines = regexp.MustCompile(`(?m)^.* msg=audit .*\n`)

// bareRig has no broker yet.
func bareRig(t testing.TB, where placement, config adapter.Config) *rig {
	if *databaseDSN != "" && where != grouped && config.DataDir == "" && config.HA.Mode == "" && !config.NonPersistent {
		config = onDatabase(t, config)
	}
	if config.DataDir == "" {
		config.DataDir = t.TempDir()
	}
	config.Listen = cmp.Or(config.Listen, "127.0.0.1:0")
	r := &rig{TB: t, placement: where, config: config}
	var cancel context.CancelFunc
	r.ctx, cancel = context.WithTimeout(context.Background(), 5*waitLimit)
	t.Cleanup(func() {
		cancel()
		if log := r.log.String(); t.Failed() || strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic: runtime") {
			log = auditLines.ReplaceAllString(log, "") // a torture's would crowd out the cause
			t.Errorf("the log ends:\n%s", log[max(len(log)-16<<10, 0):])
		}
	})
	return r
}

func (r *rig) launch() *rig {
	r.Helper()
	r.proxy = newProxy(r)
	r.Cleanup(r.stop)
	r.start()
	return r
}

// parallelRig is the usual first line of a test.
func parallelRig(t *testing.T, where placement, config adapter.Config) *rig {
	t.Helper()
	t.Parallel()
	return newRig(t, where, config)
}

// bothWays runs a test in-process and over TCP.
func bothWays(t *testing.T, config adapter.Config, test func(*rig)) {
	t.Parallel()
	for _, where := range []placement{inProcess, overTCP} {
		t.Run(string(where), func(t *testing.T) { test(parallelRig(t, where, config)) })
	}
}

func (r *rig) start() {
	r.Helper()
	defer func(began time.Time) { r.startUp = time.Since(began) }(time.Now())
	r.endLease()
	if r.placement == ownProcess {
		r.child = spawn(r, role{Broker: &brokerRole{r.config}}, &r.log, r.enter...)
		r.url, r.linkAddress, _ = strings.Cut(r.child.expect("ready"), " ")
	} else {
		config := r.config
		config.Logger = slog.New(slog.NewTextHandler(&r.log, nil))
		r.embedded = must(adapter.Start(r.ctx, config))(r)
		r.url, r.linkAddress = r.embedded.URL(), r.embedded.LinkAddress()
	}
	r.proxy.SetTarget(strings.TrimPrefix(r.url, "nats://"))
	if r.linkProxy != nil {
		r.linkProxy.SetTarget(r.linkAddress)
	}
}

// stop ends the broker cleanly.
func (r *rig) stop() { r.end(os.Interrupt) }

// kill is kill -9, for a broker in its own process.
func (r *rig) kill() { r.end(os.Kill) }

func (r *rig) end(signal os.Signal) {
	r.proxy.SetTarget("")
	if r.linkProxy != nil {
		r.linkProxy.SetTarget("") // another test may be given the port
	}
	if r.child != nil {
		r.child.signal(signal)
	}
	if r.embedded != nil {
		ok(r, r.embedded.Close())
	}
	if r.own != nil {
		r.own.Close()
	}
	r.child, r.embedded, r.own = nil, nil, nil
}

func (r *rig) restart() {
	r.Helper()
	r.stop()
	r.start()
}

func (r *rig) crash() {
	r.Helper()
	r.kill()
	r.start()
}

func (r *rig) factory() *jms.ConnectionFactory { return r.factoryOf(root) }

func (r *rig) clientURL() string {
	if r.placement == grouped {
		return r.url
	}
	return r.proxy.url()
}

// operator returns the rig's own session, which no fault of the proxy touches.
func (r *rig) operator() *jms.Session {
	r.Helper()
	if r.own == nil {
		r.own = must((&jms.ConnectionFactory{URL: r.url, User: root, Password: passwordOf(root)}).CreateSession(r.ctx, jms.AutoAcknowledge))(r)
	}
	return r.own
}

func (r *rig) command(command wire.Command) error {
	return errorOf(jmsHook.Session(r.operator()).Ask(r.ctx, command))
}

func (r *rig) info(q jms.Queue) wire.QueueInfo {
	r.Helper()
	return must(jmsHook.Session(r.operator()).Queues(r.ctx, wire.ListQueues{Name: string(q)}))(r)[0]
}

func (r *rig) awaitDepth(q jms.Queue, depth int) {
	r.Helper()
	eventually(r, string(q)+" holds "+strconv.Itoa(depth), func() bool {
		// The send that is awaited may be the one that creates the queue.
		found, err := jmsHook.Session(r.operator()).Queues(r.ctx, wire.ListQueues{Name: string(q)})
		if errors.Is(err, jms.ErrInvalidDestination) {
			return false
		}
		ok(r, err)
		return found[0].Depth == depth
	})
}

func (r *rig) dmq() *dmq.Client { return dmq.New(r.operator()) }

func (r *rig) dead(filter dmq.Filter) (entries []*dmq.Entry) {
	r.Helper()
	for entry, err := range r.dmq().List(r.ctx, filter) {
		ok(r, err)
		entries = append(entries, entry)
	}
	return entries
}

func (r *rig) awaitDead(count int) (entries []*dmq.Entry) {
	r.Helper()
	eventually(r, strconv.Itoa(count)+" messages are dead", func() bool {
		entries = r.dead(dmq.Filter{})
		return len(entries) >= count
	})
	equal(r, "dead messages", len(entries), count)
	return entries
}

func (r *rig) webURL() string {
	r.Helper()
	var addresses []string
	eventually(r, "the HTTP address is logged", func() bool {
		addresses = regexp.MustCompile(`https?://\S+`).FindAllString(r.log.String(), -1)
		return addresses != nil
	})
	return addresses[len(addresses)-1]
}

// get fetches a page of a broker whose Config.HTTP is set.
func (r *rig) get(path string) (status int, body string) {
	r.Helper()
	request := must(http.NewRequestWithContext(r.ctx, http.MethodGet, r.webURL()+path, nil))(r)
	request.SetBasicAuth(root, passwordOf(root))
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	ok(r, err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body))(r))
}

func (r *rig) metric(series string) float64 {
	r.Helper()
	_, page := r.get("/metrics")
	for line := range strings.Lines(page) {
		if value, found := strings.CutPrefix(line, series+" "); found {
			return must(strconv.ParseFloat(strings.TrimSpace(value), 64))(r)
		}
	}
	r.Fatalf("/metrics has no %s", series)
	return 0
}

// storeSize returns the bytes that the streams take.
func (r *rig) storeSize() (size int64) {
	_ = filepath.Walk(filepath.Join(r.config.DataDir, "jetstream"), func(_ string, file fs.FileInfo, err error) error {
		if err == nil { // files come and go meanwhile
			size += file.Size()
		}
		return nil
	})
	return size
}

func (r *rig) awaitReclaimed(limit int64) {
	r.Helper()
	eventually(r, "the disk is reclaimed", func() bool { return r.storeSize() <= limit })
}
