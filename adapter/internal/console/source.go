package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// source is the queue or the subscription that a request is about.
type source struct {
	admin.Queue
	broker *admin.Client
}

func (p *pageRequest) source() (s source, err error) {
	id, err := p.number("subscription")
	if err != nil {
		return s, err
	}
	s.broker, err = p.connect()
	if err != nil {
		return s, err
	}
	if id == 0 {
		name := cmp.Or(p.value("name"), p.value("queue"))
		s.Queue, err = s.broker.Queue(p.ctx, name)
		if err != nil {
			err = fmt.Errorf("queue %.255q: %w", name, err)
		}
		return s, err
	}
	all, err := s.broker.AllQueues(p.ctx)
	if err != nil {
		return s, err
	}
	i := slices.IndexFunc(all, func(q admin.Queue) bool { return q.ID == id && q.Subscription != nil })
	if i < 0 {
		return s, fault.New(fault.InvalidDestination, "there is no such subscription: it has ended, or was deleted")
	}
	s.Queue = all[i]
	return s, nil
}

func (s source) forBroker() admin.Source {
	if s.Subscription != nil {
		return admin.Source{ID: s.ID}
	}
	return admin.Source{Queue: s.Name}
}

func (s source) page() string { return pageOfQueue(s.Queue) }

func (s source) parameter() parameter {
	if s.Subscription != nil {
		return parameter{"subscription", formatNumber(s.ID)}
	}
	return parameter{"queue", s.Name}
}

// link returns the address of another page about the same queue or subscription.
func (s source) link(path string, namesAndValues ...string) string {
	own := s.parameter()
	return link(path, append(namesAndValues, own.Name, own.Value)...)
}

// enter puts a page under that of a queue or a subscription.
func (p *pageRequest) enter(s source) {
	section := button{Text: "Queues", Link: "/queues"}
	if s.Subscription != nil {
		section = button{Text: "Subscriptions", Link: "/subscriptions"}
	}
	p.frame.Section = section.Link
	p.frame.Trail = []button{section, {Text: nameOf(s.Queue), Link: s.page()}}
}

type sourcePage struct {
	Tags    []tag
	Buttons []button
	// Problem has a sentence for each symptom.
	Problem           string
	Figures, Settings []fact
	Depth, Rates      *graph
	In, Out           string

	ConsumerSearch searchForm
	Consumers      table
	// Messages is nil if the user may not read them, and for the DMQ, which has Dead instead.
	Messages *messageList
	States   []tab
	Dead     string
}

func (c *Console) showSource(p *pageRequest) error {
	s, err := p.source()
	if err != nil {
		return err
	}
	consumers, err := collect(s.broker.Consumers(p.ctx, s.forBroker()))
	if err != nil {
		return err
	}
	q := p.queueRow(s.Queue)
	lines := c.history.seriesOf(s.Queue, p.now)
	span := c.history.span(p.now)
	page := sourcePage{
		Tags: q.tags(), Buttons: p.sourceButtons(s), Problem: problem{symptoms: q.symptoms}.details(),
		Figures: figuresOf(s.Queue), Settings: termsOf(s.Queue),
		Depth: overlay(span, lines.depth), Rates: overlay(span, lines.in, lines.out),
		In: rateCell(q.trend.in, q.trend.hasRates).Text, Out: rateCell(q.trend.out, q.trend.hasRates).Text,
		ConsumerSearch: p.searchForm("search", "Search consumers"), Consumers: p.consumersOfSource(s, consumers),
	}
	page.ConsumerSearch.Action += "#consumers"
	p.enter(s)
	p.frame.Trail = p.frame.Trail[:1]
	p.frame.Refresh = refreshEvery
	status := http.StatusOK
	switch {
	case s.DMQ:
		page.Dead = textIf(p.rights.MayBrowseDead(), "/dmq")
	case p.rights.mayBrowse(s.Queue):
		page.States = p.stateTabs()
		page.Messages, err = p.listMessages(s)
		if errors.Is(err, jms.ErrInvalidSelector) {
			status = http.StatusBadRequest
		} else if err != nil {
			return err
		}
	}
	return p.showWithStatus(status, "source", nameOf(s.Queue), page)
}

func (p *pageRequest) sourceButtons(s source) (buttons []button) {
	if !p.rights.mayChange(s.Queue) {
		return nil
	}
	purge := button{Text: "Purge…", Link: s.link("/messages/confirm", "action", string(admin.Delete)), Tone: bad}
	switch sub := s.Subscription; {
	case sub != nil && sub.Durable:
		return []button{
			{Text: "Settings…", Link: s.link("/subscription/settings")}, purge,
			{Text: "Delete…", Link: s.link("/subscription/delete"), Tone: bad},
		}
	case sub != nil:
		return []button{purge}
	case s.DMQ: // nothing can send to it
		purge.Link = link("/dmq/confirm", "action", string(admin.Delete))
	default:
		buttons = append(buttons, p.switchButton(link("/queue/switch", "name", s.Name), "send", s.SendStopped))
	}
	// Nothing can receive from a transfer queue.
	if !s.Settings.IsTransfer() || s.ReceiveStopped {
		buttons = append(buttons, p.switchButton(link("/queue/switch", "name", s.Name), "receive", s.ReceiveStopped))
	}
	return append(buttons, button{Text: "Settings…", Link: link("/queue/settings", "name", s.Name)}, purge)
}

func figuresOf(q admin.Queue) []fact {
	return withValues(
		fact{Label: "Depth", Value: formatCount(q.Depth)},
		fact{Label: "In flight", Value: formatCount(q.InFlight)},
		fact{Label: "Delayed or retrying", Value: formatCount(q.Delayed)},
		fact{Label: "Waiting producers", Value: textIf(q.WaitingProducers > 0, formatCount(q.WaitingProducers))},
		fact{Label: "Waiting for room", Value: textIf(q.WaitingForRoom > 0, formatCount(q.WaitingForRoom))},
		fact{Label: "Size", Value: formatSize(q.Bytes)},
		fact{Label: "Consumers", Value: formatCount(q.Consumers)},
		fact{Label: "Oldest", Value: ageCell(q.OldestAge, q.Depth > q.Delayed).Text},
		fact{Label: "Longest hold", Value: textIf(q.LongestHold > 0, formatAge(q.LongestHold))},
	)
}

func termsOf(q admin.Queue) []fact {
	s := q.Settings
	sub := cmp.Or(q.Subscription, new(admin.Subscription))
	return withValues(
		fact{Label: "Topic", Value: sub.Topic},
		fact{Label: "Selector", Value: sub.Selector},
		fact{Label: "Client ID", Value: sub.ClientID},
		fact{Label: "Owner", Value: sub.Owner},
		fact{Label: "Goes to", Value: textIf(s.IsTransfer(), s.Transfer.Queue+" at "+s.Transfer.Peer)},
		fact{Label: "Delivery limit", Value: textIf(q.DeliveryLimit > 0, formatCount(q.DeliveryLimit))},
		fact{Label: "Most messages", Value: textIf(s.MaxMessages > 0, formatCount(s.MaxMessages))},
		fact{Label: "Most bytes", Value: textIf(s.MaxBytes > 0, formatSize(s.MaxBytes))},
		fact{Label: "Time to live", Value: textIf(s.TTL > 0, s.TTL.String())},
		fact{Label: "Mode", Value: textIf(s.Serial, "serial")},
	)
}
