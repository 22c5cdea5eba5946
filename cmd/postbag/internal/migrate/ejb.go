package migrate

import (
	"cmp"
	"fmt"
	"go/format"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/selector"
)

const maxSessions = 10_000

// bean holds the settings of a message-driven bean by their folded names, whether
// they are activation properties or the elements that EJB 2.0 had for them.
type bean map[string]*node

// first returns the one that is given, of several spellings, the best first.
func (b bean) first(names ...string) (found *node) {
	for _, name := range names {
		switch n := b[fold(name)]; {
		case n == nil || n.value == "":
		case found == nil:
			found = n
		default:
			n.unsupported("the setting on line %d takes its place", found.line)
		}
	}
	return found
}

func (im *importer) messageDrivenBeans(all *node) {
	for _, mdb := range all.below(element, "message-driven") {
		b := bean{}
		for _, n := range mdb.below(element, "ejb-name", "mapped-name", "message-selector", "acknowledge-mode", "transaction-type",
			"destination-type", "subscription-durability") {
			b[fold(n.name)] = n
		}
		// Below the bean's own children, these describe where it sends.
		for _, name := range []string{"mapped-name", "message-destination-type", "message-destination-link"} {
			b[fold(name)] = mdb.child(element, name)
		}
		for _, p := range mdb.child(element, "activation-config").below(pair) {
			key := fold(p.name)
			switch earlier := b[key]; {
			case p.value == "":
				p.mapped("it is empty, which means the default")
			case earlier == nil || earlier.value == "":
				b[key] = p
			case earlier.value != p.value:
				p.invalid("line %d gives it another value", earlier.line)
			default:
				p.mapped("it repeats line %d", earlier.line)
			}
		}
		mdb.changed("port it to package mdb: the report has its ActivationSpec")
		mdb.needsAction()
		im.handlers = append(im.handlers, Handler{File: mdb.file, Line: mdb.line, Go: im.activationSpec(b)})
	}
}

// literal is the source of an ActivationSpec. A user's text enters it only through %q.
type literal struct{ strings.Builder }

func (l *literal) field(from *node, name, format string, args ...any) {
	from.mapped("ActivationSpec.%s", name)
	fmt.Fprintf(l, "%s: %s,\n", name, fmt.Sprintf(format, args...))
}

// unresolvedField reports whether a value is unresolved, and if so writes a field that does not compile.
func (l *literal) unresolvedField(from *node, name string) bool {
	if from.isUnresolved() {
		from.usable()
		from.needsAction()
		fmt.Fprintf(l, "%s: unresolved, // %s\n", name, from.standIn())
	}
	return from.isUnresolved()
}

func (im *importer) activationSpec(b bean) string {
	var spec literal
	if name, ok := b.first("ejb-name").text(); ok {
		spec.field(b.first("ejb-name"), "Name", "%q", name)
	}
	target := im.beanDestination(b, &spec)
	beanSelector(b.first("messageSelector"), &spec)
	if target.isTopic {
		beanSubscription(b, &spec)
	} else {
		for _, name := range []string{"subscriptionDurability", "subscriptionName", "clientId"} {
			b.first(name).unsupported("a queue has no subscriptions")
		}
	}
	sessions := b.first("maxSessions", "maxSession")
	if count, ok := sessions.number(1, maxSessions); ok {
		spec.field(sessions, "MaxSessions", "%d", count)
	} else if !spec.unresolvedField(sessions, "MaxSessions") {
		spec.WriteString("// MaxSessions is 1. ActiveMQ's resource adapter had a default of 10.\n")
	}
	spec.unresolvedField(b.first("initialRedeliveryDelay"), "RedeliveryDelay")
	spec.unresolvedField(b.first("maximumRedeliveryDelay"), "MaxRedeliveryDelay")
	if n := b.first("initialRedeliveryDelay"); n != nil {
		if delay, ok := n.duration(time.Millisecond, 0); ok {
			// Zero would mean the default.
			spec.field(n, "RedeliveryDelay", "%d * time.Millisecond", cmp.Or(delay.Milliseconds(), -1))
			n.changed("ActivationSpec.RedeliveryDelay, which doubles with each failure")
		}
	}
	if delay, _ := b.first("maximumRedeliveryDelay").duration(time.Millisecond, -1); delay > 0 {
		spec.field(b.first("maximumRedeliveryDelay"), "MaxRedeliveryDelay", "%d * time.Millisecond", delay.Milliseconds())
	}
	if n := b.first("maximumRedeliveries"); !target.isOneQueue() {
		n.unsupported("only a known queue has a limit of its own; otherwise the broker's max_delivery_num applies")
	} else if limit, ok := n.deliveries("the queue's max_delivery_num"); ok {
		im.queues.declare(target.name).maxDeliveries.propose(n, limit)
	} else {
		im.leaveOpen(n, "queues", target.name, "max_delivery_num")
	}
	b.first("acknowledgeMode").changed("a handler's message is acknowledged when it returns nil")
	b.first("transaction-type").changed("a handler always runs in a transaction of the broker; for SQL, see package mdb/sqltx")

	source := "mdb.ActivationSpec{\n" + spec.String() + "}"
	formatted, err := format.Source([]byte(source))
	if err != nil {
		panic(fmt.Sprintf("migrate: %v in %s", err, source)) // every value is quoted
	}
	return string(formatted)
}

// beanDestination returns no name unless it is the broker's own, as opposed to one in JNDI.
func (im *importer) beanDestination(b bean, spec *literal) (target destination) {
	kind := b.first("destinationType", "message-destination-type")
	if text, ok := kind.text(); ok {
		class := strings.ToLower(text[strings.LastIndex(text, ".")+1:])
		target.isTopic = class == "topic"
		if !target.isTopic && class != "queue" {
			kind.invalid("expected javax.jms.Queue or javax.jms.Topic, found %.64q", text)
		}
		kind.mapped("the type of ActivationSpec.Destination")
	}
	n := b.first("destination", "destinationLookup", "destinationName", "mapped-name", "message-destination-link")
	name, ok := n.text()
	parts := []*node{n, kind, b.first("useJndi")}
	if i := slices.IndexFunc(parts, (*node).isUnresolved); i >= 0 {
		spec.unresolvedField(parts[i], "Destination")
		// A queue's limit on deliveries would otherwise be lost.
		if !target.isTopic && b.first("maximumRedeliveries") != nil {
			target.name = parts[i].awaits("queues")
			im.queues.declare(target.name)
		}
		return target
	}
	if !ok {
		spec.WriteString("// Set Destination: the file does not say which it is.\n")
		return target
	}
	viaJNDI, hasSwitch := b.first("useJndi").boolean()
	if hasSwitch {
		b.first("useJndi").mapped("says how to read the destination")
	}
	viaJNDI = viaJNDI || n != b["destination"] || strings.HasPrefix(name, "java:")
	bound := slices.Compact(slices.Clone(im.jndi[strings.TrimPrefix(name, "java:comp/env/")]))
	switch dynamicKind, dynamicName, _ := strings.Cut(name, "/"); {
	case viaJNDI && len(bound) == 1:
		target = bound[0]
		viaJNDI = false
	case dynamicKind == "dynamicQueues" || dynamicKind == "dynamicTopics":
		target = destination{name: strings.TrimSpace(dynamicName), isTopic: dynamicKind == "dynamicTopics"}
		viaJNDI = false
	default:
		target.name = name
		if kind == nil {
			spec.WriteString("// The file does not say whether this is a queue or a topic.\n")
		}
	}
	if name, found := strings.CutSuffix(target.name, "?consumer.exclusive=true"); found {
		target.name = name
		target.exclusive = true
	}
	goType := "jms.Queue"
	if target.isTopic {
		goType = "jms.Topic"
	}
	spec.field(n, "Destination", "%s(%q)", goType, target.name)
	if target.exclusive && !target.isTopic {
		spec.WriteString("Exclusive: true,\n")
	}
	switch {
	case viaJNDI:
		n.changed("ActivationSpec.Destination; no jndi.properties binds this name to one destination, so put the broker's name there")
		n.needsAction()
	case strings.ContainsAny(target.name, ",?"):
		n.breaks("a handler has one destination or pattern, without options: correct ActivationSpec.Destination")
	case n.accepts(target.name):
		if target.isOneQueue() {
			im.queues.declare(target.name)
		}
		return target
	}
	return destination{isTopic: target.isTopic}
}

// beanSelector keeps a selector that is wrong, so that the handler fails to start rather than takes every message.
func beanSelector(n *node, spec *literal) {
	if n == nil || spec.unresolvedField(n, "Selector") {
		return
	}
	spec.field(n, "Selector", "%q", n.value)
	if text, ok := n.text(); ok {
		if _, err := selector.Compile(text); err != nil {
			n.breaks("correct ActivationSpec.Selector: %v", err)
		} else if header := selector.ForeignHeader(text); header != "" {
			n.breaks("correct ActivationSpec.Selector: a selector cannot read %s, and would find it null", header)
		}
	}
}

func beanSubscription(b bean, spec *literal) {
	durability := b.first("subscriptionDurability")
	subscription := b.first("subscriptionName")
	choice, known := durability.oneOf("Durable", "NonDurable")
	name, isNamed := subscription.text()
	if isNamed {
		spec.field(subscription, "SubscriptionName", "%q", name)
	}
	isNamed = spec.unresolvedField(subscription, "SubscriptionName") || isNamed
	spec.unresolvedField(durability, "Durable")
	if choice == "Durable" {
		spec.field(durability, "Durable", "true")
		if !isNamed {
			name, _ = b.first("ejb-name").text()
			spec.field(nil, "SubscriptionName", "%q", name)
			durability.changed("ActivationSpec.Durable, with the bean's name for its subscription")
		}
	} else if known {
		durability.mapped("a subscription is not durable by default")
	}
	b.first("clientId").changed("a handler's subscription is shared by its name, and needs no client ID")
}
