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

func (c *Console) showQueues(p *pageRequest) error {
	if !p.frame.Status.Ready {
		return c.showLinks(p)
	}
	broker, err := p.connect()
	if err != nil {
		return err
	}
	all, err := broker.AllQueues(p.ctx)
	if err != nil {
		return err
	}
	page := queuesPage{Search: p.value("search")}
	now := time.Now()
	for _, q := range all {
		rows, name := &page.Queues, q.Name
		if q.Subscription != nil {
			rows = &page.Subscriptions
			name = q.Subscription.Topic + " " + q.Name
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
	p.frame.Live = true
	return show(p, "queues", "Queues", page)
}

type queuePage struct {
	queueRow
	MayAdminister bool
	Selector      string
	Messages      []messageView
	// Problem is why there are no messages, and Next the page with more.
	Problem, Next string
}

func (c *Console) showQueue(p *pageRequest) error {
	name := p.value("name")
	after, err := p.number("after")
	err = cmp.Or(err, message.CheckName(name))
	if err != nil {
		return err
	}
	broker, err := p.connect()
	if err != nil {
		return err
	}
	q, err := broker.Queue(p.ctx, name)
	if err != nil {
		return err
	}
	rights := p.frame.Rights
	if q.DMQ {
		rights = rights.On(name)
	}
	page := queuePage{
		queueRow: queueRow{q, c.history.trendOf(q, time.Now())}, Selector: p.value("selector"),
		MayAdminister: rights.MayAdminister(message.Destination{Name: name}),
	}
	var more bool
	page.Messages, more, err = p.list(queueListing(name, admin.MessageQuery{Selector: page.Selector, After: after}))
	if err != nil {
		page.Problem = err.Error()
	} else if more {
		page.Next = link("/queue", "name", name, "selector", page.Selector, "after", page.Messages[maxMessageRows-1].Number)
	}
	return show(p, "queue", name, page)
}

// list returns one page of messages, and whether there are more.
func (p *pageRequest) list(list listing) (messages []messageView, more bool, err error) {
	err = p.browse(list, func(m admin.StoredMessage) bool {
		more = len(messages) == maxMessageRows
		if !more {
			messages = append(messages, previewOf(m))
		}
		return !more
	})
	return messages, more, err
}

func (c *Console) showMessage(p *pageRequest) error {
	number, err := p.number("number")
	if err != nil {
		return err
	}
	number = max(number, 1)
	m, err := p.one(queueListing(p.value("queue"), admin.MessageQuery{After: number - 1, Through: number}))
	if err != nil {
		return err
	}
	return show(p, "message", m.ID, m)
}

func (p *pageRequest) one(list listing) (found *messageView, err error) {
	err = p.browse(list, func(m admin.StoredMessage) bool {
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
func (p *pageRequest) applySwitch(stop, start switcher) error {
	verb, word, _ := strings.Cut(p.value("switch"), " ")
	apply := map[string]switcher{"stop": stop, "start": start}[verb]
	direction, known := directions[word]
	if apply == nil || !known {
		return fault.New(fault.InvalidArgument, "the form does not say what to stop or start")
	}
	broker, err := p.connect()
	if err != nil {
		return err
	}
	return apply(broker, p.ctx, p.value("name"), direction)
}

func (c *Console) switchQueue(p *pageRequest) error {
	if err := p.applySwitch((*admin.Client).StopQueue, (*admin.Client).StartQueue); err != nil {
		return err
	}
	return p.redirect(link("/queue", "name", p.value("name")))
}
