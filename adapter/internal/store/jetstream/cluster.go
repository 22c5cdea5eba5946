package jetstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/postbag/postbag/internal/codec"
)

// Cluster describes streams on servers that come and go, and which an earlier
// master may still be writing to.
type Cluster struct {
	Replicas int
	// Lease, if set, is how soon after this master's last write another may start.
	Lease time.Duration
	// StreamFlush, if known, is how long a write may be flushed in the Raft log alone.
	StreamFlush time.Duration
	// AcceptGaps carries on past a gap, as FlushInterval allows on a single server. Here
	// a gap may be the last master's doing, and gone at the next reading.
	AcceptGaps bool
}

const (
	// epochHeader tells a master's own records from another's.
	epochHeader = "Postbag-Epoch"
	// firstTry is how long a request waits before it is made again. Each further try waits twice as long.
	firstTry   = 250 * time.Millisecond
	longestTry = 4 * time.Second
	// slowestRate is the bytes a second below which a write is taken for lost.
	slowestRate = 4 << 20
)

var errDeposed = errors.New("another master has written to it")

// retry repeats a request until it succeeds. A cluster drops requests while it
// elects a leader, and its errors do not say which will pass.
func (s *stream) retry(ctx context.Context, bytes int, request func(context.Context) error) error {
	if s.cluster == nil {
		return request(ctx)
	}
	extra := time.Duration(bytes) * time.Second / slowestRate
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(s.timeout, engineTimeout)+extra)
	defer cancel()
	for wait := firstTry; ; {
		try, cancel := context.WithTimeout(ctx, wait+extra)
		err := request(try)
		cancel()
		if err == nil || errors.Is(err, errDeposed) || isRefusal(err) || s.conn.IsClosed() {
			return err
		}
		// A look-up, which moves no bytes, is answered at once or never.
		if errors.Is(err, context.DeadlineExceeded) {
			wait = min(2*wait, longestTry)
			if bytes == 0 {
				wait = min(wait, 2*firstTry)
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the cluster did not carry it out in time: %w", err)
		case <-time.After(firstTry / 10):
		}
	}
}

func hasCode(err error, code jetstream.ErrorCode) bool {
	answer, ok := errors.AsType[*jetstream.APIError](err)
	return ok && answer.ErrorCode == code
}

// isRefusal reports whether a cluster will say the same if it is asked again at once.
func isRefusal(err error) bool {
	const noPeers, noResources, tooManyStreams, noStorage = 10005, 10023, 10027, 10047
	answer, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains([]jetstream.ErrorCode{noPeers, noResources, tooManyStreams, noStorage}, answer.ErrorCode)
}

// confirm asks the leader, because a stream that exists is created again even without one.
func (s *stream) confirm(ctx context.Context) error {
	info, err := s.info(ctx)
	switch {
	case err != nil:
		return err
	case info == nil:
		return s.errorf("create", jetstream.ErrStreamNotFound)
	}
	s.last = info.State.LastSeq
	return nil
}

// checkSlot follows a write that did not have the expected sequence, which means
// either that an earlier try was stored or that this master is deposed.
func (s *stream) checkSlot(ctx context.Context, seq uint64) error {
	record, err := s.fromLeader(ctx, seq)
	switch {
	case err != nil:
		return err
	case record == nil:
		return errors.New("it has records that this master does not know, or a write is still on its way")
	case record.Sequence != seq || record.epoch() != s.epoch:
		return errDeposed
	}
	return nil
}

type storedRecord struct {
	Sequence uint64 `json:"seq"`
	Header   []byte `json:"hdrs"`
	Data     []byte `json:"data"`
}

func (r *storedRecord) epoch() string {
	header, _ := nats.DecodeHeadersMsg(r.Header) // without one, it is not ours
	return header.Get(epochHeader)
}

// fromLeader returns the first record from a number on, or nil.
func (s *stream) fromLeader(ctx context.Context, first uint64) (*storedRecord, error) {
	response, err := s.request(ctx, &nats.Msg{
		Subject: "$JS.API.STREAM.MSG.GET." + s.name,
		Data:    fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q}`, first, s.subject("*")),
	})
	if hasCode(err, jetstream.JSErrCodeMessageNotFound) {
		return nil, nil
	}
	var answer struct {
		Message *storedRecord `json:"message"`
	}
	if err == nil {
		err = json.Unmarshal(response, &answer)
	}
	return answer.Message, err
}

// RecordNumber returns the place in its stream that a record was written for, or 0.
func RecordNumber(record []byte) (seq uint64) {
	if len(record) > 0 {
		codec.Uint(codec.Reader(record[1:]), &seq)
	}
	return seq
}

// fetchVerified is fetch on a cluster, where any replica may answer a bulk read.
// One that lags can leave records out, but has none that differ. So consecutive
// records are believed, and the leader is asked about each gap.
func (s *stream) fetchVerified(ctx context.Context, first uint64, count int) ([][]byte, error) {
	bulk, cancel := context.WithTimeout(ctx, 4*firstTry)
	defer cancel()
	records, _ := s.fetch(bulk, first, count) // the leader stands in
	consecutive := 0
	for ; consecutive < len(records); consecutive++ {
		if RecordNumber(records[consecutive]) != first+uint64(consecutive) {
			break
		}
	}
	if consecutive > 0 {
		return records[:consecutive], nil
	}
	var record *storedRecord
	err := s.retry(ctx, 1, func(ctx context.Context) (err error) {
		record, err = s.fromLeader(ctx, first)
		return err
	})
	if record == nil || len(record.Data) == 0 {
		return nil, err
	}
	return [][]byte{record.Data}, nil
}

// info is answered by the stream's leader.
func (s *stream) info(ctx context.Context) (*jetstream.StreamInfo, error) {
	return s.infoWith(ctx, nil)
}

func (s *stream) infoWith(ctx context.Context, request []byte) (info *jetstream.StreamInfo, err error) {
	err = s.retry(ctx, len(request), func(ctx context.Context) error {
		response, err := s.request(ctx, &nats.Msg{Subject: "$JS.API.STREAM.INFO." + s.name, Data: request})
		if hasCode(err, jetstream.JSErrCodeStreamNotFound) {
			info = nil
			return nil
		}
		if err == nil {
			err = json.Unmarshal(response, &info)
		}
		// A follower answers for a stream that has long had no leader.
		if err == nil && info.Cluster != nil && info.Cluster.Leader == "" {
			return errors.New("it has no leader")
		}
		return err
	})
	if err != nil {
		return nil, s.errorf("look up", err)
	}
	return info, nil
}

// listFromLeaders asks each stream by itself, because a cluster's own listing
// leaves out those that are electing. A queue's that stays without a leader is
// noted as unanswered: it may be new, and hold nothing that the journal lacks.
func (r *recovery) listFromLeaders(ctx context.Context, js jetstream.JetStream) ([]*jetstream.StreamInfo, error) {
	var names []string
	err := r.checkpoints.chain.log.retry(ctx, 0, func(ctx context.Context) error {
		listing := js.StreamNames(ctx)
		names = nil
		for name := range listing.Name() {
			if _, hasPacks := packStreamID(name); hasPacks || name == stateStream {
				names = append(names, name)
			}
		}
		return listing.Err()
	})
	const parallelLookups = 16
	infos := make([]*jetstream.StreamInfo, len(names))
	lookups, ctx := errgroup.WithContext(ctx)
	lookups.SetLimit(parallelLookups)
	for i, name := range names {
		lookups.Go(func() (err error) {
			const longestElection = 12 * time.Second
			asked := r.queueLogs.stream(name)
			id, isQueue := packStreamID(name)
			isQueue = isQueue && id != sharedID
			if isQueue {
				asked.timeout = longestElection
			}
			infos[i], err = asked.info(ctx)
			if err == nil || !isQueue || ctx.Err() != nil {
				return err
			}
			r.queueLogs.mu.Lock()
			defer r.queueLogs.mu.Unlock()
			r.unanswered[id] = err
			return nil
		})
	}
	return infos, cmp.Or(err, lookups.Wait())
}
