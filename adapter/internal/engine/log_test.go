package engine

import (
	"log/slog"
	"strings"
	"testing"
)

func TestAProbeOfTheRoutesIsNotTakenForANodeThatIsDown(t *testing.T) {
	for line, warns := range map[string]bool{
		"10.0.0.9:51234 - rid:7 - TLS route handshake error: EOF":                                                              false,
		"10.0.0.9:51234 - rid:7 - TLS route handshake error: read tcp 10.0.0.1:6222->10.0.0.9:51234: connection reset by peer": false,
		"10.0.0.2:51234 - rid:7 - TLS route handshake error: remote error: tls: bad certificate":                               true,
		"10.0.0.2:6222 - rid:7 - TLS route handshake error: EOF":                                                               true,
	} {
		var log strings.Builder
		replica := &Replica{Nodes: []string{"a.example:6222", "b.example:6222"}}
		newServerLog(slog.New(slog.NewTextHandler(&log, nil)), new(clientAddresses), replica).Errorf("%s", line)
		if got := log.Len() > 0; got != warns {
			t.Errorf("%s: logged %t, want %t", line, got, warns)
		}
	}
}
