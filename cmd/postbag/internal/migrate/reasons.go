package migrate

import "strings"

const (
	noCounterpart  = "Postbag has no such setting"
	loginNotCopied = "a client's login stays with the client; add its user to users"
	oneDMQ         = "a broker has one DMQ, which keeps each dead message with its origin"
	onDemand       = "a network forwards only to where a consumer is, and the file lacks the peer's name: use a transfer queue to forward without a consumer, and for a topic a policy's forward to that queue"
	needsStore     = "persistent is false, and the non-persistent adapter has no DMQ, links or standbys"
)

// reasons says why settings are unsupported, and what to use instead. One also
// covers whatever is inside its element.
var reasons = byName(map[string]string{
	"useJmx managementContext enableStatistics": "there is no JMX: set http for the console and /metrics",
	"deleteAllMessagesOnStartup":                "a start deletes nothing: use postbag queue purge",
	"advisoryForConsumed advisoryForDelivery advisoryWhenFull advisoryForSlowConsumers advisoryForFastProducers advisoryForDiscardingMessages": "there are advisories only of destinations, consumers and connections: use /metrics",
	"import":       "other files are not followed: give that one on the command line too",
	"bean":         "Postbag runs no Java beans",
	"camelContext": "Postbag runs no Camel routes: write a handler with package mdb",
	"sslContext needClientAuth transport.needClientAuth": "Java's key stores are not read: export PEM files, and set tls.cert, tls.key and tls.ca",
	"storeUsage storeUsageHighWaterMark":                 "the disk is the limit: give queues max_bytes",
	"tempUsage":                                          "what does not fit in max_memory spills to the store, and the disk is the limit",
	"percentOfJvmHeap":                                   "there is no JVM: give max_memory a size",
	"producerFlowControl sendFailIfNoSpace sendFailIfNoSpaceAfterTimeout":       "a policy's when_full says whether a send to a full queue fails or waits",
	"mirroredQueue useMirroredQueues":                                           "there are no mirrored queues: give each queue a policy whose forward lists the queue itself and a topic",
	"consumersBeforeDispatchStarts timeBeforeDispatchStarts":                    "a queue delivers as soon as it has a consumer, so the first one may get all the message groups that wait",
	"pendingQueuePolicy pendingSubscriberPolicy pendingDurableSubscriberPolicy": "Postbag chooses by itself which messages are in memory",
	"pendingMessageLimitStrategy messageEvictionStrategy":                       "with a policy's when_full: drop, a subscriber past max_messages misses the newest messages, not the oldest",
	"slowConsumerStrategy": "a consumer is not closed for being slow, and keeps its prefetch: lower that in the client",
	"queuePrefetch":        "only the client sets its prefetch: add jms.prefetchPolicy.queuePrefetch to its URL",
	"gcInactiveDestinations inactiveTimeoutBeforeGC inactiveTimoutBeforeGC":  "only a policy's delete_when_idle deletes an idle queue",
	"schedulePeriodForDestinationPurge offlineDurableSubscriberTaskSchedule": "delete_when_idle needs no sweep to be configured",
	"populateJMSXUserID useAuthenticatedPrincipalForJMSXUserID":              "the broker does not set JMSXUserID, so a receiver cannot tell who sent a message",
	"staticBridge":                                           onDemand,
	"masterConnector masterConnectorURI":                     "a standby needs ha.mode",
	"transportConnectorURIs networkConnectorURIs":            "only connectors that are written as elements are imported: set openwire and network",
	"jmsBridgeConnectors proxyConnectors":                    "Postbag links only to Postbag: move these messages with a program of your own",
	"processExpired":                                         "expired messages are kept in the DMQ, unless a policy has expired: delete",
	"expiration":                                             "dead messages never expire: use postbag dmq delete",
	"subscriptionRecoveryPolicy alwaysRetroactive":           "a subscription gets only what is published after it starts",
	"dispatchPolicy":                                         "the order of dispatch cannot be configured",
	"expireMessagesPeriod RMSweepTimerInterval":              "expiry needs no sweep to be configured",
	"discardingDeadLetterStrategy discardingDLQBrokerPlugin": "dead messages are kept: use postbag dmq delete",
	"processNonPersistent":                                   oneDMQ,
	"timeStampingBrokerPlugin":                               "give queues a ttl, which caps each message's lifetime",
	"description display-name":                               "it only describes",
	"replicatedLevelDB":                                      "write ha.mode: replicated, with the addresses of three or five nodes",
	"jaasAuthenticationPlugin jaasCertificateAuthenticationPlugin jaasDualAuthenticationPlugin": "give users.properties and groups.properties too; users of LDAP or of certificates must be listed under users",
	"anonymousAccessAllowed anonymousUser anonymousGroup":                                       "a broker with users admits nobody else: give each anonymous client a user",
	"tempDestinationAuthorizationEntry":                                                         "temporary destinations need no right",
	"userName password java.naming.security.principal java.naming.security.credentials":         loginNotCopied,
	"ejb-class messaging-type":                                                                  "port the class to an mdb.Handler",
	"session entity":                                                                            "only message-driven beans are imported",
	"assembly-descriptor container-transaction":                                                 "a handler's sends commit with its message; for SQL, see package mdb/sqltx",
	"RMLinkedDBConnectorName RMAssociateJDBCFlag":                                               "messages are in the data directory, or in PostgreSQL with ha.mode: database; for SQL in a message's transaction, see package mdb/sqltx",
	"QueueConfigFileName":                                                                       "Go code names its queues directly, without JNDI",
	"RMMethodTraceLevel RMLineTraceLevel RMLogTraceFileNum RMLogTraceFileSize":                  "the log goes to standard error: see postbag serve --log-level",
	"RMSHConnectFlag RMSHPort RMSHRecoveryTimerInterval":                                        noSharedQueues,
})

func byName(grouped map[string]string) map[string]string {
	single := map[string]string{}
	for names, reason := range grouped {
		for name := range strings.FieldsSeq(names) {
			single[fold(name)] = reason
		}
	}
	return single
}

func reasonFor(name, otherwise string) string {
	if reason, known := reasons[fold(name)]; known {
		return reason
	}
	return otherwise
}
