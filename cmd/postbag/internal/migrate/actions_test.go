package migrate

import (
	"regexp"
	"strings"
	"testing"
)

var actionLine = regexp.MustCompile(`(?m)^- .*$`)

// sections splits the report, and checks that the YAML's header has all of its first part.
func sections(t *testing.T, result Result) (mustAct, harmless string) {
	t.Helper()
	mustAct, harmless, sorted := strings.Cut(printed(t, result), "Harmless:\n")
	if !sorted || !strings.HasPrefix(mustAct, "You must act:\n") {
		t.Fatalf("the report is not sorted:\n%s", printed(t, result))
	}
	for _, action := range actionLine.FindAllString(mustAct, -1) {
		if !strings.Contains(string(result.YAML), "\n# "+action+"\n") {
			t.Errorf("the header lacks %q:\n%s", action, result.YAML)
		}
	}
	return strings.Join(actionLine.FindAllString(mustAct, -1), "\n"), harmless
}

func TestWhatBreaksAnApplicationStandsInTheHeader(t *testing.T) {
	plugin := func(xml string) input { return broker("", "<plugins>"+xml+"</plugins>") }
	policy := func(attributes, content string) input {
		return broker("", `<policyEntry queue=">" `+attributes+">"+content+"</policyEntry>")
	}
	store := func(xml string) input { return broker("", "<persistenceAdapter>"+xml+"</persistenceAdapter>") }
	for want, in := range map[string]input{
		"a broker with users admits nobody else":  samples(t, "anonymous-and-users.xml")[0],
		"misses the newest messages":              samples(t, "slow-subscriber.xml")[0],
		"nothing spills to the disk":              broker(`persistent="false"`, `<memoryUsage limit="20 mb"/>`),
		"no mqtt listener":                        broker("", listener("mqtt://localhost:1")),
		"stomp_origins":                           broker("", listener("ws://localhost:1")),
		"The STOMP connector had TLS":             broker("", listener("stomp+nio+ssl://localhost:1")),
		"TLS applies to every listener":           broker("", listener("tcp://localhost:1")+listener("stomp+ssl://localhost:2")),
		"stomp is for this machine only":          broker("", listener("stomp://0.0.0.0:1")),
		"there is one OpenWire listener":          broker("", listener("tcp://localhost:1")+listener("tcp://localhost:2")),
		"speaks only OpenWire":                    broker("", listener("auto://localhost:1")),
		"for this machine only":                   broker("", listener("tcp://0.0.0.0:1")),
		"had TLS":                                 broker("", listener("ssl://localhost:1")),
		"discovery takes multicast":               broker("", bridge("zeroconf://default")),
		"persistent is false":                     broker(`persistent="false"`, bridge("static:(tcp://b:1)")),
		"use a transfer queue":                    broker("", `<networkConnector uri="multicast://default"><staticallyIncludedDestinations><queue physicalName="a"/></staticallyIncludedDestinations></networkConnector>`),
		"<jmsQueueConnector>":                     broker("", "<jmsBridgeConnectors><jmsQueueConnector/></jmsBridgeConnectors>"),
		"<virtualTopic>":                          broker("", `<virtualDestinations><virtualTopic name="Orders.>"/></virtualDestinations>`),
		"always served first":                     policy(`useConsumerPriority="false"`, ""),
		"broker@persistenceAdapter":               broker(`persistenceAdapter="#store"`, ""),
		"<bean>":                                  plugin(`<bean class="org.example.Router"/>`),
		"<timeStampingBrokerPlugin>":              plugin("<timeStampingBrokerPlugin/>"),
		"no user could be imported":               plugin("<jaasAuthenticationPlugin/>"),
		"Set SHOP_PASSWORD":                       plugin(oneUser),
		"the user is left out":                    plugin(`<authenticationUser username="a:b"/>`),
		"one DMQ":                                 policy("", "<deadLetterStrategy><individualDeadLetterStrategy/></deadLetterStrategy>"),
		"only what is published after":            policy("", "<subscriptionRecoveryPolicy><lastImageSubscriptionRecoveryPolicy/></subscriptionRecoveryPolicy>"),
		"allConsumersExclusiveByDefault":          broker("", `<policyEntry queue="a*" allConsumersExclusiveByDefault="true"/>`),
		"Run postbag init":                        store("<kahaDB><locker><shared-file-locker/></locker></kahaDB>"),
		"postbag init --config postbag.yaml once": store("<jdbcPersistenceAdapter><locker><lease-database-locker/></locker></jdbcPersistenceAdapter>"),
		"the same name":                           store("<jdbcPersistenceAdapter/>"),
		"relative to the working directory":       store(`<kahaDB directory="${activemq.data}/kahadb"/>`),
		"other files are not followed":            {"a.xml", `<beans><import resource="network.xml"/><broker/></beans>`},
		"inside a JVM":                            {"jndi.properties", "brokerURL=vm://localhost"},
		"no queues shared":                        {"queues.txt", "hrmmkque -t shr_send A;"},
	} {
		t.Run(want, func(t *testing.T) {
			if mustAct, _ := sections(t, mustImport(t, in)); !strings.Contains(mustAct, want) {
				t.Errorf("the user must act on only:\n%s", mustAct)
			}
		})
	}
}

func TestAListenerThatAwaitsItsPortIsNotCalledLost(t *testing.T) {
	result, err := tryImport(t, Encoding{}, samples(t, "data-from-environment.xml")...)
	if err != nil || strings.Contains(printed(t, result), "is lost") {
		t.Errorf("got the error %v, and:\n%s", err, printed(t, result))
	}
}

func TestTuningIsHarmless(t *testing.T) {
	plain, _ := sections(t, mustImport(t, broker("", "")))
	tuned, harmless := sections(t, mustImport(t, input{"activemq.xml", `<beans><import resource="jetty.xml"/>
		<broker useJmx="true" schedulerSupport="false" deleteAllMessagesOnStartup="false">
			<managementContext><managementContext createConnector="false"/></managementContext>
			<plugins><loggingBrokerPlugin logAll="true"/><simpleAuthenticationPlugin anonymousAccessAllowed="False"/></plugins>
			<policyEntry queue=">" optimizedDispatch="true" advisoryWhenFull="false">
				<pendingQueuePolicy><storeCursor/></pendingQueuePolicy>
				<subscriptionRecoveryPolicy><noSubscriptionRecoveryPolicy/></subscriptionRecoveryPolicy>
			</policyEntry>
			<persistenceAdapter><kahaDB journalMaxFileLength="32mb"/></persistenceAdapter>
			<shutdownHooks><bean class="org.apache.activemq.hooks.SpringContextHook"/></shutdownHooks>
		</broker></beans>`}))
	if tuned != plain || !strings.Contains(harmless, "broker@useJmx") {
		t.Errorf("the user must act on:\n%s\nand not on:\n%s", tuned, harmless)
	}
}

func TestTheReportDoesNotPromiseThatASlowSubscriberLosesNothing(t *testing.T) {
	result := mustImport(t, samples(t, "slow-subscriber.xml")...)
	if _, harmless := sections(t, result); strings.Contains(printed(t, result), "loses neither") || strings.Contains(harmless, "<constantPendingMessageLimitStrategy>") {
		t.Errorf("the report is:\n%s", printed(t, result))
	}
}
