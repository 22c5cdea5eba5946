package main

import (
	"io"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/postbag/postbag/internal/display"
)

// tableBatch bounds the rows that a table holds. A later batch widens a column
// only if it must.
const tableBatch = 1000

// table lines up escaped cells by their width on a terminal. Text/tabwriter
// counts runes, which misplaces Japanese, and holds every row.
type table struct {
	out    io.Writer
	rows   [][]string
	widths []int
}

func (t *table) add(cells []string) error {
	row := make([]string, len(cells))
	for i, cell := range cells {
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		row[i] = display.Escape(cell)
		// The last cell is never padded, and can be a whole body.
		if i < len(cells)-1 {
			t.widths[i] = max(t.widths[i], runewidth.StringWidth(row[i]))
		}
	}
	t.rows = append(t.rows, row)
	if len(t.rows) < tableBatch {
		return nil
	}
	return t.flush()
}

func (t *table) flush() error {
	if len(t.rows) == 0 {
		return nil
	}
	var text strings.Builder
	for _, row := range t.rows {
		var line strings.Builder
		for i, cell := range row[:len(row)-1] {
			line.WriteString(runewidth.FillRight(cell, t.widths[i]) + "  ")
		}
		text.WriteString(strings.TrimRight(line.String()+row[len(row)-1], " ") + "\n")
	}
	t.rows = t.rows[:0]
	_, err := io.WriteString(t.out, text.String())
	return err
}
