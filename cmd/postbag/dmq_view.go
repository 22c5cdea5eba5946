package main

import (
	"slices"
	"strconv"
	"time"

	"github.com/postbag/postbag/dmq"
)

type entryObject struct {
	ID           string            `json:"id"`
	Origin       destinationObject `json:"origin"`
	Subscription string            `json:"subscription,omitempty"`
	Cause        dmq.Cause         `json:"cause"`
	Detail       string            `json:"detail"`
	Deliveries   int               `json:"deliveries"`
	Time         time.Time         `json:"time"`
	Message      messageObject     `json:"message"`
}

func newEntryObject(e *dmq.Entry) (entryObject, error) {
	m, err := newMessageObject(e.Message)
	return entryObject{
		ID: e.ID, Origin: newDestinationObject(e.Origin), Subscription: e.Subscription,
		Cause: e.Cause, Detail: e.Detail, Deliveries: e.Deliveries, Time: e.Time.UTC(), Message: m,
	}, err
}

var entryListing = listing[*dmq.Entry, entryObject]{
	header: []string{"ID", "DIED", "ORIGIN", "CAUSE", "DELIVERIES", "BODY", "DETAIL"},
	object: newEntryObject,
	row: func(e *dmq.Entry) ([]string, error) {
		body, err := plainBody(e.Message)
		return []string{
			e.ID, formatTime(e.Time), formatDestination(e.Origin), string(e.Cause), strconv.Itoa(e.Deliveries),
			preview(body, narrowPreview), preview(e.Detail, widePreview),
		}, err
	},
}

func printEntry(out *console, e *dmq.Entry) error {
	if out.asJSON {
		return entryListing.printObject(out, e)
	}
	messageRows, err := messageDetails(e.Message)
	if err != nil {
		return err
	}
	rows := append([][]string{
		{"ID", e.ID},
		{"Died", formatTime(e.Time)},
		{"Origin", formatDestination(e.Origin)},
		{"Subscription", e.Subscription},
		{"Cause", string(e.Cause)},
		{"Deliveries", strconv.Itoa(e.Deliveries)},
		{"Detail", e.Detail},
	}, messageRows...)
	return out.printRows(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
}

// repairObject is an entry that was re-registered, as MessageID, or deleted.
type repairObject struct {
	ID        string `json:"id"`
	MessageID string `json:"message_id,omitempty"`
	Deleted   bool   `json:"deleted,omitempty"`
}

func (r repairObject) String() string {
	if r.Deleted {
		return "deleted " + r.ID
	}
	return "re-registered " + r.ID + " as " + r.MessageID
}
