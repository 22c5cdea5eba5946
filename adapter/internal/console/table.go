package console

import (
	"math"
	"time"
)

// table is one page of a list, as the template "table" shows it.
type table struct {
	ID       string
	Headings []heading
	Rows     []row
	// Ticks names the parameter of the rows' checkboxes, or is "". Actions submit them.
	Ticks   string
	Actions []action
	// Empty is said in place of a table without rows.
	Empty string
	Pager pager
}

// action is a button for the ticked rows. Its Value, if it has one, is that of the parameter "action".
type action struct {
	Text, Value string
	Tone        tone
}

type heading struct {
	Label string
	Kind  columnKind
	// Link sorts by the column, and Sorted is "ascending" or "descending" if the list is so already.
	Link, Sorted string
}

// columnKind is a column's class in the style sheet.
type columnKind string

const (
	nameColumn    columnKind = "name"
	wordColumn    columnKind = "word"
	proseColumn   columnKind = "prose"
	numberColumn  columnKind = "number"
	timeColumn    columnKind = "time"
	graphColumn   columnKind = "spark"
	buttonsColumn columnKind = "actions"
)

type row struct {
	// Key is the checkbox's value, and lets a refresh recognize the row.
	Key   string
	Cells []cell
}

type cell struct {
	Text, Link string
	// Code is a body, a selector or an error, and Note a remark under the rest.
	Code, Note string
	Tags       []tag
	Errors     []errorCount
	Buttons    []button
	Graph      *graph
	// order sorts before Text does.
	order float64
	// The table copies these from the heading.
	Label string
	Kind  columnKind
}

// errorCount is how many messages died of one error. Link lists them.
type errorCount struct {
	Count      int
	Text, Link string
}

// tone is the colour of a tag or a button.
type tone string

const (
	good    tone = "good"
	warning tone = "warning"
	bad     tone = "bad"
	primary tone = "main"
)

type tag struct {
	Text string
	Tone tone
}

// button is a link, unless it has a Switch.
type button struct {
	Text, Link string
	Tone       tone
	Switch     *switchForm
}

// switchForm posts a value such as "stop send" to its button's Link.
type switchForm struct{ Value, Token, Here string }

// pager has "" for each page that there is not.
type pager struct {
	Position                    string
	First, Previous, Next, Last string
}

func textCell(text string) cell { return cell{Text: text} }

func countCell[N int | int64 | uint64](n N) cell {
	return cell{Text: formatCount(n), order: float64(n)}
}

func countIf(applies bool, n int) cell {
	if !applies {
		return cell{Text: none, order: -1}
	}
	return countCell(n)
}

func ageCell(age time.Duration, applies bool) cell {
	if !applies {
		return cell{Text: none, order: -1}
	}
	return cell{Text: formatAge(age), order: float64(age)}
}

func rateCell(rate float64, known bool) cell {
	if !known {
		return cell{Text: none, order: -1}
	}
	return cell{Text: formatRate(rate), order: rate}
}

func timeCell(t time.Time) cell {
	if t.IsZero() {
		return cell{Text: none, order: math.Inf(-1)}
	}
	return cell{Text: formatTime(t), order: float64(t.UnixMicro())}
}

func tagCell(text string, tone tone) cell { return cell{Tags: []tag{{text, tone}}} }

// Blank lets a narrow screen leave the cell out.
func (c cell) Blank() bool {
	return (c.Text == "" || c.Text == none) && c.Code == "" && c.Note == "" && c.Graph == nil && len(c.Tags)+len(c.Errors)+len(c.Buttons) == 0
}

// words returns the text that the cell sorts and is found by.
func (c cell) words() string {
	words := c.Text
	for _, t := range c.Tags {
		words += " " + t.Text
	}
	for _, e := range c.Errors {
		words += " " + e.Text
	}
	return words + " " + c.Code + " " + c.Note
}

func (t *table) addRow(key string, cells []cell) {
	for i, h := range t.Headings {
		cells[i].Label = h.Label
		cells[i].Kind = h.Kind
	}
	t.Rows = append(t.Rows, row{key, cells})
}
