//go:build java

package integration

import (
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// xaSuite is the part of the suite that is about XA and the resource adapter. It has a broker of its own, to run beside the rest.
func (j java) xaSuite(t *testing.T, url string, crash func()) {
	passed := j.run(t, url, nil, "Xa", "Adapter")
	passed += j.run(t, "failover:("+url+")", nil, "Xa")
	passed += j.run(t, url, deeds{"kill": crash}, "XaKills", "AdapterKills")
	t.Log(passed, "cases passed")
}

func (r *rig) transactions() (all []admin.Transaction) {
	r.Helper()
	for tx, err := range r.admin().Transactions(r.ctx) {
		ok(r, err)
		all = append(all, tx)
	}
	return all
}

func (j java) xaOnPostbag(t *testing.T) {
	config := likeActiveMQ(t)
	config.Policies = []adapter.PolicyConfig{{Match: "narrow.>", MaxMessages: 2}}
	r := newRig(t, ownProcess, config)
	onlyXID := func() string {
		all := r.transactions()
		equal(t, "transactions", len(all), 1)
		return all[0].XID
	}
	equal(t, "cases", j.run(t, r.javaURL(), deeds{
		"kill":                     r.crash,
		"commit it":                func() { ok(t, r.admin().CommitTransaction(r.ctx, onlyXID())) },
		"roll it back":             func() { ok(t, r.admin().RollBackTransaction(r.ctx, onlyXID())) },
		"forget it":                func() { ok(t, r.admin().ForgetTransaction(r.ctx, onlyXID())) },
		"await a waiting producer": func() { r.awaitWaitingProducers("narrow.prepare", 1) },
		"expect a death after four deliveries": func() {
			e := r.awaitDead(1)[0]
			equal(t, "the death", []any{e.Origin, e.Cause, e.Deliveries}, []any{jms.Queue("poisoned"), dmq.MaxDeliveries, 4})
		},
	}, "XaOnPostbag", "XaUnheard", "AdapterOnPostbag"), 23)
}

func (j java) xaReplays(t *testing.T) {
	r := newRig(t, ownProcess, likeActiveMQ(t))
	way := newProxy(t)
	way.SetTarget(r.config.OpenWire)
	var lost int
	awaitLoss := func() { eventually(t, "the proxy loses something", func() bool { return way.Lost() > lost }) }
	equal(t, "cases", j.run(t, "tcp://"+way.Address(), deeds{
		"lose answers":  func() { lost = way.Lost(); way.LoseAnswers() },
		"lose requests": func() { lost = way.Lost(); way.LoseRequests() },
		"cut":           func() { awaitLoss(); way.Cut() },
		"kill":          func() { awaitLoss(); r.crash() },
	}, "XaReplays"), 6)
	equal(t, "dead", len(r.dead(dmq.Filter{})), 0)
}

func ownOpenWire(_ int, c *adapter.Config) { c.OpenWire = freeAddress() }

func (j java) xaFailovers(g *rig) {
	var urls []string
	for _, node := range g.nodes {
		urls = append(urls, node.javaURL())
	}
	j.run(g, "failover:("+strings.Join(urls, ",")+")", deeds{"fail over": func() {
		if g.nodes[0].config.HA.Mode == adapter.Replicated {
			g.awaitReplicas()
		}
		g.failOver((*rig).kill)
	}}, "XaFailovers")
	equal(g, "dead", len(g.dead(dmq.Filter{})), 0)
}

func (j java) xaOnASharedStore(t *testing.T) {
	j.xaFailovers(sharedStore(t, likeActiveMQ(t), ownOpenWire))
}

func (j java) xaAmongReplicas(t *testing.T) {
	j.xaFailovers(newGroup(t, 3, replicatedConfig(3, likeActiveMQ(t)), ownRoute, ownOpenWire))
}
