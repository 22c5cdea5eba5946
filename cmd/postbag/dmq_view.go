package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/display"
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
			e.ID, display.Time(e.Time), formatDestination(e.Origin), string(e.Cause), strconv.Itoa(e.Deliveries),
			preview(body, narrowPreview), preview(e.Detail, widePreview),
		}, err
	},
}

type groupObject struct {
	Group  map[string]string `json:"group"`
	Count  int               `json:"count"`
	Oldest time.Time         `json:"oldest"`
	Newest time.Time         `json:"newest"`
	Detail string            `json:"detail"`
}

func groupListing(keys []groupKey) listing[*deadGroup, groupObject] {
	var header []string
	for _, key := range keys {
		kind, argument, _ := strings.Cut(key.name, ":")
		header = append(header, cmp.Or(argument, strings.ToUpper(kind)))
	}
	header = append(header, "COUNT", "OLDEST", "NEWEST")
	if !slices.ContainsFunc(keys, func(key groupKey) bool { return key.name == "detail" }) {
		header = append(header, "LAST DETAIL")
	}
	return listing[*deadGroup, groupObject]{
		header: header,
		object: func(g *deadGroup) (groupObject, error) {
			values := map[string]string{}
			for i, key := range keys {
				values[key.name] = g.values[i]
			}
			return groupObject{values, g.count, g.oldest.UTC(), g.newest.UTC(), g.detail}, nil
		},
		row: func(g *deadGroup) (cells []string, _ error) {
			for _, value := range g.values {
				cells = append(cells, cmp.Or(preview(value, widePreview), "-"))
			}
			cells = append(cells, strconv.Itoa(g.count), display.Time(g.oldest), display.Time(g.newest), preview(g.detail, widePreview))
			return cells[:len(header)], nil
		},
	}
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
		{"Died", display.Time(e.Time)},
		{"Origin", formatDestination(e.Origin)},
		{"Subscription", e.Subscription},
		{"Cause", string(e.Cause)},
		{"Deliveries", strconv.Itoa(e.Deliveries)},
		{"Detail", e.Detail},
	}, messageRows...)
	return out.printRows(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
}
