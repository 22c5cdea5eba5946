package bench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

const manyPrefix = "many."

func (t *trial) sendToEachQueue(ctx context.Context) error {
	return t.sendAll(ctx, func(_ *jms.Message, seq int64) jms.Destination { return jms.Queue(fmt.Sprint(manyPrefix, seq)) })
}

// manyQueues puts one message in each of many queues, and kills the broker.
func (t *trial) manyQueues(ctx context.Context) error {
	err := cmp.Or(t.endSetUp(ctx), t.time(ctx, "send", func() error { return t.sendToEachQueue(ctx) }))
	if err != nil {
		return err
	}
	if err := t.kill(ctx); err != nil {
		return err
	}
	return t.checkDepths(ctx, t.count, 1, func(q admin.Queue) bool { return strings.HasPrefix(q.Name, manyPrefix) })
}

// scrape reads /metrics of many queues, and of a deep one whose consumer has a selector that matches nothing.
func (t *trial) scrape(ctx context.Context) error {
	const scrapes = 5
	s, err := t.session(ctx, jms.AutoAcknowledge)
	err = cmp.Or(err, t.sendToEachQueue(ctx), t.prefill(ctx, 0, 10*t.count))
	if err != nil {
		return err
	}
	_, err = s.CreateConsumer(ctx, t.a, jms.WithSelector("rare LIKE 'a%'"))
	err = cmp.Or(err, t.endSetUp(ctx))
	var worst time.Duration
	for i := 0; i < scrapes && err == nil; i++ {
		var c cost
		c, err = t.costOf(func() error { return t.scrapeOnce(ctx) })
		worst = max(worst, c.wall)
	}
	t.bench.note("scrape_ms", milliseconds(worst))
	return err
}

func (t *trial) scrapeOnce(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.bench.httpURL+"/metrics", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	listed := bytes.Count(page, []byte(`postbag_queue_depth{queue="`+manyPrefix))
	if err == nil && listed == 0 { // only the first thousand have series of their own
		err = errors.New("/metrics lists none of the queues")
	}
	return err
}
