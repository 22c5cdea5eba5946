package console

import (
	"fmt"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// maxSchedules bounds the list, which is sorted in memory. Each delayed message of a Java client is a schedule.
const maxSchedules = 20_000

// listPage is a page that has one table.
type listPage struct {
	Tabs    []tab
	Search  searchForm
	Warning string
	Table   table
}

func destinationOf(d jms.Destination) message.Destination {
	switch d := d.(type) {
	case jms.Queue:
		return message.Destination{Name: string(d)}
	case jms.Topic:
		return message.Destination{Topic: true, Name: string(d)}
	case nil:
		return message.Destination{}
	}
	return message.Destination{Name: fmt.Sprint(d)}
}

func destinationCell(d message.Destination) cell {
	if d.Topic {
		return cell{Text: d.Name, Tags: []tag{{Text: "topic"}}}
	}
	return textCell(d.Name)
}

func repetitionOf(s admin.Schedule) string {
	switch {
	case s.Cron != "":
		return s.Cron
	case s.Repeats < 0:
		return "every " + s.Period.String()
	case s.Repeats > 0:
		return fmt.Sprintf("every %v, %s more", s.Period, formatCount(s.Repeats))
	}
	return "once"
}

func (p *pageRequest) scheduleList() list[admin.Schedule] {
	return list[admin.Schedule]{
		id: "schedules", noun: "schedules", order: "due", key: func(s admin.Schedule) string { return s.ID },
		columns: []column[admin.Schedule]{
			{"Schedule", nameColumn, func(s admin.Schedule) cell {
				if s.Waiting != "" {
					return cell{Text: s.ID, Tags: []tag{{"waiting", warning}}, Note: s.Waiting}
				}
				return textCell(s.ID)
			}},
			{"Destination", wordColumn, func(s admin.Schedule) cell { return destinationCell(destinationOf(s.Destination)) }},
			{"Due", timeColumn, func(s admin.Schedule) cell { return timeCell(s.Due) }},
			{"Repeats", wordColumn, func(s admin.Schedule) cell { return textCell(repetitionOf(s)) }},
			{"Owner", wordColumn, func(s admin.Schedule) cell { return textCell(s.Owner) }},
			{"", buttonsColumn, func(s admin.Schedule) cell {
				if !p.rights.Admin && s.Owner != p.rights.User {
					return cell{}
				}
				return cell{Buttons: []button{{Text: "Cancel…", Link: link("/schedule/cancel", "id", s.ID), Tone: bad}}}
			}},
		},
	}
}

// schedules returns the oldest of those that are wanted, and whether there are more.
func (p *pageRequest) schedules(isWanted func(admin.Schedule) bool, limit int) (found []admin.Schedule, more bool, err error) {
	broker, err := p.connect()
	if err != nil {
		return nil, false, err
	}
	for s, err := range broker.Schedules(p.ctx) {
		if err != nil {
			return nil, false, err
		}
		if isWanted(s) {
			found = append(found, s)
		}
		if len(found) == limit {
			return found, true, nil
		}
	}
	return found, false, nil
}

func (c *Console) showSchedules(p *pageRequest) error {
	l := p.scheduleList()
	found, more, err := p.schedules(l.matcher(p.value("search")), maxSchedules)
	if err != nil {
		return err
	}
	return p.showLive("list", "Schedules", listPage{
		Search: p.searchForm("search", "Search schedules"), Table: l.table(p, found),
		Warning: textIf(more, "Only the oldest "+formatCount(maxSchedules)+" schedules are listed. A search looks through all."),
	})
}

func (c *Console) confirmCancel(p *pageRequest) error {
	id := p.value("id")
	found, _, err := p.schedules(func(s admin.Schedule) bool { return s.ID == id }, 1)
	if err != nil {
		return err
	}
	p.frame.Trail = []button{{Text: "Schedules", Link: "/schedules"}}
	if len(found) == 0 {
		return fault.New(fault.NoMessage, "there is no such schedule: it has ended, or was cancelled")
	}
	s := found[0]
	return p.showForm("Cancel this schedule?", formPage{
		Intro: "It will send no more messages. Those that it has sent stay.",
		Facts: withValues(
			fact{Label: "Schedule", Value: s.ID}, fact{Label: "Destination", Value: destinationOf(s.Destination).String()},
			fact{Label: "Due", Value: formatTime(s.Due)}, fact{Label: "Repeats", Value: repetitionOf(s)}, fact{Label: "Owner", Value: s.Owner}),
		Submit: button{Text: "Cancel the schedule", Link: link("/schedule/cancel", "id", id), Tone: bad}, Cancel: "/schedules",
	})
}

func (c *Console) cancelSchedule(p *pageRequest) error {
	broker, err := p.connect()
	if err != nil {
		return err
	}
	if err := broker.CancelSchedule(p.ctx, p.value("id")); err != nil {
		return err
	}
	return p.redirect(link("/schedules", "done", "cancelled"))
}
