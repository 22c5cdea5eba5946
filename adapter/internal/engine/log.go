package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/postbag/postbag/adapter/internal/probe"
)

// serverLog passes the server's log to slog. The server reports a failed start
// only through Fatalf, so that is kept as an error.
type serverLog struct {
	logger  *slog.Logger
	clients *clientAddresses
	// writable ends with the first write that fails.
	writable   context.Context
	failWrites context.CancelCauseFunc
	// routeLogs is by meaning, and nil on a server that has no routes.
	routeLogs map[string]*rate.Sometimes
	// nodes holds the addresses that routes dial.
	nodes []string
	// clientLog bounds the lines that any client, or a stranger, can cause.
	clientLog rate.Sometimes

	mu       sync.Mutex
	firstErr error
}

var routeErrors = []struct{ substring, meaning string }{
	{"Authorization Violation", "another node has another ha.secret"},
	{`authentication error - User "` + routeUser, "another node has another ha.secret"},
	{"CN=" + routeHost, "another node has another ha.secret"},
	{"tls.cert", "another node's certificate is refused"},
	{"duplicate name", "two nodes have the same ha.node"},
	{"route", "another node cannot be reached"},
	{" - rid:", "another node cannot be reached"},
}

// quotesInput finds where a line starts to repeat what was sent, which may hold a password.
var quotesInput = regexp.MustCompile(`(?s)(: proto=| \(snip:| - User |Parse Error:).*`)

func newServerLog(logger *slog.Logger, clients *clientAddresses, replica *Replica) *serverLog {
	l := &serverLog{logger: logger, clients: clients, clientLog: rate.Sometimes{First: 10, Interval: 10 * time.Second}}
	l.writable, l.failWrites = context.WithCancelCause(context.Background())
	if replica != nil {
		l.nodes = replica.Nodes
		l.routeLogs = map[string]*rate.Sometimes{}
		for _, t := range routeErrors {
			l.routeLogs[t.meaning] = &rate.Sometimes{Interval: time.Minute}
		}
	}
	return l
}

func (l *serverLog) log(level slog.Level, format string, args []any) {
	if ctx := context.Background(); l.logger.Enabled(ctx, level) {
		l.logger.Log(ctx, level, "engine", "detail", quotesInput.ReplaceAllString(fmt.Sprintf(format, args...), ""))
	}
}

func (l *serverLog) Noticef(format string, args ...any) { l.log(slog.LevelDebug, format, args) }
func (l *serverLog) Debugf(format string, args ...any)  { l.log(slog.LevelDebug, format, args) }
func (l *serverLog) Tracef(format string, args ...any)  { l.log(slog.LevelDebug, format, args) }

// Errorf also watches for a failed write, after which a stream takes no more until the
// server restarts. The server tells of that in no other way, not even to the writer.
func (l *serverLog) Errorf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if probe.IsInLog(text) && !l.isOfDialledRoute(text) {
		l.log(slog.LevelDebug, format, args)
		return
	}
	// Such a line may quote a client, so nothing else is read into it.
	if strings.Contains(text, " - cid:") {
		if !strings.Contains(text, "authentication error") { // the users have logged it
			l.clientLog.Do(func() {
				l.logger.Warn("engine", "from", l.clients.ofLogLine(text), "detail", quotesInput.ReplaceAllString(text, ""))
			})
		}
		return
	}
	if strings.Contains(text, "ritical write error") {
		l.failWrites(errors.New(text))
	}
	// A node that is down, or wrongly set up, fails again several times a second.
	for _, t := range routeErrors {
		if l.routeLogs != nil && strings.Contains(text, t.substring) {
			l.routeLogs[t.meaning].Do(func() { l.logger.Warn(t.meaning, "detail", quotesInput.ReplaceAllString(text, "")) })
			return
		}
	}
	l.log(slog.LevelError, format, args)
}

// isOfDialledRoute goes by the port at the start of a line, because the host there has been resolved.
func (l *serverLog) isOfDialledRoute(line string) bool {
	remote, _, isOfRoute := strings.Cut(line, " - rid:")
	return isOfRoute && slices.ContainsFunc(l.nodes, func(node string) bool {
		_, port, _ := net.SplitHostPort(node)
		return strings.HasSuffix(remote, ":"+port)
	})
}

func (l *serverLog) Warnf(format string, args ...any) {
	level := slog.LevelWarn
	text := fmt.Sprintf(format, args...)
	if slices.ContainsFunc(routineWarnings, func(substring string) bool { return strings.Contains(text, substring) }) {
		level = slog.LevelDebug
	}
	l.log(level, format, args)
}

// routineWarnings marks the warnings about a setting that the operator did not choose,
// and about the usual steps of a cluster's start and stop, and of recovery after a kill.
var routineWarnings = []string{
	"Maximum payloads over", "Waiting for routing", "JetStream has not established contact", "Metalayer ", "Catchup for stream",
	"in health check", "Health check OK", "is not current with the meta", "Stream state outdated", "index errored: prior state file",
}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.firstErr == nil {
		l.firstErr = fmt.Errorf("start the engine: "+format, args...)
	}
}

func (l *serverLog) fatal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.firstErr
}
