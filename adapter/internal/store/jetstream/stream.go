package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/postbag/postbag/internal/codec"
)

const (
	// engineTimeout is how long the engine may take over one request. It does
	// not answer some failed writes at all.
	engineTimeout = 30 * time.Second
	// maxBatch is the engine's largest atomic batch.
	maxBatch = 1000
	// readBytes bounds one read, to which the engine adds a last record.
	readBytes = 4 << 20
)

// streamClient is a connection to the streams, and what a request on it needs to know.
type streamClient struct {
	conn *nats.Conn
	// cluster is nil on a server that is this store's alone, and epoch is then unused.
	cluster *Cluster
	epoch   string
}

func (a streamClient) stream(name string) stream { return stream{name: name, streamClient: a} }

// stream is one JetStream stream that only this store writes.
type stream struct {
	name string
	streamClient
	// timeout, if set, replaces engineTimeout on a cluster.
	timeout time.Duration
	// requester, if set, carries the requests.
	requester *requester
	// last is the sequence number of the newest record ever written.
	last uint64
}

// newRecord starts the record that will have the given sequence number.
// Records carry their own number because reads skip the NATS headers.
func newRecord(buf []byte, seq uint64) *codec.Coder {
	c := codec.Writer(append(buf, format))
	codec.Uint(c, &seq)
	return c
}

func (s *stream) subject(suffix string) string { return s.name + "." + suffix }

func (s *stream) errorf(doing string, err error) error {
	return fmt.Errorf("%s stream %s: %w", doing, s.name, err)
}

// request calls the JetStream API once.
func (s *stream) request(ctx context.Context, request *nats.Msg) ([]byte, error) {
	var response *nats.Msg
	var err error
	if s.requester != nil {
		response, err = s.requester.request(ctx, s.conn, request)
	} else {
		ctx, cancel := context.WithTimeout(ctx, engineTimeout)
		defer cancel()
		response, err = s.conn.RequestMsgWithContext(ctx, request)
	}
	if err != nil {
		return nil, err
	}
	var answer struct {
		Error *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(response.Data, &answer); err != nil {
		return nil, err
	}
	if answer.Error != nil {
		return nil, answer.Error
	}
	return response.Data, nil
}

// remove purges or deletes. It does no harm when it is repeated, or comes late
// from a master that has been deposed.
func (s *stream) remove(ctx context.Context, verb string, body []byte) error {
	err := s.retry(ctx, 1, func(ctx context.Context) error {
		_, err := s.request(ctx, &nats.Msg{Subject: "$JS.API.STREAM." + verb + "." + s.name, Data: body})
		if s.cluster != nil && hasCode(err, jetstream.JSErrCodeStreamNotFound) {
			return nil
		}
		return err
	})
	if err != nil {
		return s.errorf(verb, err)
	}
	return nil
}

// create makes the stream. It has no limits: those are the broker's.
func (s *stream) create(ctx context.Context) error {
	js, err := jetstream.New(s.conn, jetstream.WithDefaultTimeout(engineTimeout))
	if err != nil {
		return err
	}
	config := jetstream.StreamConfig{
		Name:               s.name,
		Subjects:           []string{s.subject("*")},
		Storage:            jetstream.FileStorage,
		AllowDirect:        true,
		AllowAtomicPublish: true,
	}
	if s.cluster != nil {
		config.Replicas = s.cluster.Replicas
	}
	err = s.retry(ctx, 1, func(ctx context.Context) error {
		created, err := js.CreateStream(ctx, config)
		if err == nil {
			s.last = created.CachedInfo().State.LastSeq // it may have found files of its own
		}
		return err
	})
	if err != nil {
		return s.errorf("create", err)
	}
	return nil
}

func (s *stream) delete(ctx context.Context) error { return s.remove(ctx, "DELETE", nil) }

// purgeThrough removes the records up to and including seq.
func (s *stream) purgeThrough(ctx context.Context, seq uint64) error {
	if seq == 0 {
		return nil
	}
	return s.remove(ctx, "PURGE", fmt.Appendf(nil, `{"seq":%d}`, seq+1))
}

// purgeSubject stops at seq, because a later master may have added to the subject.
func (s *stream) purgeSubject(ctx context.Context, subject string, seq uint64) error {
	return s.remove(ctx, "PURGE", fmt.Appendf(nil, `{"filter":%q,"seq":%d}`, subject, seq+1))
}

// write stores records, all or none, with one flush. The expected sequence
// makes it fail if anyone else has written.
func (s *stream) write(ctx context.Context, records ...*nats.Msg) error {
	last, bytes := s.last+uint64(len(records)), 0
	for _, record := range records {
		bytes += len(record.Data)
	}
	err := s.retry(ctx, bytes, func(ctx context.Context) error {
		err := s.publish(ctx, records)
		if s.cluster != nil && hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) {
			return s.checkSlot(ctx, last)
		}
		return err
	})
	if err != nil {
		return s.errorf("write", err)
	}
	s.last = last
	return nil
}

func (s *stream) publish(ctx context.Context, records []*nats.Msg) error {
	var batchID string
	if len(records) > 1 {
		batchID = nuid.Next()
	}
	for i, record := range records {
		record.Header = nats.Header{}
		if i == 0 {
			record.Header[jetstream.ExpectedLastSeqHeader] = []string{strconv.FormatUint(s.last, 10)}
		}
		if s.cluster != nil && i == len(records)-1 {
			record.Header[epochHeader] = []string{s.epoch}
		}
		if len(records) > 1 {
			record.Header["Nats-Batch-Id"] = []string{batchID}
			record.Header["Nats-Batch-Sequence"] = []string{strconv.Itoa(i + 1)}
		}
		if i < len(records)-1 {
			if err := s.conn.PublishMsg(record); err != nil {
				return err
			}
		}
	}
	final := records[len(records)-1]
	if len(records) > 1 {
		final.Header["Nats-Batch-Commit"] = []string{"1"}
	}
	_, err := s.request(ctx, final)
	return err
}

// read visits the records from first to last that exist, in order. The Coder
// is positioned after the record's number.
func (s *stream) read(ctx context.Context, first, last uint64, visit func(seq uint64, c *codec.Coder) error) error {
	fetch := s.fetch
	if s.cluster != nil {
		fetch = s.fetchVerified
	}
	for first <= last {
		records, err := fetch(ctx, first, int(min(last-first+1, maxBatch)))
		if err != nil {
			return s.errorf("read", err)
		}
		if len(records) == 0 {
			return nil
		}
		for _, record := range records {
			if record[0] < firstFormat || record[0] > format {
				return s.errorf("read", fmt.Errorf("it has format %d, and this version reads formats up to %d: the store is newer, or damaged", record[0], format))
			}
			var seq uint64
			c := codec.Reader(record[1:])
			codec.Uint(c, &seq)
			if seq < first {
				return s.errorf("read", fmt.Errorf("the store is damaged: record %d is out of order", seq))
			}
			if seq > last {
				return nil
			}
			if err := errors.Join(visit(seq, c), c.Err()); err != nil {
				return s.errorf("read", fmt.Errorf("the store is damaged at record %d: %w", seq, err))
			}
			first = seq + 1
		}
	}
	return nil
}

func (s *stream) fetch(ctx context.Context, first uint64, count int) ([][]byte, error) {
	inbox := s.conn.NewInbox()
	responses := make(chan *nats.Msg, count+1)
	subscription, err := s.conn.ChanSubscribe(inbox, responses)
	if err != nil {
		return nil, err
	}
	defer func() { _ = subscription.Unsubscribe() }()
	request := fmt.Appendf(nil, `{"seq":%d,"batch":%d,"max_bytes":%d,"no_hdr":true}`, first, count, readBytes)
	if err := s.conn.PublishRequest("$JS.API.DIRECT.GET."+s.name, inbox, request); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	var records [][]byte
	for {
		select {
		case <-ctx.Done():
			return records, ctx.Err()
		case response := <-responses:
			if len(response.Data) > 0 {
				records = append(records, response.Data)
				continue
			}
			const endOfBatch, notFound = "204", "404"
			if status := response.Header.Get("Status"); status != endOfBatch && status != notFound {
				return nil, fmt.Errorf("the engine answered %s %s", status, response.Header.Get("Description"))
			}
			return records, nil
		}
	}
}
