package console

import (
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms/admin"
)

type linksPage struct {
	wire.Serving
	Transfers []admin.Peer
}

// showLinks works on a standby too.
func (c *Console) showLinks(p *pageRequest) error {
	var page linksPage
	if p.frame.Rights.SeesAll() && p.frame.Status.Ready {
		broker, err := p.connect()
		if err != nil {
			return err
		}
		page.Transfers, err = broker.Transfers(p.ctx, admin.TransferQuery{})
		if err != nil {
			return err
		}
		page.Serving = p.frame.Status.Serving
	}
	p.frame.Live = true
	return show(p, "links", "Links and cluster", page)
}

func (c *Console) switchTransfer(p *pageRequest) error {
	if err := p.applySwitch((*admin.Client).StopTransfer, (*admin.Client).StartTransfer); err != nil {
		return err
	}
	return p.redirect("/links")
}
