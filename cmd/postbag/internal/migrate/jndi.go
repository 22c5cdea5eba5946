package migrate

import (
	"regexp"
	"strings"

	"github.com/postbag/postbag/internal/message"
)

type destination struct {
	name    string
	isTopic bool
	// exclusive says that its name had the option consumer.exclusive=true.
	exclusive bool
}

const staysInClient = "it stays with the Java client"

var (
	// The settings of a connection factory, in jndi.properties or after jms. in a URL.
	factorySetting = regexp.MustCompile(`^(?i)(connection\.|java\.naming\.|jms\.|prefetchPolicy\.|redeliveryPolicy\.|blobTransferPolicy\.|` +
		`(connectionFactoryNames|clientID|useAsyncSend|alwaysSyncSend|useCompression|optimizeAcknowledge|trustAllPackages|trustedPackages|watchTopicAdvisories)$)`)
	brokerURLSetting  = regexp.MustCompile(`^(?i)(java\.naming\.provider\.url|(connection\.[^.]+\.)?brokerURL)$`)
	redeliverySetting = regexp.MustCompile(`^(?i)(jms\.|connection\.[^.]+\.)?redeliveryPolicy\.maximumRedeliveries$`)
	loginSetting      = regexp.MustCompile(`(?i)(username|password|principal|credentials)$`)
	xaSetting         = regexp.MustCompile(`^(?i)(connection\.[^.]+\.)?xa$`)
)

func (im *importer) jndiProperties(all *node) {
	for _, p := range all.below(property) {
		kind, jndiName, _ := strings.Cut(p.name, ".")
		kind = strings.ToLower(kind)
		switch {
		case p.verdict != "" && !factorySetting.MatchString(p.name):
			// It fills a placeholder, whatever its name looks like.
		case (kind == "queue" || kind == "topic") && secretName.MatchString(jndiName):
			p.breaks("by its name it may be a secret, so it is not read: declare the queue yourself if it is one")
		case (kind == "queue" || kind == "topic") && jndiName != "":
			im.jndi[jndiName] = append(im.jndi[jndiName], im.declare(p, kind == "topic")...)
		case brokerURLSetting.MatchString(p.name):
			im.clientURL(p)
		case xaSetting.MatchString(p.name):
			p.mapped("the client keeps it, and XA needs no setting at the broker")
		case factorySetting.MatchString(p.name):
			im.clientSetting(p)
		}
	}
}

// resourceAdapter reads what ActiveMQ's ra.xml says for all of its beans.
func (im *importer) resourceAdapter(all *node) {
	for _, adapter := range all.below(element, "resourceadapter") {
		im.clientURL(adapter.attr("ServerUrl"))
		im.leaveOpen(adapter.attr("MaximumRedeliveries"), "max_delivery_num")
		if limit, ok := adapter.attr("MaximumRedeliveries").deliveries("max_delivery_num"); ok {
			im.maxDeliveries.propose(adapter.attr("MaximumRedeliveries"), limit)
		}
	}
}

// declare reads one destination or several, which may have options after them.
func (im *importer) declare(n *node, isTopic bool) (found []destination) {
	if !n.usable() {
		if !isTopic {
			im.leaveQueueOpen(n)
		}
		return nil
	}
	var query string
	n.value, query, _ = strings.Cut(n.value, "?")
	if err := addOptions(n, query); err != nil {
		n.invalid("%v", err)
	}
	exclusive := destinationOptions(n)
	names, _ := n.list()
	if len(names) == 0 {
		n.invalid("the name is empty")
	}
	n.mapped("a topic or a pattern needs no declaration")
	for _, item := range names {
		kind, name := message.SplitKind(item)
		d := destination{name: name, isTopic: kind == "topic" || (kind == "" && isTopic), exclusive: exclusive}
		if n.accepts(name) && d.isOneQueue() {
			im.queues.declare(name)
			n.mapped("queues")
		}
		found = append(found, d)
	}
	return found
}

func (d destination) isOneQueue() bool {
	return !d.isTopic && d.name != "" && !message.IsPattern(d.name)
}

// destinationOptions reports whether they ask for an exclusive consumer.
func destinationOptions(n *node) (exclusive bool) {
	for _, o := range n.below(option) {
		isOn := strings.EqualFold(o.value, "true")
		if o.is("consumer.retroactive") && isOn {
			o.breaks("%s", reasonFor("alwaysRetroactive", noCounterpart))
			continue
		}
		o.changed("%s, and is no setting of the broker", staysInClient)
		exclusive = exclusive || (o.is("consumer.exclusive") && isOn)
	}
	return exclusive
}

func (im *importer) clientURL(n *node) {
	u, ok := n.url()
	if !ok {
		// The address stays with the client. Of its options, only this one concerns the broker.
		if n.isUnresolved() && strings.Contains(strings.ToLower(n.value), "maximumredeliveries") {
			im.leaveOpen(n, "max_delivery_num")
		}
		n.needsAction()
		return
	}
	if u.scheme == "vm" || u.scheme == "peer" {
		n.breaks("Postbag does not run inside a JVM: use its openwire address, or adapter.Start in Go")
	} else {
		n.changed("%s: point it at the broker's openwire address; a Go client takes the listen address", staysInClient)
	}
	for _, o := range n.below(option) {
		im.clientSetting(o)
	}
}

func (im *importer) clientSetting(n *node) {
	switch {
	case redeliverySetting.MatchString(n.name):
		im.leaveOpen(n, "max_delivery_num")
		if limit, ok := n.deliveries("max_delivery_num"); ok {
			im.maxDeliveries.propose(n, limit)
		}
	case n.verdict != "":
	case loginSetting.MatchString(n.name):
		n.changed(loginNotCopied)
	case strings.Contains(strings.ToLower(n.name), "redeliverypolicy."):
		n.changed("%s; %s", staysInClient, delayInHandler)
	case n.is("randomize", "initialReconnectDelay", "maxReconnectDelay", "useExponentialBackOff", "backOffMultiplier",
		"maxReconnectAttempts", "startupMaxReconnectAttempts", "timeout"):
		n.mapped("%s, and a Go client's failover: URL takes it too", staysInClient)
	default:
		n.changed("%s, and is no setting of the broker", staysInClient)
	}
}
