package migrate

import (
	"fmt"
	"slices"
	"strings"
)

// act records work without which an application breaks, loses messages or is exposed. The settings
// that it is about, which may be nil, are listed under it.
func (im *importer) act(about *node, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	im.actions = appendNew(im.actions, text)
	if about != nil {
		about.action = text
	}
}

// note records what is good to know, and no single setting says.
func (im *importer) note(format string, args ...any) {
	im.notes = appendNew(im.notes, fmt.Sprintf(format, args...))
}

// The settings that no importer reads, and without which an application breaks. reasons says what to do about each.
var (
	breakWhenGiven = foldAll(`camelContext replicatedLevelDB masterConnector masterConnectorURI transportConnectorURIs networkConnectorURIs
		mirroredQueue slowConsumerStrategy discardingDeadLetterStrategy expiration queuePrefetch`)
	breakUnlessFalse = foldAll(`anonymousAccessAllowed deleteAllMessagesOnStartup useMirroredQueues populateJMSXUserID useAuthenticatedPrincipalForJMSXUserID
		gcInactiveDestinations alwaysRetroactive staticBridge advisoryForConsumed advisoryForDelivery advisoryWhenFull advisoryForSlowConsumers
		advisoryForFastProducers advisoryForDiscardingMessages RMSHConnectFlag RMAssociateJDBCFlag`)
	// Whatever is listed in one of these acts on messages or clients, unless it is known only to observe.
	listsOfComponents = foldAll(`plugins services destinationInterceptors virtualDestinations jmsBridgeConnectors proxyConnectors networkConnectors
		transportConnectors persistenceAdapter persistenceFactory messageAuthorizationPolicy subscriptionRecoveryPolicy deadLetterStrategy`)
	observers = foldAll(`loggingBrokerPlugin connectionDotFilePlugin destinationDotFilePlugin traceBrokerPathPlugin runtimeConfigurationPlugin
		noSubscriptionRecoveryPolicy simpleAuthenticationPlugin virtualDestinationInterceptor`)
)

func foldAll(names string) []string { return strings.Fields(fold(names)) }

// breaksUnread reports whether an application breaks without a setting that no importer has judged.
func breaksUnread(parent, n *node) bool {
	name := fold(n.name)
	switch {
	case n.kind == property && !hitachiName.MatchString(n.name):
		return false
	case slices.Contains(breakWhenGiven, name):
		return true
	case slices.Contains(breakUnlessFalse, name):
		return !strings.EqualFold(n.value, "false")
	case n.is("processExpired"):
		return !strings.EqualFold(n.value, "true")
	case n.is("import"): // ActiveMQ's own file imports its web console
		resource := n.attr("resource")
		return resource == nil || !strings.Contains(resource.value, "jetty")
	case n.kind != element: // it may refer to a bean in place of an element
		return strings.HasPrefix(n.value, "#") && (slices.Contains(listsOfComponents, name) || n.is("destinationPolicy", "destinations"))
	}
	return slices.Contains(listsOfComponents, fold(parent.name)) && !slices.Contains(observers, name)
}
