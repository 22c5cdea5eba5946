package wire

import "github.com/postbag/postbag/internal/codec"

// DurableName identifies a durable subscription.
type DurableName struct {
	Name     string `json:"name"`
	ClientID string `json:"client_id"`
}

// CreateSubscription creates a durable subscription. It succeeds if one exists with the same terms.
type CreateSubscription struct {
	DurableName
	Topic    string `json:"topic"`
	Selector string `json:"selector,omitempty"`
	Shared   bool   `json:"shared,omitempty"`
	Owner    string `json:"owner,omitempty"`
}

// UpdateSubscription changes the terms that are not nil.
type UpdateSubscription struct {
	DurableName
	// Owner gets the client ID and that ID's other subscriptions too. With "", each goes to the next user that opens it.
	Owner    *string     `json:"owner,omitempty"`
	Selector *string     `json:"selector,omitempty"`
	Settings QueueUpdate `json:"settings,omitzero"`
}

// PurgeSubscription is PurgeQueue for a durable subscription.
type PurgeSubscription struct{ DurableName }

// DeleteSubscription is Unsubscribe for any client ID.
type DeleteSubscription struct{ DurableName }

func (m *CreateSubscription) code(c *codec.Coder) { codeJSON(c, m) }
func (m *UpdateSubscription) code(c *codec.Coder) { codeJSON(c, m) }
func (m *PurgeSubscription) code(c *codec.Coder)  { codeJSON(c, m) }
func (m *DeleteSubscription) code(c *codec.Coder) { codeJSON(c, m) }
