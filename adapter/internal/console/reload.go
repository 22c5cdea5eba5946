package console

import (
	"github.com/postbag/postbag/jms/admin"
)

const reloadTitle = "Reload this node's configuration?"

func (p *pageRequest) reloadForm() formPage {
	p.frame.Trail = []button{{Text: "Cluster and links", Link: "/links"}}
	form := formPage{
		Intro: "The node reads its file again, and applies users, rights, certificates, queues and policies. " +
			"A bad file, or a setting that needs a restart, changes nothing.",
		Facts:  []fact{{Label: "Node", Value: p.frame.Status.Node}},
		Submit: button{Text: "Reload", Link: "/reload"}, Cancel: "/links",
	}
	if p.frame.Status.Mode != "" {
		form.Warnings = []string{"The other nodes keep their settings. Reload each in its own console, or all with postbag reload."}
	}
	return form
}

func (c *Console) confirmReload(p *pageRequest) error { return p.showForm(reloadTitle, p.reloadForm()) }

func (c *Console) reload(p *pageRequest) error {
	nodes, err := admin.Reload(p.ctx, c.factoryOf(p.rights.User))
	for _, node := range nodes {
		if err == nil {
			err = node.Err
		}
	}
	if err != nil {
		return p.returnForm(reloadTitle, p.reloadForm(), err)
	}
	return p.redirect(link("/links", "done", "reloaded"))
}
