package stomp

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	release "github.com/postbag/postbag/internal/version"
	"github.com/postbag/postbag/internal/wire"
)

// minHeartBeat is the shortest interval that the broker agrees to, either way.
const minHeartBeat = 100 * time.Millisecond

var errVersion = fault.New(fault.InvalidArgument, "accept-version has none of the versions 1.0, 1.1 and 1.2")

func (c *conn) connect(f *frame) error {
	if c.version != 0 {
		return fault.New(fault.IllegalState, "the client has connected already")
	}
	agreed := highestOf(f.headers)
	if agreed == 0 {
		return errVersion
	}
	fromClient, toClient, err := heartBeatsOf(f.headers)
	if err != nil {
		return err
	}
	c.client.AgreeOnKeepAlives(silenceLimit(fromClient), toClient*2/3) // some clients allow for no delay
	c.user, c.clientID = f.headers["login"], f.headers["client-id"]
	login := frontend.Login{
		User: c.user, Password: f.headers["passcode"], Protocol: "stomp",
		Hello: wire.Hello{
			Connection: c.name, ClientID: c.clientID, Envelope: message.EnvelopeVersion, NeverResumes: true,
			Program: cmp.Or(f.headers["user-agent"], "STOMP "+agreed.String()),
		},
	}
	if c.webSocket != nil {
		login.Protocol = "stomp_websocket"
		login.Hello.Program = cmp.Or(f.headers["user-agent"], c.webSocket.userAgent, login.Hello.Program)
	}
	return c.client.LogIn(login, func(_ wire.Welcome, err error) {
		if err != nil {
			c.endWithError(f, err)
			return
		}
		h := newHead("CONNECTED", v10) // it has no escapes in any version
		h.add("version", agreed.String())
		h.add("heart-beat", fmt.Sprintf("%d,%d", toClient.Milliseconds(), fromClient.Milliseconds()))
		h.add("session", cmp.Or(c.clientID, c.name))
		h.add("server", "Postbag/"+release.String())
		h.addUnlessEmpty("receipt-id", f.headers["receipt"])
		c.write(h, nil)
		c.version = agreed
	})
}

// heartBeatsOf agrees to what the client offers and asks for. 0 is none.
func heartBeatsOf(connect headers) (fromClient, toClient time.Duration, err error) {
	text := cmp.Or(connect["heart-beat"], "0,0")
	var intervals []time.Duration
	for part := range strings.SplitSeq(text, ",") {
		milliseconds, parseErr := strconv.ParseUint(strings.TrimSpace(part), 10, 32)
		interval := time.Duration(milliseconds) * time.Millisecond
		if interval > 0 {
			interval = max(interval, minHeartBeat)
		}
		intervals, err = append(intervals, interval), cmp.Or(err, parseErr)
	}
	if err != nil || len(intervals) != 2 {
		return 0, 0, fault.New(fault.InvalidArgument, "the header heart-beat is %.64q, and not two numbers of milliseconds, such as 10000,10000", text)
	}
	return intervals[0], intervals[1], nil
}

// silenceLimit allows for one heart-beat that is lost, and for timers that are late.
func silenceLimit(interval time.Duration) time.Duration {
	if interval == 0 {
		return 0
	}
	return max(2*interval, interval+time.Second)
}
