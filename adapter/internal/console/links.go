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
func (c *Console) showLinks(v *visit) error {
	var page linksPage
	if v.frame.Rights.SeesAll() && v.frame.Status.Ready {
		broker, err := v.connect()
		if err != nil {
			return err
		}
		page.Transfers, err = broker.Transfers(v.ctx, admin.TransferQuery{})
		if err != nil {
			return err
		}
		page.Serving = v.frame.Status.Serving
	}
	v.frame.Live = true
	return show(v, "links", "Links and cluster", page)
}

func (c *Console) switchTransfer(v *visit) error {
	if err := v.applySwitch((*admin.Client).StopTransfer, (*admin.Client).StartTransfer); err != nil {
		return err
	}
	return v.redirect("/links")
}
