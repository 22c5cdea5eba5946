package openwire

import (
	"time"

	"github.com/postbag/postbag/internal/openwire"
)

// advisoryWait is the longest that a request waits for its receiver's other connections to read an advisory.
const advisoryWait = 500 * time.Millisecond

// advisoryConsumer is a connection's own consumer of temporary destinations' advisories. The lock of temporaries guards it.
type advisoryConsumer struct {
	out        frameWriter
	connection openwire.ConnectionID
	consumer   openwire.ConsumerID
	sequence   int64
	// pings holds the keep-alives that the client has not yet echoed, oldest first.
	pings    []ping
	lastPing int32
}

type ping struct {
	id     int32
	sent   time.Time
	echoed func()
}

// advise says that a destination exists, or no longer.
func (w *advisoryConsumer) advise(d openwire.Destination, exists bool) {
	if isOwner(w.connection, d) {
		return
	}
	w.sequence++
	w.out.sendUrgent(&openwire.MessageDispatch{Consumer: w.consumer, Destination: temporaryAdvisories, Message: &openwire.Message{
		Kind: openwire.PlainMessage, Destination: temporaryAdvisories, Advice: &openwire.DestinationInfo{Destination: d, Remove: !exists},
		MessageID: openwire.MessageID{Producer: openwire.ProducerID{Connection: ownProducer}, Sequence: w.sequence},
	}})
}

// afterReading calls done once the client has read its advisories so far: one thread there handles them
// and echoes keep-alives, in order. A client that is behind already is not waited for again.
func (w *advisoryConsumer) afterReading(done func()) {
	if len(w.pings) > 0 && time.Since(w.pings[0].sent) >= advisoryWait {
		done()
		return
	}
	// The client's own keep-alives have the ID 0.
	w.lastPing = max(w.lastPing+1, 1)
	w.pings = append(w.pings, ping{w.lastPing, time.Now(), done})
	w.out.sendUrgent(&openwire.KeepAlive{Header: openwire.Header{ID: w.lastPing, WantsResponse: true}})
}

func (w *advisoryConsumer) echoed(id int32) {
	if len(w.pings) > 0 && w.pings[0].id == id {
		w.pings[0].echoed()
		w.pings = w.pings[1:]
	}
}

// stop releases whoever waits for a client that has gone.
func (w *advisoryConsumer) stop() {
	for _, p := range w.pings {
		p.echoed()
	}
	w.pings = nil
}
