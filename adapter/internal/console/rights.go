package console

import (
	"slices"
	"strings"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms/admin"
)

// rights says which links and buttons to offer. It guards nothing: the broker checks each request.
type rights struct {
	*access.Rights
	dmq   string
	onDMQ *access.Rights
}

func newRights(user *access.Rights, dmq string) *rights { return &rights{user, dmq, user.On(dmq)} }

func (r *rights) on(queue string) *access.Rights {
	if queue == r.dmq {
		return r.onDMQ
	}
	return r.Rights
}

// maySee is for a queue that another page names.
func (r *rights) maySee(queue string) bool {
	const hiddenTemporary = "(temporary)" // what the broker calls a consumer's temporary queue
	return !message.IsTemporary(queue) && queue != hiddenTemporary && r.on(queue).MaySee(message.Destination{Name: queue})
}

func (r *rights) mayBrowse(q admin.Queue) bool {
	if q.Subscription != nil {
		return r.mayUse(q.Subscription)
	}
	return r.on(q.Name).MayReceive(message.Destination{Name: q.Name})
}

func (r *rights) mayChange(q admin.Queue) bool {
	if q.Subscription != nil {
		return r.mayUse(q.Subscription)
	}
	return r.on(q.Name).MayAdminister(message.Destination{Name: q.Name})
}

func (r *rights) mayUse(s *admin.Subscription) bool {
	isDenied := func(name string) bool {
		topic := message.Destination{Topic: true, Name: name}
		return !r.MayReceive(topic) && (!topic.IsPattern() || !r.MayReceiveSome(topic))
	}
	// A Java client's subscription may have several topics, with commas between them.
	mayReceive := !isDenied(s.Topic) || !slices.ContainsFunc(strings.Split(s.Topic, ","), isDenied)
	return r.Admin || (mayReceive && (s.Owner == "" || s.Owner == r.User))
}

// maySubscribe reports whether the user may receive from any topic.
func (r *rights) maySubscribe() bool {
	return r.MayReceiveSome(message.Destination{Topic: true, Name: ">"})
}

// maySendSomewhere reports whether a move could have a target.
func (r *rights) maySendSomewhere() bool { return r.Admin || len(r.AdminOf)+len(r.Send) > 0 }

func (r *rights) mayChangeSomething() bool { return len(r.AdminOf) > 0 || r.maySubscribe() }

// MayBrowseDead is true for a user that sees only some origins too.
func (r *rights) MayBrowseDead() bool {
	return r.dmq != "" && (len(r.AdminOf) > 0 || r.onDMQ.MayReceive(message.Destination{Name: r.dmq}))
}

func (r *rights) mayReregister(origin message.Destination) bool { return r.MayAdminister(origin) }

func (r *rights) mayDeleteDead(origin message.Destination) bool {
	return r.MayAdminister(origin) || r.onDMQ.MayAdminister(message.Destination{Name: r.dmq})
}
