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

func (u transportURL) isOpenWire() bool { return openWireScheme.MatchString(u.scheme) }
func (u transportURL) isEncrypted() bool {
	return strings.HasSuffix(u.scheme, "ssl") || u.scheme == "wss"
}

// protocol is one that Postbag has a listener for.
type protocol struct {
	name, setting, plainScheme string
	schemes                    *regexp.Regexp
	address                    func(*importer) *choice[string]
}

var protocols = []*protocol{
	{"OpenWire", "openwire", "tcp", openWireScheme, func(im *importer) *choice[string] { return &im.openWire }},
	{"STOMP", "stomp", "stomp", regexp.MustCompile(`^stomp(\+nio)?(\+ssl)?$`), func(im *importer) *choice[string] { return &im.stomp }},
	{"WebSocket", "stomp_websocket", "ws", regexp.MustCompile(`^wss?$`), func(im *importer) *choice[string] { return &im.stompWebSocket }},
}

// protocol returns nil if there is no listener for it.
func (u transportURL) protocol() *protocol {
	for _, p := range protocols {
		if p.schemes.MatchString(u.scheme) {
			return p
		}
	}
	return nil
}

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
	chosen := map[*protocol]*node{}
	var plain []*node
	hasTLS := false
	for _, connector := range broker.below(element, "transportConnector") {
		n := connector.attr("uri")
		u, ok := n.url()
		if n.isUnresolved() {
			u = knownPartsOf(n, freeScheme(chosen))
			ok = true
		}
		switch p := u.protocol(); {
		case !ok:
			connector.breaks("it has no uri")
		case p == nil:
			connector.breaks("Postbag has no %.32s listener: its clients must change to Go, OpenWire or STOMP", u.scheme)
		case chosen[p] != nil:
			connector.breaks("there is one %s listener, which line %d gives: point this one's clients there", p.name, chosen[p].line)
		default:
			chosen[p] = n
			connector.attr("name").unsupported("a listener has no name")
			im.listener(n, u, p)
			if u.isEncrypted() {
				im.askForTLS(broker, n, p)
				hasTLS = true
			} else {
				plain = append(plain, n)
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
	if !hasTLS {
		return
	}
	for _, n := range plain {
		im.act(n, "TLS applies to every listener. Once it is set, the clients of the connectors that had none must use it too.")
	}
}

func (im *importer) askForTLS(broker, uri *node, p *protocol) {
	for _, n := range slices.Concat([]*node{uri}, uri.below(option, "needClientAuth", "transport.needClientAuth"), broker.below(element, "sslContext")) {
		im.act(n, "The %s connector had TLS. Export its key store to PEM files, and set tls.cert and tls.key; tls.ca makes it mutual.", p.name)
	}
}

var (
	schemeOfListener  = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+]*)://`)
	addressOfListener = regexp.MustCompile(`^[A-Za-z0-9+]+://((?:[\w.-]|\$\{[\w.-]+\})*):([0-9]{1,5}|\$\{[\w.-]+\})(?:$|[/?])`)
)

// freeScheme is what a connector of an unknown scheme is taken for, so that its placeholder stands in the settings.
func freeScheme(chosen map[*protocol]*node) string {
	for _, p := range protocols {
		if chosen[p] == nil {
			return p.plainScheme
		}
	}
	return protocols[0].plainScheme
}

// knownPartsOf reads a listener's URL that has a placeholder.
func knownPartsOf(n *node, defaultScheme string) transportURL {
	text := urlLogin.ReplaceAllString(n.value, "//")
	u := transportURL{scheme: defaultScheme, unresolvedAddress: n.standIn()}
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

// listener keeps to loopback unless the imported broker has users, and every protection that the connector had.
func (im *importer) listener(n *node, u transportURL, p *protocol) {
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
			im.act(n, "%s is for this machine only. For other machines, %s; then put %s back.", p.setting, strings.Join(needs, ", and "), written)
		}
		im.note("Go clients connect to listen, which is for this machine only until you set it.")
	}
	if strings.HasPrefix(u.scheme, "auto") {
		changes = append(changes, "it speaks only OpenWire")
		im.act(n, "The auto connector speaks only OpenWire now. Set stomp to another port for its STOMP clients. Its AMQP and MQTT clients must change to one of those, or to Go.")
	}
	if p.setting == "stomp_websocket" {
		changes = append(changes, "it speaks only STOMP, and refuses pages of other origins")
		im.act(n, "List the web pages that open the WebSocket in stomp_origins, or they are refused. It no longer speaks MQTT.")
	}
	if !u.isOpenWire() {
		im.note("Over STOMP a send is persistent unless it says otherwise, NACK retries before the DMQ, and an ERROR closes the connection.")
	}
	address := u.address()
	switch {
	case plainPlaceholder.MatchString(address):
		n.awaits(p.setting)
	case len(changes) > 0:
		n.changed("%s: %s; %s", p.setting, address, strings.Join(changes, "; "))
	default:
		n.mapped("%s: %s", p.setting, address)
	}
	p.address(im).propose(n, address)
	if u.isOpenWire() {
		im.linkListen.propose(n, linked.linkAddress())
	}
}
