package migrate

import (
	"regexp"
	"strings"
	"testing"
)

func settingsIn(result Result) string { return yamlComment.ReplaceAllString(string(result.YAML), "") }

// wantRefused checks that a broker does not start on the result, and says which placeholder is in its way.
func wantRefused(t *testing.T, result Result, placeholder string) {
	t.Helper()
	if _, err := tryLoad(t, result); err == nil || !strings.Contains(err.Error(), "in place of "+placeholder) {
		t.Errorf("loading gave the error %v, for:\n%s", err, result.YAML)
	}
	if mustAct, _ := sections(t, result); !strings.Contains(mustAct, "does not start until") {
		t.Errorf("the user must act on only:\n%s", mustAct)
	}
}

func TestTheBrokerStartsOnceTheUnresolvedValuesAreSupplied(t *testing.T) {
	result, err := tryImport(t, Encoding{}, samples(t, "data-from-environment.xml")...)
	if err != nil {
		t.Fatal(err)
	}
	for _, supplied := range [][2]string{{"${SHARED_VOLUME}", "/mnt/mq"}, {"${BROKER_PORT}", "61617"}} {
		wantRefused(t, result, supplied[0])
		result.YAML = []byte(strings.Replace(string(result.YAML), settingsIn(result), strings.ReplaceAll(settingsIn(result), supplied[0], supplied[1]), 1))
	}
	if config := load(t, result); config.DataDir != "/mnt/mq/kahadb/postbag" || config.OpenWire != "127.0.0.1:61617" {
		t.Errorf("data is %q, and openwire %q", config.DataDir, config.OpenWire)
	}
}

func TestAnUnresolvedValueNeverGivesWayToAnother(t *testing.T) {
	store := func(xml string) string { return "<persistenceAdapter>" + xml + "</persistenceAdapter>" }
	named := func(name, properties string) []input {
		return []input{broker(`brokerName="`+name+`"`, ""), {"a.properties", properties}}
	}
	for _, c := range []struct {
		name         string
		inputs       []input
		yaml, report string
	}{
		{"undefined", named("${a}", "b=1"), "name: ${a}", "unsupported broker@brokerName: ${a} is not defined"},
		{"in a circle", named("${a}", "a=${b}\nb=${a}"), "name: ${a}", "is defined by itself"},
		{"defined twice", named("${a}", "a=1\na=2"), "name: ${a}", "conflicting values at a.properties:1 and a.properties:2"},
		{"an expression", named("#{host.name}", "b=1"), "name: ${VALUE}", "expressions are not evaluated"},
		{"like a secret", named("${a.token:hush}", "b=1"), "name: ${a.token}", "may be a secret"},
		{"a second directory", []input{broker(`dataDirectory="/var/mq"`, store(`<kahaDB directory="${a}"/>`))}, "data: ${a}/postbag", "${a} is not defined"},
		{"a second listener", []input{broker("", listener("${a}")+listener("tcp://localhost:2"))}, "openwire: ${a}", "there is one OpenWire listener"},
		{"TLS", []input{broker("", oneUser+listener("ssl://u:hush@0.0.0.0:${a}?b=hush"))}, "openwire: 127.0.0.1:${a}", "had TLS"},
		{"TLS, at an address that cannot be kept on loopback", []input{broker("", oneUser+listener("ssl://${a}"))}, "openwire: ${a}", "cert: ${CERT_FILE}"},
		{"a peer that had HTTPS", []input{{"q", "hrmmkaddr -u https://osaka/rm OSK;"}}, "cert: ${CERT_FILE}", "was reached by HTTPS"},
		{"the only user", []input{broker("", `<authenticationUser username="${a}"/>`)}, "- name: ${a}", "Set A_PASSWORD"},
		{"two directories", []input{broker(`dataDirectory="/a"`, ""), {"b.xml", `<broker dataDirectory="/b"/>`}}, "data: ${VALUE}", "conflict"},
	} {
		t.Run(c.name, func(t *testing.T) {
			result, err := tryImport(t, Encoding{}, c.inputs...)
			if err != nil {
				t.Fatal(err)
			}
			wantRefused(t, result, placeholder.FindString(c.yaml))
			if all := string(result.YAML) + printed(t, result); !strings.Contains(all, c.yaml+"\n") || !strings.Contains(all, c.report) || strings.Contains(all, "hush") {
				t.Errorf("want %q and %q, and no secret, in:\n%s", c.yaml, c.report, all)
			}
		})
	}
}

// Each value of these files becomes a placeholder in its turn. Either that value made no difference, or the broker does not start.
func TestNoUnresolvedValueFallsBackToADefault(t *testing.T) {
	everything := broker(`persistent="true" dataDirectory="/var/mq"`, `<destinations><queue physicalName="eu.fr"/></destinations>
		<persistenceAdapter><kahaDB useLock="false" enableJournalDiskSyncs="false"/></persistenceAdapter>
		<persistenceFactory/><memoryUsage limit="1 gb"/><redeliveryPolicy queue="eu.*" maximumRedeliveries="1"/><redeliveryPolicy maximumRedeliveries="2"/>
		<policyEntry queue="eu.>" memoryLimit="1mb" producerFlowControl="false"><vmQueueCursor/>
			<deadLetterStrategy><sharedDeadLetterStrategy deadLetterQueue="DEAD"/></deadLetterStrategy></policyEntry>
		<transportConnector uri="tcp://localhost:61617" discoveryUri="multicast://default"/>`)
	lease := broker("", `<persistenceAdapter><jdbcPersistenceAdapter useLock="true"><locker><lease-database-locker lockAcquireSleepInterval="9000"/></locker></jdbcPersistenceAdapter></persistenceAdapter>`)
	kahaDBLease := input{lease.name, strings.ReplaceAll(lease.text, "jdbcPersistenceAdapter", "kahaDB")}
	policies := broker(`offlineDurableSubscriberTimeout="9000" offlineDurableSubscriberTaskSchedule="-1"`, `<systemUsage sendFailIfNoSpace="true"/>
		<policyEntry queue=">" producerFlowControl="true" gcInactiveDestinations="true" inactiveTimeoutBeforeGC="5000">
			<deadLetterStrategy><sharedDeadLetterStrategy processExpired="false"/></deadLetterStrategy></policyEntry>
		<policyEntry topic="a.>"><constantPendingMessageLimitStrategy limit="5"/></policyEntry><policyEntry topic="a.b"/>
		<policyEntry topic="b" topicPrefetch="10"><prefetchRatePendingMessageLimitStrategy multiplier="2"/></policyEntry>`)
	value := regexp.MustCompile(`(?m)\w="([^"]*)"|property-value>([^<\s][^<]*)<|Redeliveries=(\d+)|^(?:RM|shop|queue|topic)[\w./]+=(.*)$| -[a-z] +([^\s;]+)|\b([A-Z_]+);$`)
	for _, inputs := range [][]input{samples(t, activeMQSamples...), samples(t, hitachiSamples...), {everything}, {lease}, {kahaDBLease}, {policies}} {
		resolved := settingsIn(mustImport(t, inputs...))
		for i, in := range inputs {
			for _, at := range value.FindAllStringSubmatchIndex(in.text, -1) {
				for at = at[2:]; at[0] < 0; {
					at = at[2:]
				}
				inputs[i].text = in.text[:at[0]] + "${nowhere}" + in.text[at[1]:]
				result, err := tryImport(t, Encoding{}, inputs...)
				if err == nil && settingsIn(result) != resolved && !strings.Contains(settingsIn(result), "${nowhere}") {
					t.Errorf("without %s in %s, the settings are:\n%s", in.text[max(at[0]-30, 0):at[1]], in.name, settingsIn(result))
				} else if err == nil && settingsIn(result) != resolved {
					wantRefused(t, result, "${nowhere}")
				}
			}
			inputs[i] = in
		}
	}
}

func TestAHandlerWithAnUnresolvedSettingDoesNotCompile(t *testing.T) {
	result := mustImport(t, messageDriven("", "destination=dynamicTopics/a", "subscriptionDurability=${a}", "subscriptionName=${b}")...)
	if source := result.Report.Handlers[0].Go; !regexp.MustCompile(`(?s)SubscriptionName: +unresolved,.*Durable: +unresolved,`).MatchString(source) {
		t.Errorf("the handler is:\n%s", source)
	}
}
