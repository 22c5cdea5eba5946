package console

import (
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms/admin"
)

var subscriptionList = list[queueRow]{
	id: "subscriptions", noun: "subscriptions", order: "-depth", key: queueRow.key,
	columns: append([]column[queueRow]{
		{"Subscription", nameColumn, func(q queueRow) cell {
			c := q.nameCell()
			s := q.Subscription
			c.Note = joinFacts(textIf(s.ClientID != "", "client ID "+s.ClientID), textIf(s.Owner != "", "owner "+s.Owner))
			return c
		}},
		{"Topic", wordColumn, func(q queueRow) cell {
			return cell{Text: q.Subscription.Topic, Code: keepStart(q.Subscription.Selector, previewBytes)}
		}},
	}, figureColumns...),
}

func (c *Console) showSubscriptions(p *pageRequest) error {
	rows, err := p.queueRows()
	if err != nil {
		return err
	}
	rows = slices.DeleteFunc(rows, func(q queueRow) bool { return q.Subscription == nil })
	page := queuesPage{Search: p.searchForm("search", "Search subscriptions"), Queues: p.queueTable(subscriptionList, rows)}
	if p.rights.maySubscribe() {
		page.Buttons = []button{{Text: "Create…", Link: "/subscription/create"}}
	}
	return p.showLive("queues", "Subscriptions", page)
}

const newSubscriptionTitle = "Create a durable subscription"

func (p *pageRequest) newSubscriptionForm() formPage {
	p.frame.Trail = []button{{Text: "Subscriptions", Link: "/subscriptions"}}
	form := formPage{
		Intro: "It keeps the topic's messages from now on. Its application must open it with the same values.",
		Inputs: []input{
			{Name: "name", Label: "Name", Required: true},
			{Name: "topic", Label: "Topic", Hint: "A name or a pattern.", Required: true},
			{Name: "selector", Label: "Selector", Hint: "Leave it empty for every message."},
			{Name: "client_id", Label: "Client ID", Hint: "A shared subscription needs none."},
			{Name: "shared", Label: "Shared", Hint: "It can have several consumers, as a Go handler's has.", IsCheckbox: true, Value: "true"},
		},
		Submit: button{Text: "Create", Link: "/subscription/create"}, Cancel: "/subscriptions",
	}
	form.Inputs = append(form.Inputs, p.ownerInput("", "Leave it empty, and it goes to the first user that opens it.")...)
	return form
}

// ownerInput is for an admin, on a broker with users.
func (p *pageRequest) ownerInput(owner, hint string) []input {
	if !p.rights.Admin || !p.frame.LoggedIn {
		return nil
	}
	return []input{{Name: "owner", Label: "Owner", Value: owner, Hint: hint}}
}

func (c *Console) showNewSubscription(p *pageRequest) error {
	return p.showForm(newSubscriptionTitle, p.newSubscriptionForm())
}

func (c *Console) createSubscription(p *pageRequest) error {
	broker, err := p.connect()
	if err != nil {
		return err
	}
	name := admin.DurableName{Name: p.trimmed("name"), ClientID: p.trimmed("client_id")}
	terms := admin.SubscriptionTerms{Topic: p.trimmed("topic"), Selector: p.trimmed("selector"), Shared: p.value("shared") != "", Owner: p.trimmed("owner")}
	if err := broker.CreateSubscription(p.ctx, name, terms); err != nil {
		return p.returnForm(newSubscriptionTitle, p.newSubscriptionForm(), err)
	}
	created, err := broker.Subscription(p.ctx, name)
	if err != nil {
		return err
	}
	return p.redirect(link(pageOfQueue(created), "done", "created"))
}

// durable is source for a page that needs a durable subscription.
func (p *pageRequest) durable() (source, admin.DurableName, error) {
	s, err := p.source()
	if err != nil {
		return s, admin.DurableName{}, err
	}
	p.enter(s)
	if s.Subscription == nil || !s.Subscription.Durable {
		return s, admin.DurableName{}, fault.New(fault.InvalidArgument, "%q is not a durable subscription", nameOf(s.Queue))
	}
	return s, admin.DurableName{Name: s.Name, ClientID: s.Subscription.ClientID}, nil
}

// limitsOf is empty for a user that does not administer the topic.
func (p *pageRequest) limitsOf(s source, update *admin.QueueUpdate) []setting {
	if !p.rights.MayAdminister(message.Destination{Topic: true, Name: s.Subscription.Topic}) {
		return nil
	}
	return settingsOf(s.Queue, update)
}

// oneLine is for a text field, from which a browser would drop each line break. That would join words, and count as a change.
var oneLine = strings.NewReplacer("\r\n", " ", "\r", " ", "\n", " ")

func (p *pageRequest) subscriptionForm(s source, limits []setting) formPage {
	const selectorHint = "It changes only while there is no consumer. The waiting messages that it does not match move to the dead message queue."
	const ownerHint = "That user gets the client ID and its other subscriptions too. Other users' consumers are disconnected."
	form := formPage{
		Facts:  withValues(fact{Label: "Topic", Value: s.Subscription.Topic}, fact{Label: "Client ID", Value: s.Subscription.ClientID}),
		Inputs: []input{{Name: "selector", Label: "Selector", Value: oneLine.Replace(s.Subscription.Selector), Hint: selectorHint}},
		Submit: button{Text: "Save", Link: s.link("/subscription/settings")}, Cancel: s.page(),
	}
	form.Inputs = append(form.Inputs, p.ownerInput(s.Subscription.Owner, ownerHint)...)
	form.Inputs = append(form.Inputs, inputsOf(limits)...)
	form.Hidden = p.shownValues(form.Inputs)
	return form
}

func (c *Console) showSubscriptionSettings(p *pageRequest) error {
	s, _, err := p.durable()
	if err != nil {
		return err
	}
	return p.showForm("Settings of "+s.Name, p.subscriptionForm(s, p.limitsOf(s, new(admin.QueueUpdate))))
}

func (c *Console) updateSubscription(p *pageRequest) error {
	s, name, err := p.durable()
	if err != nil {
		return err
	}
	var update admin.SubscriptionUpdate
	if p.hasChanged("selector") {
		update.Selector = new(p.trimmed("selector"))
	}
	if p.hasChanged("owner") {
		update.Owner = new(p.trimmed("owner"))
	}
	limits := p.limitsOf(s, &update.Settings)
	err = p.parseChanged(limits)
	if err == nil && update == (admin.SubscriptionUpdate{}) {
		return p.redirect(s.page())
	}
	if err == nil {
		err = s.broker.UpdateSubscription(p.ctx, name, update)
	}
	if err != nil {
		return p.returnForm("Settings of "+s.Name, p.subscriptionForm(s, limits), err)
	}
	return p.redirect(link(s.page(), "done", "updated"))
}

func (c *Console) confirmDeleteSubscription(p *pageRequest) error {
	s, _, err := p.durable()
	if err != nil {
		return err
	}
	return p.showForm("Delete the subscription "+s.Name+"?", formPage{
		Intro: "Its " + formatSome(s.Depth, "message") + " will be deleted with it, and it keeps no more. This cannot be undone.", Facts: termsOf(s.Queue),
		Submit: button{Text: "Delete the subscription", Link: s.link("/subscription/delete"), Tone: bad}, Cancel: s.page(),
	})
}

func (c *Console) deleteSubscription(p *pageRequest) error {
	s, name, err := p.durable()
	if err != nil {
		return err
	}
	if err := s.broker.DeleteSubscription(p.ctx, name); err != nil {
		return err
	}
	return p.redirect(link("/subscriptions", "done", "deleted"))
}
