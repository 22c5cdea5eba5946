package console

import (
	"fmt"
	"strconv"
	"time"

	"github.com/postbag/postbag/internal/bytesize"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/jms/admin"
)

// setting is a field of the form that updates a queue.
type setting struct {
	input
	// parse puts what was typed into the update.
	parse func(text string) error
}

// newSetting shows a zero as an empty field, and reads it back so.
func newSetting[T comparable](in input, current T, target **T, parse func(string) (T, error)) setting {
	var zero T
	if current != zero {
		in.Value = fmt.Sprint(current)
	}
	return setting{in, func(text string) (err error) {
		*target = new(T)
		if text != "" {
			**target, err = parse(text)
		}
		if err != nil {
			return fault.New(fault.InvalidArgument, "%s cannot be %.64q. %s", in.Label, text, in.Hint)
		}
		return nil
	}}
}

func parseSize(text string) (int64, error) {
	size, err := bytesize.Parse(text)
	return int64(size), err
}

func settingsOf(q admin.Queue, u *admin.QueueUpdate) []setting {
	s := q.Settings
	const duration = "A duration, such as 90s or 2h."
	maxBytes := newSetting(input{Name: "max_bytes", Label: "Most bytes", Hint: "A size, such as 64MiB."}, s.MaxBytes, &u.MaxBytes, parseSize)
	maxBytes.Value = textIf(s.MaxBytes != 0, bytesize.Size(s.MaxBytes).String())
	settings := []setting{
		newSetting(input{Name: "max_messages", Label: "Most messages", Hint: "A whole number. A lower limit deletes nothing."}, s.MaxMessages, &u.MaxMessages, strconv.Atoi),
		maxBytes,
	}
	if q.DMQ {
		return settings
	}
	settings = append(settings,
		newSetting(input{Name: "ttl", Label: "Time to live", Hint: duration + " It applies to the messages that arrive from now on."}, s.TTL, &u.TTL, time.ParseDuration))
	if t := s.Transfer; s.IsTransfer() {
		return append(settings,
			newSetting(input{Name: "lifetime", Label: "Transfer lifetime", Hint: duration + " It changes only while the queue is empty."}, t.Lifetime, &u.Lifetime, time.ParseDuration),
			newSetting(input{Name: "resend_interval", Label: "Resend interval", Hint: duration}, t.ResendInterval, &u.ResendInterval, time.ParseDuration),
			newSetting(input{Name: "resend_count", Label: "Resend count", Hint: "A whole number."}, t.ResendCount, &u.ResendCount, strconv.Atoi),
			newSetting(input{Name: "long_resend_interval", Label: "Long resend interval", Hint: duration}, t.LongResendInterval, &u.LongResendInterval, time.ParseDuration))
	}
	const limitHint = "1 to 512, or -1 for none. Messages that have failed so often already move to the dead message queue."
	return append(settings,
		newSetting(input{Name: "max_delivery_num", Label: "Delivery limit", Hint: limitHint}, s.MaxDeliveryNum, &u.MaxDeliveryNum, strconv.Atoi),
		newSetting(input{Name: "serial", Label: "Serial", Hint: "One unsettled message at a time, across all consumers.", IsCheckbox: true}, s.Serial, &u.Serial, strconv.ParseBool))
}

// shownPrefix names the hidden copy of a field, by which the form knows what the user has changed.
const shownPrefix = "shown."

func (p *pageRequest) settingsForm(s source, settings []setting) formPage {
	p.enter(s)
	form := formPage{
		Intro:  "An empty field leaves the setting to the policies and the broker's defaults.",
		Submit: button{Text: "Save", Link: link("/queue/settings", "name", s.Name)}, Cancel: s.page(),
	}
	form.Inputs = inputsOf(settings)
	form.Hidden = p.shownValues(form.Inputs)
	return form
}

func inputsOf(settings []setting) (inputs []input) {
	for _, one := range settings {
		inputs = append(inputs, one.input)
	}
	return inputs
}

// parseChanged takes only what the user has changed. The rest may be a policy's, and must not become the queue's own.
func (p *pageRequest) parseChanged(settings []setting) (err error) {
	for _, one := range settings {
		if err == nil && p.hasChanged(one.Name) {
			err = one.parse(p.trimmed(one.Name))
		}
	}
	return err
}

// shownValues keeps, in a form that comes back, the values that it first had.
func (p *pageRequest) shownValues(inputs []input) (hidden []parameter) {
	for _, in := range inputs {
		name := shownPrefix + in.Name
		if p.request.PostForm.Has(name) {
			in.Value = p.value(name)
		}
		hidden = append(hidden, parameter{name, in.Value})
	}
	return hidden
}

func (p *pageRequest) hasChanged(name string) bool {
	return p.trimmed(name) != p.trimmed(shownPrefix+name)
}

func (c *Console) showSettings(p *pageRequest) error {
	s, err := p.source()
	if err != nil {
		return err
	}
	return p.showForm("Settings of "+s.Name, p.settingsForm(s, settingsOf(s.Queue, new(admin.QueueUpdate))))
}

func (c *Console) updateQueue(p *pageRequest) error {
	s, err := p.source()
	if err != nil {
		return err
	}
	var update admin.QueueUpdate
	settings := settingsOf(s.Queue, &update)
	err = p.parseChanged(settings)
	if err == nil && update == (admin.QueueUpdate{}) {
		return p.redirect(s.page())
	}
	if err == nil {
		err = s.broker.UpdateQueue(p.ctx, s.Name, update)
	}
	if err != nil {
		return p.returnForm("Settings of "+s.Name, p.settingsForm(s, settings), err)
	}
	return p.redirect(link(s.page(), "done", "updated"))
}
