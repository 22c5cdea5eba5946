package sqltx

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/postbag/postbag/internal/logging"
	"github.com/postbag/postbag/jms"
)

const (
	// repeatAfter keeps a lasting trouble from being reported at each attempt.
	repeatAfter = time.Minute
	// maxCallbacks bounds the running calls of OnException. Past it, trouble is only logged.
	maxCallbacks = 64
)

// reporter tells the application of a relay's trouble. Only the relay's goroutine uses it.
type reporter struct {
	subject     string
	logger      *slog.Logger
	onException func(error)
	callbacks   chan struct{}
	last        string
	lastAt      time.Time
}

func newReporter(factory *jms.ConnectionFactory, subject string) *reporter {
	return &reporter{
		subject: subject, logger: logging.OrDefault(factory.Logger),
		onException: factory.OnException, callbacks: make(chan struct{}, maxCallbacks),
	}
}

func (r *reporter) describe(err error) error { return fmt.Errorf("%s: %w", r.subject, err) }

func (r *reporter) report(trouble error) {
	if trouble.Error() == r.last && time.Since(r.lastAt) < repeatAfter {
		return
	}
	r.last, r.lastAt = trouble.Error(), time.Now()
	trouble = r.describe(trouble)
	r.logger.Warn("the outbox's relay met trouble", "error", trouble)
	if r.onException == nil {
		return
	}
	select {
	case r.callbacks <- struct{}{}:
		go func() {
			defer func() { <-r.callbacks }()
			r.onException(trouble)
		}()
	default:
	}
}
