package console

import (
	"net/http"
)

// formPage asks a question, or for some values, before a change.
type formPage struct {
	// Intro says what will happen, and Warnings what may not be expected.
	Intro    string
	Warnings []string
	Facts    []fact
	Inputs   []input
	Hidden   []parameter
	// Problem is why the form has come back.
	Problem string
	// Submit's Link is the form's target. Without one there is nothing to confirm.
	Submit button
	Cancel string
}

// fact is a labelled value.
type fact struct {
	Label, Value, Link string
	Tone               tone
}

type input struct {
	Name, Label, Value, Hint string
	// IsCheckbox makes any Value but "" a tick.
	IsCheckbox, Required bool
	// Suggestions do not limit what may be typed.
	Suggestions []string
}

func (p *pageRequest) showForm(title string, form formPage) error {
	return p.show("form", title, form)
}

// returnForm shows a form again with what the user has typed, and why that was refused.
func (p *pageRequest) returnForm(title string, form formPage, refusal error) error {
	for i, in := range form.Inputs {
		form.Inputs[i].Value = p.value(in.Name)
	}
	form.Problem = p.explain(refusal)
	status := statusOf(refusal)
	if status == http.StatusNotFound { // it is a value that names nothing, and not the address
		status = http.StatusBadRequest
	}
	return p.showWithStatus(status, "form", title, form)
}

// withValues leaves out the facts that have none.
func withValues(facts ...fact) (kept []fact) {
	for _, f := range facts {
		if f.Value != "" {
			kept = append(kept, f)
		}
	}
	return kept
}

// textIf returns "" unless a condition holds.
func textIf(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}
