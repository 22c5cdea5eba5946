package migrate

import (
	"strings"
	"testing"
)

func TestHitachi(t *testing.T) {
	properties := func(text string) input { return input{"rm.properties", text} }
	statements := func(text string) input { return input{"queues.txt", text} }
	checkMappings(t, []mapping{{
		name:   "no DMQ unless one is named",
		inputs: []input{properties("RMSystemName=TKY\nRMDeadMessageQueueName=")},
		yaml:   []string{`dead_message_queue: ""`},
		report: []string{"- There is no dead message queue"},
	}, {
		name:   "a DMQ that no statement creates",
		inputs: []input{properties("rmdeadmessagequeuename : DEAD ")},
		yaml:   []string{"dead_message_queue: DEAD queues: - name: DEAD"},
	}, {
		name:   "0 is no limit",
		inputs: []input{properties("RMMaxDeliveryNum=0")},
		yaml:   []string{"max_delivery_num: 0"},
		report: []string{"mapped RMMaxDeliveryNum = 0"},
	}, {
		name:    "two limits",
		inputs:  []input{properties("RMMaxDeliveryNum=3\nRMMaxDeliveryNum=4")},
		notYAML: []string{"max_delivery_num"},
		report:  []string{"rm.properties:1: unsupported RMMaxDeliveryNum = 3: conflict", "rm.properties:2: unsupported RMMaxDeliveryNum = 4: conflict"},
	}, {
		name:    "other names that start with rm",
		inputs:  []input{properties("rmiPort=1099\nRMIPort=1099\nrmartin=1")},
		notYAML: []string{"dead_message_queue"},
	}, {
		name: "a connector's attribute file",
		inputs: []input{{"rm_prop.xml", `<hitachi-connector-property><config-property><config-property-name>RMMaxDeliveryNum</config-property-name>` +
			`<config-property-type>java.lang.Integer</config-property-type><config-property-value> 5 </config-property-value></config-property></hitachi-connector-property>`}},
		yaml: []string{"max_delivery_num: 5"},
	}, {
		name:   "resending, with no transfer queue",
		inputs: []input{properties("RMTRResendInterval1=10")},
		report: []string{"unsupported RMTRResendInterval1 = 10: it is a setting of each transfer queue"},
	}, {
		name:   "a queue's defaults",
		inputs: []input{statements("hrmmkque A;hrmmkque -e 0 007;")},
		yaml:   []string{"auto_create: false", `- name: A max_messages: 1024 - name: "007" max_messages: 1024`},
	}, {
		name:   "what a queue cannot say",
		inputs: []input{statements("hrmmkque -m non_persistent -d parallel_unit_order -c 5 A;")},
		yaml:   []string{"mode: parallel"},
		report: []string{"changed hrmmkque -m = non_persistent", "JMSXGroupID", "unsupported hrmmkque -c"},
	}, {
		name:   "a transfer queue's defaults",
		inputs: []input{statements("hrmmkque -t transmit -a OSK -v B A;")},
		yaml:   []string{"peer: OSK queue: B qos: exactly_once", "peers: - name: OSK"},
		report: []string{`- Give the peer "OSK" its address`},
	}, {
		name:    "shared queues, and a transfer queue without a target",
		inputs:  []input{statements("hrmmkque -t shr_send -b X A;\nhrmmkque -t transmit -a OSK -y B;")},
		notYAML: []string{"queues"},
		report:  []string{"queues.txt:1: unsupported hrmmkque = A", "queues.txt:2: unsupported hrmmkque = B"},
	}, {
		name:   "a script",
		inputs: []input{statements("#!/bin/sh\n/opt/rm/bin/hrmmkque -n5 \\\n -x 'my queue' A\nHRMMKQUE\u3000B\nhrmdelque C\nhrmstart\n")},
		yaml:   []string{"- name: A max_messages: 5 - name: B"},
		report: []string{"queues.txt:5: unsupported hrmdelque", "queues.txt:6: unsupported hrmstart"},
	}})
}

func TestD1_ImportedDMQIsNoTransferQueue(t *testing.T) {
	_, err := tryImport(t, Encoding{}, input{"rm.properties", "RMDeadMessageQueueName=A"}, input{"q", "hrmmkque -t transmit -a B -v C A;"})
	if err == nil || !strings.Contains(err.Error(), `q:1: hrmmkque: "A" is the dead message queue`) {
		t.Errorf("got the error %v", err)
	}
}
