package console

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// settlement is one of an operator's decisions on an XA transaction.
type settlement struct {
	verb, intro, warning string
	carryOut             func(*admin.Client, context.Context, string) error
}

const heuristicWarning = "If its manager has decided otherwise for the database, the work is half done. Look in the manager's log first. " +
	"A connection whose open consumer has received its messages is closed."

var settlements = []settlement{
	{"Commit", "Its sends are delivered, and its received messages are deleted.", heuristicWarning, (*admin.Client).CommitTransaction},
	{"Roll back", "Its sends are dropped, and its received messages are delivered again.", heuristicWarning, (*admin.Client).RollBackTransaction},
	{"Forget", "Its messages are settled already.", "Its manager will not learn what an operator decided.", (*admin.Client).ForgetTransaction},
}

func isPrepared(t admin.Transaction) bool { return t.State == string(wire.BranchPrepared) }

func settlementsOf(t admin.Transaction) []settlement {
	if isPrepared(t) {
		return settlements[:2]
	}
	return settlements[2:]
}

func (s settlement) link(xid string) string {
	return link("/transaction/settle", "xid", xid, "action", s.verb)
}

func joinNames(destinations []jms.Destination) string {
	var names []string
	for _, d := range destinations {
		names = append(names, destinationOf(d).Name)
	}
	return strings.Join(names, ", ")
}

func workCell(count int, destinations []jms.Destination) cell {
	c := countIf(count > 0, count)
	c.Note = joinNames(destinations)
	return c
}

func (p *pageRequest) transactionList() list[admin.Transaction] {
	return list[admin.Transaction]{
		id: "transactions", noun: "transactions", order: "prepared", key: func(t admin.Transaction) string { return t.XID },
		columns: []column[admin.Transaction]{
			{"XID", nameColumn, func(t admin.Transaction) cell {
				switch {
				case !isPrepared(t):
					return cell{Text: t.XID, Tags: []tag{{strings.ReplaceAll(t.State, "_", " ") + " by an operator", warning}}}
				case t.Age > preparedTooLong:
					return cell{Text: t.XID, Tags: []tag{{"in doubt", bad}}}
				}
				return textCell(t.XID)
			}},
			{"Prepared", timeColumn, func(t admin.Transaction) cell { return timeCell(t.Prepared) }},
			{"Owner", wordColumn, func(t admin.Transaction) cell { return textCell(t.Owner) }},
			{"Receives", numberColumn, func(t admin.Transaction) cell { return workCell(t.Receives, t.From) }},
			{"Sends", numberColumn, func(t admin.Transaction) cell { return workCell(t.Sends, t.To) }},
			{"", buttonsColumn, func(t admin.Transaction) (c cell) {
				for _, s := range settlementsOf(t) {
					if p.rights.Admin {
						c.Buttons = append(c.Buttons, button{Text: s.verb + "…", Link: s.link(t.XID), Tone: bad})
					}
				}
				return c
			}},
		},
	}
}

// transactions returns them all, since the broker bounds their number.
func (p *pageRequest) transactions() (all []admin.Transaction, err error) {
	broker, err := p.connect()
	if err != nil {
		return nil, err
	}
	for t, err := range broker.Transactions(p.ctx) {
		if err != nil {
			return nil, err
		}
		all = append(all, t)
	}
	return all, nil
}

func (c *Console) showTransactions(p *pageRequest) error {
	all, err := p.transactions()
	if err != nil {
		return err
	}
	return p.showLive("list", "XA transactions", listPage{
		Tabs: p.connectionTabs(), Search: p.searchForm("search", "Search transactions"), Table: p.transactionList().table(p, all),
	})
}

// transactionProblems has at most one, for all that are in doubt.
func (p *pageRequest) transactionProblems() ([]problem, error) {
	all, err := p.transactions()
	old := slices.DeleteFunc(all, func(t admin.Transaction) bool { return !isPrepared(t) || t.Age <= preparedTooLong })
	if len(old) == 0 {
		return nil, err
	}
	found := problem{subject: cell{Text: "XA transactions", Link: "/transactions"}}
	for _, t := range old {
		found.messages += t.Sends + t.Receives
	}
	detail := fmt.Sprintf("No manager has finished %s in over %s.", formatSome(len(old), "prepared transaction"), formatAge(preparedTooLong))
	found.symptoms = []symptom{{brokerWarning, "transaction in doubt", detail}}
	return []problem{found}, nil
}

func (p *pageRequest) chosenSettlement() (settlement, error) {
	at := slices.IndexFunc(settlements, func(s settlement) bool { return s.verb == p.value("action") })
	if at < 0 {
		return settlement{}, fault.New(fault.InvalidArgument, "the address names no action")
	}
	return settlements[at], nil
}

func (c *Console) confirmSettle(p *pageRequest) error {
	p.frame.Trail = []button{{Text: "XA transactions", Link: "/transactions"}}
	s, err := p.chosenSettlement()
	if err != nil {
		return err
	}
	all, err := p.transactions()
	if err != nil {
		return err
	}
	at := slices.IndexFunc(all, func(t admin.Transaction) bool { return t.XID == p.value("xid") })
	if at < 0 {
		return fault.New(fault.NoMessage, "there is no such transaction: its manager may have finished it")
	}
	t := all[at]
	return p.showForm(s.verb+" this transaction?", formPage{
		Intro: s.intro, Warnings: []string{s.warning},
		Facts: withValues(
			fact{Label: "XID", Value: t.XID}, fact{Label: "Prepared", Value: formatTime(t.Prepared)}, fact{Label: "Owner", Value: t.Owner},
			fact{Label: "Client ID", Value: t.ClientID}, fact{Label: "Receives from", Value: joinNames(t.From)}, fact{Label: "Sends to", Value: joinNames(t.To)}),
		Submit: button{Text: s.verb, Link: s.link(t.XID), Tone: bad}, Cancel: "/transactions",
	})
}

func (c *Console) settleTransaction(p *pageRequest) error {
	s, err := p.chosenSettlement()
	if err != nil {
		return err
	}
	broker, err := p.connect()
	if err != nil {
		return err
	}
	if err := s.carryOut(broker, p.ctx, p.value("xid")); err != nil {
		return err
	}
	return p.redirect(link("/transactions", "done", "settled"))
}
