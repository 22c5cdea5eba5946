package console

import (
	"slices"
)

// maxCompared is the number of colours that the style sheet has for lines.
const maxCompared = 8

type comparePage struct {
	Legend         []cell
	Depth, In, Out *graph
	// Omitted counts the ticked queues that are not drawn.
	Omitted int
}

// compare draws the ticked queues in the same graphs. With none ticked, it takes the deepest.
func (c *Console) compare(p *pageRequest) error {
	rows, err := p.queueRows()
	if err != nil {
		return err
	}
	var page comparePage
	if ids := p.request.Form["id"]; len(ids) > 0 {
		rows = slices.DeleteFunc(rows, func(q queueRow) bool { return !slices.Contains(ids, q.key()) })
		page.Omitted = max(len(rows)-maxCompared, 0)
	} else {
		rows = slices.DeleteFunc(rows, func(q queueRow) bool { return q.DMQ })
	}
	if len(rows) > maxCompared {
		rows = queueList.sorted(rows, "-depth")[:maxCompared]
	}
	// A line keeps its colour from one refresh to the next.
	rows = queueList.sorted(rows, "queue")
	var depth, in, out [][]point
	for _, q := range rows {
		s := c.history.seriesOf(q.Queue, p.now)
		depth = append(depth, s.depth)
		in = append(in, s.in)
		out = append(out, s.out)
		entry := subjectOf(q.Queue)
		entry.Note = formatCount(q.Depth)
		page.Legend = append(page.Legend, entry)
	}
	span := c.history.span(p.now)
	rates := scaleFor(span, slices.Concat(in, out)...)
	page.Depth = overlay(span, depth...)
	page.In = rates.plot(fineStep, in...)
	page.Out = rates.plot(fineStep, out...)
	p.frame.Trail = []button{{Text: "Queues", Link: "/queues"}}
	return p.showLive("compare", "Compare graphs", page)
}
