package migrate

import (
	"cmp"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// discovery reports whether the URL could be imported.
func (im *importer) discovery(n *node) bool {
	if im.memoryOnly {
		n.unsupported(needsStore)
		return false
	}
	u, ok := n.url()
	if n.isUnresolved() {
		im.network.Discovery = appendNew(im.network.Discovery, n.awaits("network.discovery"))
		return true
	}
	if !ok {
		return false
	}
	found := discoveryURLs(u)
	if len(found) == 0 {
		n.unsupported("discovery takes multicast, and static or masterslave lists of OpenWire addresses")
		return false
	}
	options, seen := url.Values{}, map[string]bool{}
	for _, o := range n.below(option) {
		switch {
		case seen[fold(o.name)]:
			o.unsupported("network.discovery takes this option once")
			continue
		case o.is("group") && u.scheme == "multicast":
			if group, _ := o.text(); o.accepts(group) {
				options.Set("group", group)
			}
		case o.is("initialReconnectDelay", "maxReconnectDelay"):
			delay, _ := o.number(0, math.MaxInt32)
			options.Set(o.name, strconv.Itoa(delay))
		case o.is("useExponentialBackOff"):
			grows, _ := o.boolean()
			options.Set(o.name, strconv.FormatBool(grows))
		default:
			continue
		}
		seen[fold(o.name)] = true
		o.mapped("the same option in network.discovery")
	}
	for i := range found {
		found[i] = strings.TrimSuffix(found[i]+"?"+options.Encode(), "?")
	}
	if strings.Contains(strings.Join(found, ""), "ssl://") {
		im.act(n, "A network connector had TLS. Its ssl:// addresses are skipped until you set tls.cert, tls.key and tls.ca.")
	}
	n.changed("network.discovery: %s, which finds only Postbag brokers", strings.Join(found, " and "))
	im.network.Discovery = appendNew(im.network.Discovery, found...)
	return true
}

// discoveryURLs returns none unless every member has a counterpart.
func discoveryURLs(u transportURL) (found []string) {
	if u.scheme == "multicast" {
		return []string{"multicast://default"}
	}
	scheme := map[string]string{"static": "static", "masterslave": "masterslave", "failover": "masterslave"}[u.scheme]
	var addresses []string
	for _, member := range u.members {
		if member.isOpenWire() && member.host != "" {
			address := member.linkAddress()
			if member.isEncrypted() {
				address = "ssl://" + address // a broker without TLS skips it, rather than dials it unencrypted
			}
			addresses = appendNew(addresses, address)
		} else if nested := discoveryURLs(member); len(nested) > 0 {
			found = append(found, nested...)
		} else {
			return nil
		}
	}
	if scheme == "" {
		return nil
	}
	if len(addresses) > 0 {
		found = append(found, scheme+":("+strings.Join(addresses, ",")+")")
	}
	return found
}

func (im *importer) networkConnectors(broker *node) {
	var connectors []*node
	for _, c := range broker.below(element, "networkConnector", "discoveryNetworkConnector") {
		switch uri := c.attr("uri"); {
		case uri == nil:
			c.breaks("the bridge is dropped: it has no uri")
		case im.discovery(uri):
			connectors = append(connectors, c)
		default:
			c.breaks("the bridge is dropped: %s", cmp.Or(uri.reason, "its uri is not imported"))
		}
	}
	// Postbag's filter is the broker's, so one connector that forwards everything leaves none.
	filtered := !slices.ContainsFunc(connectors, func(c *node) bool {
		return len(c.child(element, "dynamicallyIncludedDestinations").below(element, "queue", "topic")) == 0
	})
	for _, c := range connectors {
		im.hops(c)
		if duplex, ok := c.attr("duplex").boolean(); duplex {
			c.attr("duplex").mapped("a bridge always works both ways")
		} else if ok {
			c.attr("duplex").changed("a bridge always works both ways")
		}
		for _, name := range []string{"dynamicOnly", "decreaseNetworkConsumerPriority", "conduitSubscriptions"} {
			c.attr(name).changed("a message always moves only for a consumer that matches it, and local consumers come first")
		}
		c.attr("userName").changed("brokers prove themselves by link.secret")
		c.attr("password").changed("brokers prove themselves by link.secret")

		networkFilter(c.child(element, "excludedDestinations"), &im.network.Exclude, "network.exclude, for every bridge of this broker")
		dynamic := c.child(element, "dynamicallyIncludedDestinations")
		static := c.child(element, "staticallyIncludedDestinations")
		if filtered {
			networkFilter(dynamic, &im.network.Include, "network.include, for every bridge of this broker")
			networkFilter(static, &im.network.Include, "network.include, but "+onDemand)
		}
		dynamic.judgeRest(Unsupported, "network.include is for every bridge, and a connector here forwards everything")
		static.judgeRest(Unsupported, onDemand)
		if len(static.below(element)) > 0 {
			static.needsAction()
		}
		if !filtered && len(dynamic.below(element)) > 0 {
			dynamic.needsAction()
		}
	}
}

func (im *importer) hops(connector *node) {
	n := cmp.Or(connector.attr("messageTTL"), connector.attr("networkTTL"))
	im.leaveOpen(n, "network", "max_hops")
	if n == nil {
		connector.changed("network, with ActiveMQ's default max_hops: 1")
		im.maxHops.propose(connector, 1)
	} else if hops, ok := n.number(-1, math.MaxInt32); ok {
		n.mapped("network.max_hops")
		if hops < 0 || hops > maxHops {
			hops = maxHops
			n.changed("network.max_hops: %d, the most", hops)
		} else if hops == 0 {
			hops = 1
			n.changed("network.max_hops: 1, the least")
		}
		im.maxHops.propose(n, hops)
	}
}

func networkFilter(list *node, filter *[]string, reason string) {
	for _, d := range list.below(element, "queue", "topic") {
		n := d.destinationName()
		patterns, ok := n.patterns()
		if !ok {
			if n != nil && n.problem == nil {
				// Without this entry the filter would let other destinations through.
				n.invalid("a network's filter must be complete, but %s", cmp.Or(n.reason, "this is empty"))
			}
			continue
		}
		n.changed("%s", reason)
		for _, pattern := range withParents(patterns) {
			*filter = appendNew(*filter, fold(d.name)+"://"+pattern)
		}
	}
}
