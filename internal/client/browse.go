package client

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/selector"
	"github.com/postbag/postbag/internal/wire"
)

// Browse yields a queue's messages, a page at a time. An error is the last item.
func (s *Session) Browse(ctx context.Context, request wire.Browse) iter.Seq2[Stored, error] {
	return func(yield func(Stored, error) bool) {
		for browse, done := request, false; !done; {
			page, err := s.page(ctx, browse)
			if err != nil {
				yield(Stored{}, err)
				return
			}
			for i, m := range page.Messages {
				stored, err := decodeStored(m)
				if i < len(page.Statuses) {
					stored.Status = &page.Statuses[i]
				}
				if !yield(stored, err) || err != nil {
					return
				}
			}
			browse.After = page.Next
			done = page.Done
		}
	}
}

func (s *Session) page(ctx context.Context, browse wire.Browse) (*wire.Page, error) {
	result, err := s.Ask(ctx, &browse)
	if err != nil {
		return nil, err
	}
	return wire.DecodePage(result)
}

// Queues returns the figures of one queue, or of several.
func (s *Session) Queues(ctx context.Context, list wire.ListQueues) (queues []wire.QueueInfo, err error) {
	result, err := s.Ask(ctx, &list)
	if err == nil {
		err = json.Unmarshal(result, &queues)
	}
	return queues, err
}

// CheckSelector finds a mistake at once, whether or not the broker is there.
func CheckSelector(text string) error {
	if _, err := selector.Compile(text); err != nil {
		return fault.New(fault.InvalidSelector, "%w", err)
	}
	return nil
}
