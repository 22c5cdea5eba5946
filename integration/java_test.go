//go:build java

package integration

import "testing"

func TestJava(t *testing.T) {
	j := compileJava(t)
	for name, test := range map[string]func(*testing.T){
		"SuiteOnActiveMQ":       j.suiteOnActiveMQ,
		"SuiteOnPostbag":        j.suiteOnPostbag,
		"SuiteOnActiveMQWithXA": j.xaSuiteOnActiveMQ,
		"SuiteOnPostbagWithXA":  j.xaSuiteOnPostbag,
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

// suite knows nothing of the broker but its URL, and how to kill it.
func (j java) suite(t *testing.T, url string, crash func()) {
	passed := j.run(t, url, nil, "Connections", "Receiving", "Messages", "Transactions", "Topics", "Spring", "Pools",
		"Versions", "Destinations", "Sharing", "Scheduling", "Advisories")
	passed += j.run(t, url, deeds{"kill": crash}, "Kills")
	t.Log(passed, "cases passed")
}

func (j java) suiteOnActiveMQ(t *testing.T) {
	broker := j.activeMQ(t)
	j.suite(t, broker.url, broker.crash)
}

func (j java) suiteOnPostbag(t *testing.T) {
	r := newRig(t, ownProcess, likeActiveMQ(t))
	j.suite(t, r.javaURL(), r.crash)
}
