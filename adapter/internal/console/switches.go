package console

import (
	"context"
	"strings"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/jms/admin"
)

// A switcher is a method of admin.Client that stops or starts something.
type switcher func(*admin.Client, context.Context, string, admin.Direction) error

var directions = map[string]struct {
	admin.Direction
	noun string
}{"send": {admin.Send, "sending"}, "receive": {admin.Receive, "receiving"}}

// switchButton stops a direction, or starts one that is stopped.
func (p *pageRequest) switchButton(target, direction string, isStopped bool) button {
	noun := directions[direction].noun
	form := &switchForm{"stop " + direction, p.frame.Token, p.frame.Here}
	if isStopped {
		form.Value = "start " + direction
		return button{"Start " + noun, target, primary, form}
	}
	return button{Text: "Stop " + noun, Link: target, Switch: form}
}

// applySwitch acts on a button such as "stop send".
func (p *pageRequest) applySwitch(stop, start switcher) error {
	verb, word, _ := strings.Cut(p.value("switch"), " ")
	apply := map[string]switcher{"stop": stop, "start": start}[verb]
	direction, known := directions[word]
	if apply == nil || !known {
		return fault.New(fault.InvalidArgument, "the form does not say what to stop or start")
	}
	broker, err := p.connect()
	if err != nil {
		return err
	}
	return apply(broker, p.ctx, p.value("name"), direction.Direction)
}

func (c *Console) switchQueue(p *pageRequest) error {
	if err := p.applySwitch((*admin.Client).StopQueue, (*admin.Client).StartQueue); err != nil {
		return err
	}
	return p.redirect(link("/queue", "name", p.value("name")))
}

func (c *Console) switchTransfer(p *pageRequest) error {
	if err := p.applySwitch((*admin.Client).StopTransfer, (*admin.Client).StartTransfer); err != nil {
		return err
	}
	return p.redirect("/links")
}
