package node

import (
	"log"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/postbag/postbag/adapter/internal/probe"
)

// webLog passes the HTTP server's errors to slog.
type webLog struct {
	logger *slog.Logger
	// warnings bounds the lines that a stranger can cause.
	warnings rate.Sometimes
}

func newWebLog(logger *slog.Logger) *log.Logger {
	return log.New(&webLog{logger: logger, warnings: rate.Sometimes{First: 10, Interval: 10 * time.Second}}, "", 0)
}

// Write takes one whole error.
func (l *webLog) Write(line []byte) (int, error) {
	const failed = "an HTTP connection failed"
	detail := strings.TrimSpace(string(line))
	if probe.IsInLog(detail) {
		l.logger.Debug(failed, "detail", detail)
	} else {
		l.warnings.Do(func() { l.logger.Warn(failed, "detail", detail) })
	}
	return len(line), nil
}
