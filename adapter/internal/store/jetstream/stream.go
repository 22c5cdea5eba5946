package jetstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/postbag/postbag/internal/codec"
)

const (
	// engineTimeout is how long the engine may take over one request. It does
	// not answer some failed writes at all.
	engineTimeout = 30 * time.Second
	// maxBatch bounds the records of one read.
	maxBatch = 1000
	// readBytes bounds one read, to which the engine adds a last record.
	readBytes = 4 << 20
)

// streamClient is a connection to the streams, and what a request on it needs to know.
type streamClient struct {
	conn *nats.Conn
	// cluster is nil on a server that is this store's alone.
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
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	response, err := s.conn.RequestMsgWithContext(ctx, request)
	if err == nil {
		err = refusalIn(response.Data)
	}
	if err != nil {
		return nil, err
	}
	return response.Data, nil
}

func refusalIn(response []byte) error {
	var answer struct {
		Error *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(response, &answer); err != nil || answer.Error == nil {
		return err
	}
	return answer.Error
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
		Name:        s.name,
		Subjects:    []string{s.subject("*")},
		Storage:     jetstream.FileStorage,
		AllowDirect: true,
	}
	if s.cluster != nil {
		config.Replicas = s.cluster.Replicas
		config.AllowAtomicPublish = true // as in format 1, because every node creates the journal again, and must ask for the same
	} else {
		config.MaxMsgsPerSubject = math.MaxInt64   // any such limit halves the engine's files, each of which it reads and caches whole
		config.Duplicates = 100 * time.Millisecond // the least, because at its start the engine reads every record that is younger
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

// write stores a record. The expected sequence makes it fail if anyone else has written.
func (s *stream) write(ctx context.Context, record *nats.Msg) error {
	err := s.retry(ctx, len(record.Data), func(ctx context.Context) error {
		err := s.publish(ctx, record)
		if s.cluster != nil && hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) {
			return s.checkSlot(ctx, s.last+1)
		}
		return err
	})
	if err != nil {
		return s.errorf("write", err)
	}
	s.last++
	return nil
}

func (s *stream) expectLast() nats.Header {
	return nats.Header{jetstream.ExpectedLastSeqHeader: {strconv.FormatUint(s.last, 10)}}
}

func (s *stream) publish(ctx context.Context, record *nats.Msg) error {
	record.Header = s.expectLast()
	if s.cluster != nil {
		record.Header[epochHeader] = []string{s.epoch}
	}
	_, err := s.request(ctx, record)
	return err
}

// subjects returns how many records each subject has.
func (s *stream) subjects(ctx context.Context) (map[string]uint64, error) {
	subjects := map[string]uint64{}
	for offset := 0; ; {
		info, err := s.infoWith(ctx, fmt.Appendf(nil, `{"subjects_filter":">","offset":%d}`, offset))
		if err != nil || info == nil {
			return subjects, err
		}
		maps.Copy(subjects, info.State.Subjects)
		offset += len(info.State.Subjects)
		if len(info.State.Subjects) == 0 || uint64(offset) >= info.State.NumSubjects {
			return subjects, nil
		}
	}
}

// record is one that has been read. Its Coder is positioned after its number.
type record struct {
	*codec.Coder
	seq    uint64
	format uint8
}

// read visits the records from first to last that exist, in order.
func (s *stream) read(ctx context.Context, first, last uint64, visit func(record) error) error {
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
		for _, data := range records {
			if data[0] < firstFormat || data[0] > format {
				return s.errorf("read", fmt.Errorf("it has format %d, and this version reads formats up to %d: the store is newer, or damaged", data[0], format))
			}
			var seq uint64
			c := codec.Reader(data[1:])
			codec.Uint(c, &seq)
			if seq < first {
				return s.errorf("read", fmt.Errorf("the store is damaged: record %d is out of order", seq))
			}
			if seq > last {
				return nil
			}
			if err := errors.Join(visit(record{c, seq, data[0]}), c.Err()); err != nil {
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
