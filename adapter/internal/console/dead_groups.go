package console

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms/admin"
)

const (
	// errorsInRow is how many errors a group shows in the list of groups. Its own page has more.
	errorsInRow   = 3
	groupsPerPage = 10
)

// meanings say what a cause means to somebody who has just been woken.
var meanings = map[dmq.Cause]string{
	dmq.Expired:             "Nobody received them within their time to live.",
	dmq.MaxDeliveries:       "Every allowed delivery failed.",
	dmq.Rejected:            "A handler said that no retry would help.",
	dmq.SubscriptionChanged: "They were waiting in a subscription whose topic or selector was changed.",
	dmq.ByOperator:          "An operator put them here.",
	dmq.TransferExpired:     "They did not reach the peer's queue within their lifetime.",
	dmq.TransferFailed:      "The peer could not accept them.",
	dmq.OrderBroken:         "They were held behind a message that failed.",
	dmq.InDoubt:             "The peer may have them already: look there before you re-register.",
}

func nameOfCause(cause dmq.Cause) string { return cmp.Or(string(cause), "unknown") }

func textOfError(e admin.DeadError) string { return cmp.Or(e.Text, "(no error)") }

func totalOf(groups []admin.DeadGroup) (total int) {
	for _, g := range groups {
		total += g.Count
	}
	return total
}

func (p *pageRequest) addGroups(page *deadPage, filter deadFilter, groups []admin.DeadGroup) {
	if filter.isOneGroup() {
		g := groups[0]
		page.OtherErrors = withOtherErrors(g)
		if hasErrors(g) && filter.errorKey == 0 {
			page.Errors = new(p.errorList(filter, g).table(p, g.Errors))
		}
		return
	}
	page.Groups = new(p.groupList(filter).table(p, groups))
	if filter.cause != "" {
		return
	}
	byCause := map[dmq.Cause][]admin.DeadGroup{}
	for _, g := range groups {
		byCause[g.Cause] = append(byCause[g.Cause], g)
	}
	page.Causes = new(p.causeList(filter, byCause).table(p, slices.Sorted(maps.Keys(byCause))))
}

// repairCell is empty for the cause "", which as a filter would mean every cause.
func (p *pageRequest) repairCell(filter deadFilter, groups ...admin.DeadGroup) cell {
	if filter.cause == "" {
		return cell{}
	}
	return cell{Buttons: buttonsOf(p.deadActions(groups), filter.link("/dmq/confirm"))}
}

func (p *pageRequest) causeList(filter deadFilter, byCause map[dmq.Cause][]admin.DeadGroup) list[dmq.Cause] {
	only := func(cause dmq.Cause) deadFilter {
		narrowed := filter
		narrowed.cause = cause
		return narrowed
	}
	return list[dmq.Cause]{
		id: "causes", noun: "causes", order: "-messages", key: nameOfCause, isWhole: true,
		columns: []column[dmq.Cause]{
			{"Cause", nameColumn, func(cause dmq.Cause) cell {
				return cell{Text: nameOfCause(cause), Link: textIf(cause != "", only(cause).link("/dmq")), Note: meanings[cause]}
			}},
			{"Messages", numberColumn, func(cause dmq.Cause) cell { return countCell(totalOf(byCause[cause])) }},
			{"Origins", numberColumn, func(cause dmq.Cause) cell { return countCell(len(byCause[cause])) }},
			{"Latest", timeColumn, func(cause dmq.Cause) cell { return timeCell(newestOf(byCause[cause])) }},
			{"", buttonsColumn, func(cause dmq.Cause) cell { return p.repairCell(only(cause), byCause[cause]...) }},
		},
	}
}

func newestOf(groups []admin.DeadGroup) (newest time.Time) {
	for _, g := range groups {
		if g.Newest.After(newest) {
			newest = g.Newest
		}
	}
	return newest
}

func (p *pageRequest) groupList(filter deadFilter) list[admin.DeadGroup] {
	only := func(g admin.DeadGroup) deadFilter {
		narrowed := filter
		narrowed.origin = destinationOf(g.Origin)
		narrowed.cause = g.Cause
		return narrowed
	}
	return list[admin.DeadGroup]{
		id: "groups", noun: "origins or errors", order: "-messages", size: groupsPerPage, below: true,
		key: func(g admin.DeadGroup) string { return only(g).link("") },
		columns: []column[admin.DeadGroup]{
			{"Origin", nameColumn, func(g admin.DeadGroup) cell {
				c := destinationCell(destinationOf(g.Origin))
				c.Link = only(g).link("/dmq")
				c.Note = nameOfCause(g.Cause)
				return c
			}},
			{"Messages", numberColumn, func(g admin.DeadGroup) cell { return countCell(g.Count) }},
			{"Errors", proseColumn, func(g admin.DeadGroup) cell { return errorsCell(only(g), g) }},
			{"Latest", timeColumn, func(g admin.DeadGroup) cell { return timeCell(g.Newest) }},
			{"", buttonsColumn, func(g admin.DeadGroup) cell { return p.repairCell(only(g), g) }},
		},
	}
}

// hasErrors is false for a group, such as one of expired messages, in which none has failed.
func hasErrors(g admin.DeadGroup) bool {
	return len(g.Errors) != 1 || g.Errors[0].Text != "" || withOtherErrors(g) > 0
}

func withOtherErrors(g admin.DeadGroup) int {
	rest := g.Count
	for _, e := range g.Errors {
		rest -= e.Count
	}
	return rest
}

// errorsCell accounts for every message of the group.
func errorsCell(group deadFilter, g admin.DeadGroup) (c cell) {
	if !hasErrors(g) {
		return textCell(none)
	}
	for _, e := range g.Errors {
		narrowed := group
		narrowed.errorKey = e.Key
		c.Errors = append(c.Errors, errorCount{e.Count, textOfError(e), narrowed.link("/dmq")})
	}
	if rest := withOtherErrors(g); rest > 0 {
		c.Errors = append(c.Errors, errorCount{rest, "(other errors)", group.link("/dmq")})
	}
	return c
}

func (p *pageRequest) errorList(group deadFilter, g admin.DeadGroup) list[admin.DeadError] {
	only := func(e admin.DeadError) deadFilter {
		narrowed := group
		narrowed.errorKey = e.Key
		return narrowed
	}
	return list[admin.DeadError]{
		id: "errors", noun: "errors", order: "-messages", size: groupsPerPage, below: true,
		key: func(e admin.DeadError) string { return formatNumber(e.Key) },
		columns: []column[admin.DeadError]{
			{"Error", proseColumn, func(e admin.DeadError) cell { return cell{Code: textOfError(e)} }},
			{"Messages", numberColumn, func(e admin.DeadError) cell {
				c := countCell(e.Count)
				c.Link = only(e).link("/dmq")
				return c
			}},
			{"", buttonsColumn, func(e admin.DeadError) cell { return p.repairCell(only(e), g) }},
		},
	}
}
