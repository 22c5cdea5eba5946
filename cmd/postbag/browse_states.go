package main

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/display"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// allStates is the value of --state that leaves no message out.
const allStates admin.State = "all"

var states = []admin.State{admin.Ready, admin.Delayed, admin.Retrying, admin.InFlight, admin.Prepared, admin.InDoubt, admin.PendingDead}

const statesHelp = "ready, delayed, retrying, in_flight, prepared, in_doubt or pending_dead"

func (o *browseOptions) addFlags(cmd *cobra.Command) {
	parsedFlag(cmd, &o.count, "count", parseIntFrom(1), "list up to `N` messages (default all)")
	selectorFlag(cmd, &o.selector)
	choiceFlag(cmd, &o.state, "state", "list in order of arrival, with each one's state, the messages in `STATE`: all, "+statesHelp, append(slices.Clone(states), allStates)...)
}

// listWithStates lists the messages of a queue or a subscription, which place names.
func (o *browseOptions) listWithStates(ctx context.Context, conn *connection, out *console, from admin.Source, place string) error {
	query := admin.MessageQuery{Selector: o.selector, Limit: o.count}
	ifEmpty := "no messages in " + place
	if o.state != allStates {
		query.State = o.state
	}
	if query.State != "" || query.Selector != "" {
		ifEmpty += " match"
	}
	if !out.asJSON {
		query.MaxBody = previewBytes
	}
	if err := jmsHook.Session(conn.session).Require(client.MessageStates); err != nil {
		return err
	}
	return stateListing.print(out, whileAnswering(ctx, conn, func(ctx context.Context) iter.Seq2[admin.StoredMessage, error] {
		return conn.admin.Messages(ctx, from, query)
	}), ifEmpty)
}

// storedObject is a message with what its queue knows of it.
type storedObject struct {
	messageObject
	State             admin.State     `json:"state"`
	Due               time.Time       `json:"due,omitzero"`
	Holder            *admin.Identity `json:"holder,omitempty"`
	HeldSeconds       float64         `json:"held_seconds,omitempty"`
	Detail            string          `json:"detail,omitempty"`
	PossiblyProcessed bool            `json:"possibly_processed,omitempty"`
}

var stateListing = listing[admin.StoredMessage, storedObject]{
	header: []string{"ID", "SENT", "STATE", "DELIVERIES", "BODY", "DETAIL"},
	object: func(m admin.StoredMessage) (storedObject, error) {
		object, err := newMessageObject(m.Message)
		return storedObject{object, m.State, m.Due.UTC(), m.Holder, m.HeldFor.Seconds(), m.Detail, m.PossiblyProcessed}, err
	},
	row: func(m admin.StoredMessage) ([]string, error) {
		body, err := plainBody(m.Message)
		if kind := m.Message.Kind(); m.Cut && (kind == jms.KindMap || kind == jms.KindStream) {
			body = fmt.Sprintf("(%s, %s)", kind, formatSize(int64(m.Size)))
		}
		deliveries := m.Message.DeliveryCount()
		if m.State != admin.InFlight {
			deliveries-- // the count is that of the next delivery
		}
		return []string{
			m.Message.ID(), display.Time(m.Message.Timestamp()), string(m.State), strconv.Itoa(deliveries), preview(body, narrowPreview), formatStatus(m),
		}, err
	},
}

func formatStatus(m admin.StoredMessage) string {
	var facts []string
	switch {
	case m.State == admin.InFlight && m.Holder != nil:
		facts = append(facts, fmt.Sprintf("held for %v by %s", formatSpan(m.HeldFor), formatIdentity(*m.Holder)))
	case m.State == admin.InFlight:
		facts = append(facts, fmt.Sprintf("held for %v by another user", formatSpan(m.HeldFor)))
	case m.State == admin.Prepared:
		facts = append(facts, fmt.Sprintf("held for %v by an XA transaction", formatSpan(m.HeldFor)))
	case !m.Due.IsZero():
		facts = append(facts, "due "+display.Time(m.Due))
	case m.State == admin.Retrying:
		facts = append(facts, "waits for room where its handler sends")
	}
	if m.Detail != "" {
		facts = append(facts, preview(m.Detail, 2*widePreview))
	}
	return strings.Join(facts, "; ")
}

func formatIdentity(who admin.Identity) string {
	facts := slices.DeleteFunc([]string{who.User, who.ClientID, who.Address, who.Program}, func(fact string) bool { return fact == "" })
	return fmt.Sprintf("connection %s (%s)", who.ID, strings.Join(facts, ", "))
}

func formatSpan(span time.Duration) string { return span.Round(time.Second).String() }
