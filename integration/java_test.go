//go:build java

package integration

import "testing"

func TestJava(t *testing.T) {
	j := compileJava(t)
	for name, test := range map[string]func(*testing.T){
		"SuiteOnActiveMQ":       j.onActiveMQ(j.suite),
		"SuiteOnPostbag":        onPostbag(j.suite),
		"SuiteOnActiveMQWithXA": j.onActiveMQ(j.xaSuite),
		"SuiteOnPostbagWithXA":  onPostbag(j.xaSuite),
		"ImportThroughKills":    j.importThroughKills,
		"ImportOfEveryKind":     j.importOfEveryKind,
		"ImportOfSchedules":     j.importOfSchedules,
		"WithGo":                j.withGo,
		"WithStomp":             j.withStomp,
		"Replies":               j.replies,
		"Calls":                 j.calls,
		"Refusals":              j.refusals,
		"Rights":                j.rights,
		"Extensions":            j.extensionsThroughAKill,
		"Network":               j.network,
		"UnseenMessages":        j.unseenMessages,
		"ClosingConnections":    j.closingConnections,
		"Replays":               j.replays,
		"Failovers":             j.failovers,
		"XA":                    j.xaOnPostbag,
		"XAReplays":             j.xaReplays,
		"XAOnASharedStore":      j.xaOnASharedStore,
		"XAAmongReplicas":       j.xaAmongReplicas,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

// javaSuite knows nothing of the broker but its URL, and how to kill it.
type javaSuite func(t *testing.T, url string, crash func())

func (j java) suite(t *testing.T, url string, crash func()) {
	passed := j.run(t, url, nil, "Connections", "Receiving", "Messages", "Transactions", "Topics", "Spring", "Pools",
		"Versions", "Destinations", "Sharing", "Scheduling", "Advisories")
	passed += j.run(t, url, deeds{"kill": crash}, "Kills")
	t.Log(passed, "cases passed")
}

func (j java) onActiveMQ(suite javaSuite) func(*testing.T) {
	return func(t *testing.T) {
		broker := j.activeMQ(t)
		suite(t, broker.url, broker.crash)
	}
}

func onPostbag(suite javaSuite) func(*testing.T) {
	return func(t *testing.T) {
		r := newRig(t, ownProcess, likeActiveMQ(t))
		suite(t, r.javaURL(), r.crash)
	}
}
