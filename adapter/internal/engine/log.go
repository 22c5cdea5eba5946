package engine

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
)

// serverLog passes the server's log to slog. The server reports a failed start
// only through Fatalf, so that is kept as an error.
type serverLog struct {
	logger *slog.Logger

	mu       sync.Mutex
	firstErr error
}

func (l *serverLog) log(level slog.Level, format string, args []any) {
	if ctx := context.Background(); l.logger.Enabled(ctx, level) {
		l.logger.Log(ctx, level, "engine", "detail", fmt.Sprintf(format, args...))
	}
}

func (l *serverLog) Noticef(format string, args ...any) { l.log(slog.LevelDebug, format, args) }
func (l *serverLog) Debugf(format string, args ...any)  { l.log(slog.LevelDebug, format, args) }
func (l *serverLog) Tracef(format string, args ...any)  { l.log(slog.LevelDebug, format, args) }
func (l *serverLog) Errorf(format string, args ...any)  { l.log(slog.LevelError, format, args) }

func (l *serverLog) Warnf(format string, args ...any) {
	level := slog.LevelWarn
	if format == largePayloadAdvice {
		level = slog.LevelDebug
	}
	l.log(level, format, args)
}

// largePayloadAdvice is about a setting that the operator did not choose.
const largePayloadAdvice = "Maximum payloads over %v are generally discouraged and could lead to poor performance"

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
