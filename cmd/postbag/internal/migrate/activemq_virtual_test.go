package migrate

import (
	"strings"
	"testing"
)

func virtual(content string) input {
	return broker("", "<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>"+content+
		"</virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>")
}

func forwarding(kind, attributes, targets string) string {
	return "<composite" + kind + " " + attributes + "><forwardTo>" + targets + "</forwardTo></composite" + kind + ">"
}

const (
	toB         = `<queue physicalName="b"/>`
	largeToWide = `<filteredDestination selector="n &gt; 1" topic="wide"/>`
)

func TestWhatPostbagHasOfActiveMQsExtensionsNeedsNoAction(t *testing.T) {
	sample := samples(t, "composite-queue.xml")[0]
	plain, _ := sections(t, mustImport(t, broker("", "")))
	for want, in := range map[string]input{
		"- match: queue://orders forward: - to: queue://orders.billing - to: queue://orders.stock": sample,
		"- match: topic://a forward: - to: queue://b - to: topic://a":                              virtual(forwarding("Topic", `name="a" forwardOnly="false"`, toB)),
		"- match: queue://a.> forward: - to: queue://b - to: topic://c":                            virtual(forwarding("Queue", `name="a.>"`, `<queue physicalName="b,topic://c?x=1"/>`)),
		"- match: queue://a forward: - to: topic://wide selector: n > 1 max_":                      virtual(forwarding("Queue", `name="a" sendWhenNotMatched="true" forwardOnly="false"`, largeToWide)),
		"- match: queue://a exclusive: true":                                                       broker("", `<policyEntry queue="a" allConsumersExclusiveByDefault="true" useConsumerPriority="true"/>`),
		"max_delivery_num":                                                                         virtual(`<virtualTopic name="VirtualTopic.>" prefix="Consumer.*." selectorAware="false"/>`),
		"max_delivery":                                                                             broker(`schedulerSupport="true" advisorySupport="false"`, ""),
		"- name: Consumer.A.VirtualTopic.B":                                                        broker("", `<destinations><queue physicalName="Consumer.A.VirtualTopic.B"/></destinations>`),
	} {
		t.Run(want, func(t *testing.T) {
			result := mustImport(t, in)
			settings := strings.Join(strings.Fields(yamlComment.ReplaceAllString(string(result.YAML), "")), " ") + " max_"
			if !strings.Contains(settings, want) {
				t.Errorf("the YAML is:\n%s", result.YAML)
			}
			if mustAct, harmless := sections(t, result); mustAct != plain || !strings.Contains(harmless, " 0 unsupported") {
				t.Errorf("the report is:\n%s", printed(t, result))
			}
		})
	}
}

func TestAVirtualDestinationThatDiffersMustBeActedOn(t *testing.T) {
	for want, c := range map[string]struct {
		content  string
		forwards int
	}{
		`any other queue of "Consumer.*.>"`:        {`<virtualTopic/>`, 0},
		`any other queue of "To.*.VirtualTopic.>"`: {`<virtualTopic name="VirtualTopic.>" prefix="To.*."/>`, 0},
		"keeps those that no consumer's selector":  {`<virtualTopic name="VirtualTopic.>" selectorAware="true"/>`, 0},
		"where ActiveMQ dropped it":                {forwarding("Queue", `name="a"`, largeToWide), 1},
		"a topic drops a message":                  {forwarding("Topic", `name="a" sendWhenNotMatched="true"`, largeToWide), 1},
		"as forwardOnly=false needs":               {forwarding("Queue", `name="a.>" forwardOnly="false"`, toB), 0},
		"a selector is not one of JMS":             {forwarding("Queue", `name="a"`, toB+`<filteredDestination selector="XPATH '/a'" queue="c"/>`), 0},
		`queue "b.*" takes no sends`:               {forwarding("Queue", `name="a"`, `<queue physicalName="b.*"/>`), 0},
		"is the dead message queue":                {forwarding("Queue", `name="a"`, `<queue physicalName="DMQ"/>`), 0},
		"more than 64 targets":                     {forwarding("Queue", `name="a"`, strings.Repeat(toB, 65)), 0},
		"only one forward applies":                 {forwarding("Queue", `name="a.>"`, toB) + forwarding("Queue", `name="a.c"`, toB), 1},
		"lead back to it":                          {forwarding("Queue", `name="a"`, toB) + forwarding("Queue", `name="b"`, `<queue physicalName="a"/>`), 1},
	} {
		t.Run(want, func(t *testing.T) {
			result := mustImport(t, virtual(c.content))
			if mustAct, _ := sections(t, result); !strings.Contains(mustAct, want) {
				t.Errorf("the user must act on only:\n%s", mustAct)
			}
			if got := len(load(t, result).Policies); got != c.forwards {
				t.Errorf("%d policies, want %d:\n%s", got, c.forwards, result.YAML)
			}
		})
	}
}

func TestAForwardWithAnUnresolvedValueDoesNotStart(t *testing.T) {
	for _, content := range []string{
		forwarding("Queue", `name="${x}"`, toB),
		forwarding("Queue", `name="a" forwardOnly="${x}"`, toB),
		forwarding("Queue", `name="a"`, `<queue physicalName="${x}"/>`),
		forwarding("Queue", `name="a"`, `<filteredDestination selector="n = ${x}" queue="b"/>`),
	} {
		result, err := tryImport(t, Encoding{}, virtual(content))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := tryLoad(t, result); err == nil || !strings.Contains(err.Error(), "${x}") {
			t.Errorf("%s loads with %v:\n%s", content, err, result.YAML)
		}
	}
}
