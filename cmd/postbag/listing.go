package main

import (
	"cmp"
	"iter"

	"github.com/mattn/go-runewidth"

	"github.com/postbag/postbag/internal/display"
)

// listing says how items of one type print: as a table's rows, or as JSON.
type listing[T, Object any] struct {
	header []string
	row    func(T) ([]string, error)
	object func(T) (Object, error)
}

// print streams the items, and says ifEmpty when there are none.
func (l listing[T, Object]) print(out *console, items iter.Seq2[T, error], ifEmpty string) error {
	rows := &table{out: out.stdout}
	empty := true
	for item, err := range items {
		if err == nil && out.asJSON {
			err = l.printObject(out, item)
		} else if err == nil {
			err = l.addRow(rows, item, empty)
		}
		if err != nil {
			return cmp.Or(err, rows.flush())
		}
		empty = false
	}
	if empty {
		out.note(ifEmpty)
	}
	return rows.flush()
}

func (l listing[T, Object]) printObject(out *console, item T) error {
	object, err := l.object(item)
	if err != nil {
		return err
	}
	return out.printJSON(object)
}

func (l listing[T, Object]) addRow(rows *table, item T, first bool) error {
	cells, err := l.row(item)
	if err == nil && first {
		err = rows.add(l.header)
	}
	if err != nil {
		return err
	}
	return rows.add(cells)
}

// each yields a slice's items where a stream is wanted.
func each[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

const narrowPreview, widePreview = 30, 60

// previewBytes is enough of a text for any preview.
const previewBytes = 1024

// preview shortens text to so many of a terminal's columns.
func preview(text string, width int) string {
	return runewidth.Truncate(display.Escape(text[:min(len(text), previewBytes)]), width, "...")
}
