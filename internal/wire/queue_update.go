package wire

import (
	"time"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
)

// UpdateQueue changes some of a queue's own settings.
type UpdateQueue struct {
	Name   string      `json:"name"`
	Update QueueUpdate `json:"update"`
}

func (m *UpdateQueue) code(c *codec.Coder) { codeJSON(c, m) }

// QueueUpdate has new values for QueueSettings. A nil field changes nothing.
type QueueUpdate struct {
	MaxMessages    *int           `json:"max_messages,omitempty"`
	MaxBytes       *int64         `json:"max_bytes,omitempty"`
	TTL            *time.Duration `json:"ttl,omitempty"`
	MaxDeliveryNum *int           `json:"max_delivery_num,omitempty"`
	Serial         *bool          `json:"serial,omitempty"`

	Lifetime           *time.Duration `json:"lifetime,omitempty"`
	ResendInterval     *time.Duration `json:"resend_interval,omitempty"`
	ResendCount        *int           `json:"resend_count,omitempty"`
	LongResendInterval *time.Duration `json:"long_resend_interval,omitempty"`
}

// AppliedTo returns the settings with the new values.
func (u QueueUpdate) AppliedTo(s QueueSettings) QueueSettings {
	setIfGiven(&s.MaxMessages, u.MaxMessages)
	setIfGiven(&s.MaxBytes, u.MaxBytes)
	setIfGiven(&s.TTL, u.TTL)
	setIfGiven(&s.MaxDeliveryNum, u.MaxDeliveryNum)
	setIfGiven(&s.Serial, u.Serial)
	setIfGiven(&s.Transfer.Lifetime, u.Lifetime)
	setIfGiven(&s.Transfer.ResendInterval, u.ResendInterval)
	setIfGiven(&s.Transfer.ResendCount, u.ResendCount)
	setIfGiven(&s.Transfer.LongResendInterval, u.LongResendInterval)
	return s
}

func setIfGiven[T any](setting, given *T) {
	if given != nil {
		*setting = *given
	}
}

// CheckLimits reports a limit that is out of range.
func (s QueueSettings) CheckLimits() error {
	switch {
	case s.MaxMessages < 0 || s.MaxBytes < 0 || s.TTL < 0:
		return fault.New(fault.InvalidArgument, "max_messages, max_bytes and ttl cannot be negative")
	case s.MaxDeliveryNum < NoDeliveryLimit || s.MaxDeliveryNum > MaxDeliveryLimit:
		return fault.New(fault.InvalidArgument, "max_delivery_num %d is not between 0 and %d", s.MaxDeliveryNum, MaxDeliveryLimit)
	}
	return nil
}

// CheckChange reports what only a restart can change.
func (t TransferSettings) CheckChange(next TransferSettings) error {
	switch {
	case (t.Peer == "") != (next.Peer == ""):
		return fault.New(fault.IllegalState, "a restart is needed to change between a local queue and a transfer queue")
	case t.Peer != next.Peer || t.Queue != next.Queue || t.InOrder != next.InOrder:
		return fault.New(fault.IllegalState, "a restart is needed to change transfer.peer, transfer.queue or transfer.qos")
	}
	return nil
}
