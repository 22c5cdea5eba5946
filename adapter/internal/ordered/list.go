package ordered

// List is a queue whose members hold their own links, so joining and leaving it allocate nothing. The zero value is empty.
type List[T any] struct {
	first, last *Link[T]
	length      int
}

// Link is a value's place in at most one List.
type Link[T any] struct {
	Value          T
	list           *List[T]
	previous, next *Link[T]
}

// Len returns the number of members.
func (l *List[T]) Len() int { return l.length }

// First needs a list that is not empty.
func (l *List[T]) First() T { return l.first.Value }

// Has reports whether a link is in this list.
func (l *List[T]) Has(link *Link[T]) bool { return link.list == l }

// PushBack moves a link to the end, from whichever list it was in.
func (l *List[T]) PushBack(link *Link[T]) {
	link.Remove()
	link.list, link.previous = l, l.last
	if l.last == nil {
		l.first = link
	} else {
		l.last.next = link
	}
	l.last = link
	l.length++
}

// Set makes a link a member, or not. One that is a member already keeps its place.
func (l *List[T]) Set(link *Link[T], member bool) {
	switch {
	case member && !l.Has(link):
		l.PushBack(link)
	case !member && l.Has(link):
		link.Remove()
	}
}

// All yields the members in order. The current one may leave meanwhile.
func (l *List[T]) All(yield func(T) bool) {
	for link := l.first; link != nil; {
		next := link.next
		if !yield(link.Value) {
			return
		}
		link = next
	}
}

// Remove takes the link out of its list, if it is in one.
func (link *Link[T]) Remove() {
	l := link.list
	if l == nil {
		return
	}
	if link.previous == nil {
		l.first = link.next
	} else {
		link.previous.next = link.next
	}
	if link.next == nil {
		l.last = link.previous
	} else {
		link.next.previous = link.previous
	}
	link.list, link.previous, link.next = nil, nil, nil
	l.length--
}
