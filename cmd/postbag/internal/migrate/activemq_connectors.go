package migrate

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	openWirePort = 61616
	maxHops      = 32
)

var openWireScheme = regexp.MustCompile(`^(tcp|ssl|nio(\+ssl)?|auto(\+nio)?(\+ssl)?)$`)

func (u transportURL) isOpenWire() bool  { return openWireScheme.MatchString(u.scheme) }
func (u transportURL) isEncrypted() bool { return strings.HasSuffix(u.scheme, "ssl") }

// linkAddress keeps brokers on one host apart, and gives the same answer in the imports of both ends.
func (u transportURL) linkAddress() string {
	const span = 100
	if u.unresolvedAddress != "" || u.unresolvedPort != "" {
		return u.address()
	}
	if offset := u.port - openWirePort; offset > 0 && offset < span {
		return joinAddress(u.host, linkPort+offset)
	}
	return joinAddress(u.host, linkPort)
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func (im *importer) transportConnectors(broker *node) {
	var chosen *node
	for _, connector := range broker.below(element, "transportConnector") {
		n := connector.attr("uri")
		u, ok := n.url()
		if n.isUnresolved() {
			u = knownPartsOf(n)
			ok = true
		}
		switch {
		case !ok:
			connector.breaks("it has no uri")
		case !u.isOpenWire():
			connector.breaks("Postbag has no %.32s listener: its clients must change to Go or OpenWire", u.scheme)
		case chosen != nil:
			connector.breaks("there is one OpenWire listener, which line %d gives: point this one's clients there", chosen.line)
		default:
			chosen = n
			connector.attr("name").unsupported("a listener has no name")
			im.openWireListener(n, u)
			if u.isEncrypted() {
				im.askForTLS(broker, n)
			}
			if u.isEncrypted() && u.unresolvedAddress != "" {
				im.awaitTLS()
			}
		}
		announced := connector.attr("discoveryUri")
		if announced != nil && im.discovery(announced) && !announced.isUnresolved() {
			announced.changed("%s; it connects to them too, and clients cannot discover it", announced.reason)
		}
		announced.needsAction()
	}
}

func (im *importer) askForTLS(broker, uri *node) {
	for _, n := range slices.Concat([]*node{uri}, uri.below(option, "needClientAuth", "transport.needClientAuth"), broker.below(element, "sslContext")) {
		im.act(n, "The OpenWire connector had TLS. Export its key store to PEM files, and set tls.cert and tls.key; tls.ca makes it mutual.")
	}
}

var (
	schemeOfListener  = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+]*)://`)
	addressOfListener = regexp.MustCompile(`^[A-Za-z0-9+]+://((?:[\w.-]|\$\{[\w.-]+\})*):([0-9]{1,5}|\$\{[\w.-]+\})(?:$|[/?])`)
)

// knownPartsOf reads a listener's URL that has a placeholder. With an unknown scheme it may be the OpenWire one.
func knownPartsOf(n *node) transportURL {
	text := urlLogin.ReplaceAllString(n.value, "//")
	u := transportURL{scheme: "tcp", unresolvedAddress: n.standIn()}
	if scheme := schemeOfListener.FindStringSubmatch(text); scheme != nil {
		u.scheme = strings.ToLower(scheme[1])
	}
	parts := addressOfListener.FindStringSubmatch(text)
	if parts == nil {
		return u
	}
	u.host = parts[1]
	u.unresolvedAddress = ""
	if port, err := strconv.ParseUint(parts[2], 10, 16); err == nil {
		u.port = int(port)
	} else {
		u.unresolvedPort = cmp.Or(plainPlaceholder.FindString(parts[2]), namelessPlaceholder)
	}
	return u
}

func (u transportURL) address() string {
	return cmp.Or(u.unresolvedAddress, net.JoinHostPort(u.host, cmp.Or(u.unresolvedPort, strconv.Itoa(u.port))))
}

// openWireListener keeps to loopback unless the imported broker has users, and every protection that the connector had.
func (im *importer) openWireListener(n *node, u transportURL) {
	u.host = cmp.Or(u.host, "0.0.0.0")
	written := u.address()
	linked := u
	var needs, changes []string
	if len(im.users.names) == 0 {
		needs = append(needs, "add users or allow_anonymous")
	}
	if u.isEncrypted() {
		needs = append(needs, "set tls")
		changes = append(changes, "it has no TLS until you set tls.cert and tls.key")
		if !isLoopback(u.host) {
			linked.host = loopback
		}
	}
	if !isLoopback(u.host) {
		if len(needs) > 0 && u.unresolvedAddress == "" {
			u.host, changes = loopback, append(changes, "only this machine can connect until you "+strings.Join(needs, ", and "))
			im.act(n, "openwire is for this machine only. For other machines, %s; then put %s back.", strings.Join(needs, ", and "), written)
		}
		im.note("Go clients connect to listen, which is for this machine only until you set it.")
	}
	if strings.HasPrefix(u.scheme, "auto") {
		changes = append(changes, "it speaks only OpenWire")
		im.act(n, "The auto connector speaks only OpenWire now. Its STOMP, AMQP and MQTT clients must change to that, or to Go.")
	}
	address := u.address()
	switch {
	case plainPlaceholder.MatchString(address):
		n.awaits("openwire")
	case len(changes) > 0:
		n.changed("openwire: %s; %s", address, strings.Join(changes, "; "))
	default:
		n.mapped("openwire: %s", address)
	}
	im.openWire.propose(n, address)
	im.linkListen.propose(n, linked.linkAddress())
}
