package core

import (
	"cmp"

	"github.com/postbag/postbag/adapter/internal/keys"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
)

// keyedSends is the idempotency keys of one commit that are new, in order.
type keyedSends struct {
	messages []*Message
	firstIDs map[keys.Key]string
}

// firstWithKey returns the ID of an earlier message with the same key, or else notes this one's.
func (c *Core) firstWithKey(s *Step, m *Message, commit *keyedSends) (id string, found bool) {
	if m.key == (keys.Key{}) {
		return "", false
	}
	if id, found := c.keys.Find(m.key, c.keysLiveAfter(s)); found {
		return id, true
	}
	if id, found := commit.firstIDs[m.key]; found {
		return id, true
	}
	if commit.firstIDs == nil {
		commit.firstIDs = map[keys.Key]string{}
	}
	commit.firstIDs[m.key] = m.Envelope.ID
	commit.messages = append(commit.messages, m)
	return "", false
}

func (c *Core) keysLiveAfter(s *Step) int64 { return s.Wall - int64(c.options.IdempotencyWindow) }

func (c *Core) checkRoomForKeys(commit *keyedSends) error {
	limit := cmp.Or(c.options.MaxKeys, keys.Max)
	if len(commit.messages) == 0 || c.keys.Len()+len(commit.messages) <= limit {
		return nil
	}
	return &shortage{refusal: fault.New(fault.Full,
		"the broker remembers its maximum of %d idempotency keys: wait for some to end, or shorten idempotency_window (%v)", limit, c.options.IdempotencyWindow)}
}

func (c *Core) rememberKeys(s *Step, commit *keyedSends) {
	for _, m := range commit.messages {
		c.keys.Add(m.key, m.Envelope.ID, s.Wall, s.storeValue)
	}
}

func (c *Core) forgetKeys(s *Step) {
	for c.keys.ForgetOldest(c.keysLiveAfter(s), s.storeValue) {
		if c.env.OverBudget() {
			c.env.Later(c.forgetKeys)
			return
		}
	}
}

func (s *Step) storeValue(name string, value []byte) {
	s.Store(&store.SetValue{Name: name, Value: value})
}

// IdempotencyKeys returns how many are remembered.
func (c *Core) IdempotencyKeys() int { return c.keys.Len() }
