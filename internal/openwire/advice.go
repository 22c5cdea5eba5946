package openwire

import (
	"cmp"
	"strconv"

	"github.com/postbag/postbag/internal/message"
)

// advisory is the properties of one of the broker's advisories.
type advisory map[string]any

// adviceOf returns the structure that Java clients read an advisory from.
func adviceOf(a advisory) Structure {
	removed, _ := a[message.AdvisoryRemoved].(bool)
	switch about := a.text(message.AdvisoryAbout); {
	case about == message.AboutDestination:
		return &DestinationInfo{Destination: a.destination(), Remove: removed}
	case about == message.AboutConsumer && removed:
		return &RemoveInfo{Object: new(a.consumer())}
	case about == message.AboutConsumer:
		return &ConsumerInfo{
			Consumer: a.consumer(), Destination: a.destination(),
			Selector: a.shortText(message.AdvisorySelector), Subscription: a.text(message.AdvisorySubscription),
		}
	case about == message.AboutConnection && removed:
		return &RemoveInfo{Object: new(a.connection())}
	case about == message.AboutConnection:
		return &ConnectionInfo{Connection: a.connection(), ClientID: a.text(message.AdvisoryClientID), User: a.text(message.AdvisoryUser)}
	}
	return nil
}

func (a advisory) text(name string) string {
	text, _ := a[name].(string)
	return text
}

// shortText keeps within what a structure's string holds. The property has the whole.
func (a advisory) shortText(name string) string { return message.CutDetail(a.text(name)) }

func (a advisory) destination() Destination {
	return ReadableAt(message.Destination{Topic: a.text(message.AdvisoryDestinationType) == "topic", Name: a.text(message.AdvisoryDestination)})
}

// madeUpName is for a Go client, and for a Java client whose own ID this user may not know.
func (a advisory) madeUpName() string {
	number, _ := a[message.AdvisoryID].(int64)
	return "ID:postbag-" + strconv.FormatInt(number, 10)
}

func (a advisory) connection() ConnectionID {
	return ConnectionID{cmp.Or(a.text(message.AdvisoryLabel), a.madeUpName())}
}

func (a advisory) consumer() ConsumerID {
	if id, isJava := ParseConsumerID(a.text(message.AdvisoryLabel)); isJava {
		return id
	}
	return ConsumerID{SessionID{a.madeUpName(), 1}, 1}
}
