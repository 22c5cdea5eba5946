package message

import "strings"

// AdvisoryPrefix starts the topics on which the broker tells of its destinations, consumers and connections.
const AdvisoryPrefix = "ActiveMQ.Advisory."

// The advisory topics. Those of consumers end in the name of their destination.
const (
	QueueAdvisories          = AdvisoryPrefix + "Queue"
	TopicAdvisories          = AdvisoryPrefix + "Topic"
	TemporaryQueueAdvisories = AdvisoryPrefix + "TempQueue"
	TemporaryTopicAdvisories = AdvisoryPrefix + "TempTopic"
	ConnectionAdvisories     = AdvisoryPrefix + "Connection"
	ConsumerAdvisories       = AdvisoryPrefix + "Consumer."
)

// AdvisoryType is the Type of an advisory, and of the answer to a browse of the schedules.
const AdvisoryType = "Advisory"

// The properties of an advisory. All are strings, unless they say otherwise. One without a value is absent.
const (
	// AdvisoryAbout is "destination", "consumer" or "connection", and AdvisoryRemoved is a bool.
	AdvisoryAbout   = "about"
	AdvisoryRemoved = "removed"
	// AdvisoryDestination is a name, and AdvisoryDestinationType "queue" or "topic".
	AdvisoryDestination     = "destination"
	AdvisoryDestinationType = "destinationType"
	// AdvisoryID tells a consumer or connection from all others of one run of the broker. It is an int64.
	AdvisoryID = "id"
	// AdvisoryLabel is its own protocol's name for it. Only its own user and admins are told.
	AdvisoryLabel        = "label"
	AdvisoryClientID     = "clientId"
	AdvisoryUser         = "userName"
	AdvisorySelector     = "selector"
	AdvisorySubscription = "subscriptionName"
	// AdvisoryBroker is set for a consumer that stands for those of another broker of the network.
	AdvisoryBroker = "broker"
	// AdvisoryConsumerCount is an int32: the consumers that the destination has now.
	AdvisoryConsumerCount = "consumerCount"
)

// The values of AdvisoryAbout.
const (
	AboutDestination = "destination"
	AboutConsumer    = "consumer"
	AboutConnection  = "connection"
)

// IsAdvisory reports whether it is a topic that only the broker publishes to.
func (d Destination) IsAdvisory() bool { return d.Topic && strings.HasPrefix(d.Name, AdvisoryPrefix) }
