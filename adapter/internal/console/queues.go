package console

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms/admin"
)

// The most rows on a page.
const maxQueueRows, maxMessageRows = 200, 50

type queueRow struct {
	admin.Queue
	Trend trend
}

type queuesPage struct {
	Search                string
	DMQ                   *admin.Queue
	Queues, Subscriptions []queueRow
	Hidden                int
}

func (c *Console) showQueues(v *visit) error {
	if !v.frame.Status.Ready {
		return c.showLinks(v)
	}
	broker, err := v.connect()
	if err != nil {
		return err
	}
	all, err := broker.AllQueues(v.ctx)
	if err != nil {
		return err
	}
	page, now := queuesPage{Search: v.value("search")}, time.Now()
	for _, q := range all {
		rows, name := &page.Queues, q.Name
		if q.Subscription != nil {
			rows, name = &page.Subscriptions, q.Subscription.Topic+" "+q.Name
		}
		if q.DMQ {
			page.DMQ = &q
		}
		switch {
		case message.IsTemporary(name) || !strings.Contains(strings.ToLower(name), strings.ToLower(page.Search)):
		case len(*rows) == maxQueueRows:
			page.Hidden++
		default:
			*rows = append(*rows, queueRow{q, c.history.trendOf(q, now)})
		}
	}
	v.frame.Live = true
	return show(v, "queues", "Queues", page)
}

type queuePage struct {
	queueRow
	MayAdminister bool
	Selector      string
	Messages      []messageView
	// Problem is why there are no messages, and Next the page with more.
	Problem, Next string
}

func (c *Console) showQueue(v *visit) error {
	name := v.value("name")
	after, err := v.number("after")
	if err = cmp.Or(err, message.CheckName(name)); err != nil {
		return err
	}
	broker, err := v.connect()
	if err != nil {
		return err
	}
	q, err := broker.Queue(v.ctx, name)
	if err != nil {
		return err
	}
	rights := v.frame.Rights
	if q.DMQ {
		rights = rights.On(name)
	}
	page := queuePage{
		queueRow: queueRow{q, c.history.trendOf(q, time.Now())}, Selector: v.value("selector"),
		MayAdminister: rights.MayAdminister(message.Destination{Name: name}),
	}
	var more bool
	page.Messages, more, err = v.list(queueListing(name, admin.MessageQuery{Selector: page.Selector, After: after}))
	if err != nil {
		page.Problem = err.Error()
	} else if more {
		page.Next = link("/queue", "name", name, "selector", page.Selector, "after", page.Messages[maxMessageRows-1].Number)
	}
	return show(v, "queue", name, page)
}

// list returns one page of messages, and whether there are more.
func (v *visit) list(list listing) (messages []messageView, more bool, err error) {
	err = v.browse(list, func(m admin.StoredMessage) bool {
		if more = len(messages) == maxMessageRows; !more {
			messages = append(messages, previewOf(m))
		}
		return !more
	})
	return messages, more, err
}

func (c *Console) showMessage(v *visit) error {
	number, err := v.number("number")
	if err != nil {
		return err
	}
	number = max(number, 1)
	m, err := v.one(queueListing(v.value("queue"), admin.MessageQuery{After: number - 1, Through: number}))
	if err != nil {
		return err
	}
	return show(v, "message", m.ID, m)
}

func (v *visit) one(list listing) (found *messageView, err error) {
	err = v.browse(list, func(m admin.StoredMessage) bool {
		found = new(viewOf(m))
		return false
	})
	if err == nil && found == nil {
		err = fault.New(fault.NoMessage, "the message is no longer there")
	}
	return found, err
}

// A switcher is a method of admin.Client that stops or starts something.
type switcher func(*admin.Client, context.Context, string, admin.Direction) error

var directions = map[string]admin.Direction{"send": admin.Send, "receive": admin.Receive}

// applySwitch acts on a button such as "stop send".
func (v *visit) applySwitch(stop, start switcher) error {
	verb, word, _ := strings.Cut(v.value("switch"), " ")
	apply := map[string]switcher{"stop": stop, "start": start}[verb]
	direction, known := directions[word]
	if apply == nil || !known {
		return fault.New(fault.InvalidArgument, "the form does not say what to stop or start")
	}
	broker, err := v.connect()
	if err != nil {
		return err
	}
	return apply(broker, v.ctx, v.value("name"), direction)
}

func (c *Console) switchQueue(v *visit) error {
	if err := v.applySwitch((*admin.Client).StopQueue, (*admin.Client).StartQueue); err != nil {
		return err
	}
	return v.redirect(link("/queue", "name", v.value("name")))
}
