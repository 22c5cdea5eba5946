package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const rowsPerPage = 50

// list searches, sorts and pages items that are all in memory. The parameter "search" applies
// to each list of a page, and "ID.sort" and "ID.page" to one.
type list[T any] struct {
	id string
	// noun is the items' plural.
	noun    string
	columns []column[T]
	// order is the default: a column's key, after "-" for descending.
	order string
	key   func(T) string
	// size is the rows on a page, if it is not rowsPerPage.
	size int
	// below says that the list is far down its page, so that its links must scroll to it.
	below bool
	// isWhole exempts a short summary from the page's search.
	isWhole bool
}

type column[T any] struct {
	label string
	kind  columnKind
	cell  func(T) cell
}

// key is "" for a column that does not sort.
func (c column[T]) key() string {
	if c.kind == graphColumn || c.kind == buttonsColumn {
		return ""
	}
	return strings.ReplaceAll(strings.ToLower(c.label), " ", "-")
}

// table returns the page that the request asks for.
func (l list[T]) table(p *pageRequest, items []T) table {
	t, _ := l.page(p, items)
	return t
}

// page also returns the items of the table's rows.
func (l list[T]) page(p *pageRequest, items []T) (table, []T) {
	t := table{ID: l.id, Empty: "No " + l.noun + "."}
	if search := p.trimmed("search"); search != "" && !l.isWhole {
		t.Empty = fmt.Sprintf("No %s match “%s”.", l.noun, search)
		matches := l.matcher(search)
		items = slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !matches(item) })
	}
	order := p.value(l.id + ".sort")
	if l.columnOf(order) < 0 {
		order = l.order
	}
	items = l.sorted(items, order)
	items, t.Pager = l.cut(p, items)
	t.Headings = l.headings(p, order)
	for _, item := range items {
		cells := make([]cell, len(l.columns))
		for i, c := range l.columns {
			cells[i] = c.cell(item)
		}
		t.addRow(l.key(item), cells)
	}
	return t, items
}

func (l list[T]) columnOf(order string) int {
	return slices.IndexFunc(l.columns, func(c column[T]) bool { return c.key() != "" && c.key() == strings.TrimPrefix(order, "-") })
}

// matcher accepts the items that have each word of a search, in any case.
func (l list[T]) matcher(search string) func(T) bool {
	words := strings.Fields(strings.ToLower(search))
	return func(item T) bool {
		var all strings.Builder
		for _, c := range l.columns {
			if len(words) > 0 && (c.kind == nameColumn || c.kind == wordColumn || c.kind == proseColumn) {
				all.WriteString(strings.ToLower(c.cell(item).words()) + " ")
			}
		}
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(all.String(), word) })
	}
}

// sorted leaves equal items in their order, so that no row is on two pages.
func (l list[T]) sorted(items []T, order string) []T {
	type sortKey struct {
		order float64
		words string
		index int
	}
	by := l.columns[l.columnOf(order)]
	keys := make([]sortKey, len(items))
	for i, item := range items {
		c := by.cell(item)
		keys[i] = sortKey{c.order, strings.ToLower(c.words()), i}
	}
	sign := 1
	if strings.HasPrefix(order, "-") {
		sign = -1
	}
	slices.SortFunc(keys, func(x, y sortKey) int {
		return cmp.Or(sign*cmp.Compare(x.order, y.order), sign*strings.Compare(x.words, y.words), x.index-y.index)
	})
	sorted := make([]T, len(items))
	for i, key := range keys {
		sorted[i] = items[key.index]
	}
	return sorted
}

// cut shows the last page in place of one past it, since a list may shrink under its reader.
func (l list[T]) cut(p *pageRequest, items []T) ([]T, pager) {
	size := cmp.Or(l.size, rowsPerPage)
	pages := (len(items) + size - 1) / size
	if pages <= 1 {
		return items, pager{}
	}
	page, _ := strconv.Atoi(p.value(l.id + ".page"))
	page = min(max(page, 1), pages)
	from := (page - 1) * size
	to := min(from+size, len(items))
	links := numberedPager(page, pages, func(n string) string { return l.link(p, l.id+".page", n) })
	links.Position = fmt.Sprintf("%s–%s of %s", formatCount(from+1), formatCount(to), formatCount(len(items)))
	return items[from:to], links
}

func numberedPager(page, pages int, linkTo func(page string) string) (links pager) {
	if page > 1 {
		links.First = linkTo("")
		links.Previous = linkTo(strconv.Itoa(page - 1))
	}
	if page < pages {
		links.Next = linkTo(strconv.Itoa(page + 1))
		links.Last = linkTo(strconv.Itoa(pages))
	}
	return links
}

func (l list[T]) headings(p *pageRequest, order string) (headings []heading) {
	for _, c := range l.columns {
		h := heading{Label: c.label, Kind: c.kind}
		next := c.key()
		switch {
		case order == next:
			h.Sorted = "ascending"
			next = "-" + next
		case order == "-"+next:
			h.Sorted = "descending"
		case c.kind == numberColumn: // the largest is the one that is looked for
			next = "-" + next
		}
		if c.key() != "" {
			h.Link = l.link(p, l.id+".sort", next, l.id+".page", "")
		}
		headings = append(headings, h)
	}
	return headings
}

func (l list[T]) link(p *pageRequest, namesAndValues ...string) string {
	address := link(p.frame.Here, namesAndValues...)
	if l.below {
		address += "#" + l.id
	}
	return address
}

// searchForm changes one parameter of its page, and goes back to the start of each list.
type searchForm struct {
	Action, Name, Value, Hint string
	IsInvalid                 bool
	Kept                      []parameter
}

type parameter struct{ Name, Value string }

func (p *pageRequest) searchForm(name, hint string) searchForm {
	form := searchForm{Action: p.request.URL.Path, Name: name, Value: p.trimmed(name), Hint: hint}
	for _, kept := range parametersOf(p.request.URL.Query()) {
		isPosition := strings.HasSuffix(kept.Name, ".page") || kept.Name == "after" || kept.Name == "before"
		if kept.Name != name && kept.Name != "done" && !isPosition {
			form.Kept = append(form.Kept, kept)
		}
	}
	return form
}

func parametersOf(query map[string][]string) (parameters []parameter) {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		for _, value := range query[name] {
			parameters = append(parameters, parameter{name, value})
		}
	}
	return parameters
}
