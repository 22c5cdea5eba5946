package migrate

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestBeansBecomeActivationSpecs(t *testing.T) {
	want := []Handler{{File: "ejb-jar.xml", Line: 4, Go: `mdb.ActivationSpec{
	Name:        "OrderBean",
	Destination: jms.Queue("orders"),
	Selector:    "city = '東京' AND qty > 1",
	MaxSessions: 4,
}`}, {File: "ejb-jar.xml", Line: 34, Go: `mdb.ActivationSpec{
	Name:             "PriceBean",
	Destination:      jms.Topic("prices"),
	SubscriptionName: "audit",
	Durable:          true,
	MaxSessions:      1,
}`}}
	if diff := cmp.Diff(want, mustImport(t, samples(t, activeMQSamples...)...).Report.Handlers); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// messageDriven takes activation properties as name=value.
func messageDriven(elements string, properties ...string) []input {
	text := "<message-driven>" + elements + "<activation-config>"
	for _, p := range properties {
		name, value, _ := strings.Cut(p, "=")
		text += "<activation-config-property><activation-config-property-name>" + name + "</activation-config-property-name>" +
			"<activation-config-property-value>" + value + "</activation-config-property-value></activation-config-property>"
	}
	return []input{{"ejb-jar.xml", text + "</activation-config></message-driven>"}}
}

func TestBeansAndClients(t *testing.T) {
	checkMappings(t, []mapping{{
		name: "EJB 2.0",
		inputs: messageDriven(`<ejb-name>Old</ejb-name><message-selector><![CDATA[a < 1]]></message-selector><message-driven-destination>` +
			`<destination-type>javax.jms.Topic</destination-type><subscription-durability>Durable</subscription-durability></message-driven-destination>`),
		report: []string{"// Set Destination", `Selector: "a < 1", Durable: true, SubscriptionName: "Old",`},
	}, {
		name:    "a JNDI name that nothing binds",
		inputs:  messageDriven("", "destinationLookup=java:/jms/Orders"),
		notYAML: []string{"queues"},
		report:  []string{"no jndi.properties binds this name", "// The file does not say whether this is a queue or a topic."},
	}, {
		name:   "delays",
		inputs: messageDriven("", "destination=a", "initialRedeliveryDelay=0", "maximumRedeliveryDelay=9000"),
		report: []string{"RedeliveryDelay: -1 * time.Millisecond, MaxRedeliveryDelay: 9000 * time.Millisecond,"},
	}, {
		name:   "a selector that Postbag cannot read is kept",
		inputs: messageDriven("", "messageSelector=XPATH '//a'"),
		report: []string{"unsupported activation-config@messageSelector", `Selector: "XPATH '//a'",`},
	}, {
		name:   "a subscription to a queue",
		inputs: messageDriven("", "destination=a", "subscriptionDurability=Durable"),
		report: []string{"unsupported activation-config@subscriptionDurability: a queue has no subscriptions"},
	}, {
		name:   "text stays text in Go",
		inputs: messageDriven("<ejb-name>a\", Durable: true, //\nb</ejb-name>"),
		report: []string{`Name: "a\", Durable: true, //\nb",`},
	}, {
		name: "the resource adapter",
		inputs: []input{{"ra.xml", "<resourceadapter><config-property><config-property-name>MaximumRedeliveries</config-property-name>" +
			"<config-property-value>5</config-property-value></config-property></resourceadapter>"}},
		yaml: []string{"max_delivery_num: 6"},
	}, {
		name:    "JNDI destinations",
		inputs:  []input{{"jndi.properties", "queue.a=A,B?consumer.exclusive=true\nqueue.b=C.>\nqueue.c=\\u6ce8\\ud842\\udfb7\nxa=true"}},
		yaml:    []string{"- name: A - name: B"},
		notYAML: []string{"C.>"},
		report:  []string{"mapped queue.b = C.>", "changed queue.a?consumer.exclusive", "queue.c = 注𠮷", "mapped xa: the client keeps it"},
	}})
}

func TestABeanKeepsItsVirtualTopicOrPattern(t *testing.T) {
	property := func(name, value string) string {
		return "<activation-config-property><activation-config-property-name>" + name + "</activation-config-property-name><activation-config-property-value>" +
			value + "</activation-config-property-value></activation-config-property>"
	}
	checkMappings(t, []mapping{{
		name: "a bean",
		inputs: []input{{"ejb-jar.xml", "<ejb-jar><enterprise-beans><message-driven><ejb-name>B</ejb-name><activation-config>" +
			property("destination", "Consumer.A.VirtualTopic.X") + property("messageSelector", "JMSRedelivered = false") +
			"</activation-config></message-driven></enterprise-beans></ejb-jar>"}},
		yaml: []string{"- name: Consumer.A.VirtualTopic.X"}, report: []string{"cannot read JMSRedelivered"},
	}, {
		name: "a binding",
		inputs: []input{{"jndi.properties", "queue.q=orders.>?consumer.exclusive=true\n"}, {"ejb-jar.xml",
			"<ejb-jar><enterprise-beans><message-driven><activation-config>" + property("destinationLookup", "q") + "</activation-config></message-driven></enterprise-beans></ejb-jar>"}},
		notYAML: []string{"orders"}, report: []string{`Destination: jms.Queue("orders.>"), Exclusive: true,`},
	}})
}
