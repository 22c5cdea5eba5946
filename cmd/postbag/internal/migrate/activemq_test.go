package migrate

import "testing"

const oneUser = `<authenticationUser username="shop" password="hush" groups="sellers"/>`

func listener(uri string) string { return `<transportConnector uri="` + uri + `"/>` }

func bridge(uri string) string { return `<networkConnector uri="` + uri + `"/>` }

func TestConnectorsOpenNothingUnprotected(t *testing.T) {
	checkMappings(t, []mapping{{
		name:    "no users",
		inputs:  []input{broker("", listener("tcp://0.0.0.0:61616"))},
		yaml:    []string{"openwire: 127.0.0.1:61616"},
		notYAML: []string{"allow_anonymous", "0.0.0.0"},
		report:  []string{"changed transportConnector@uri: openwire: 127.0.0.1:61616; only this machine", "- openwire is for this machine only", "put 0.0.0.0:61616 back"},
	}, {
		name:   "users",
		inputs: []input{broker("", oneUser+listener("nio://mq.example:61617"))},
		yaml:   []string{"openwire: mq.example:61617"},
		report: []string{"mapped transportConnector@uri"},
	}, {
		name:   "users, but TLS that cannot be imported",
		inputs: []input{broker("", oneUser+listener("ssl://0.0.0.0:61617")+bridge("static:(ssl://b:61617)"))},
		yaml:   []string{"openwire: 127.0.0.1:61617", "listen: 127.0.0.1:7423", "- static:(ssl://b:7423)"},
		report: []string{"only this machine can connect until you set tls", "ssl:// addresses are skipped until"},
	}, {
		name:   "logins that cannot be imported",
		inputs: []input{broker("", `<jaasAuthenticationPlugin configuration="ldap"/>`+listener("tcp://[::]:61616"))},
		yaml:   []string{"openwire: 127.0.0.1:61616"},
		report: []string{"- ActiveMQ checked logins, and no user could be imported"},
	}, {
		name:   "a link is opened, and the report says so",
		inputs: []input{broker("", listener("tcp://0.0.0.0:61616")+bridge("multicast://default?group=shops"))},
		yaml:   []string{"listen: 0.0.0.0:7422 secret: ${LINK_SECRET}", "- multicast://default?group=shops max_hops: 1"},
		report: []string{"- link.listen opens 0.0.0.0:7422 to whoever knows LINK_SECRET"},
	}, {
		name:   "the first OpenWire connector",
		inputs: []input{broker("", listener("amqp://localhost:5672")+listener("tcp://localhost")+listener("tcp://localhost:2"))},
		yaml:   []string{"openwire: localhost:61616"},
		report: []string{"Postbag has no amqp listener", "there is one OpenWire listener"},
	}})
}

func TestUsersAndRights(t *testing.T) {
	rights := func(entries string) string { return "<authorizationPlugin>" + entries + "</authorizationPlugin>" }
	checkMappings(t, []mapping{{
		name:   "without authorization everybody may do everything",
		inputs: []input{broker("", oneUser)},
		yaml:   []string{"- name: shop password: ${SHOP_PASSWORD} send: ['>'] receive: ['>']"},
	}, {
		name:    "authorization that is kept elsewhere gives no right",
		inputs:  []input{broker("", oneUser+rights("<cachedLDAPAuthorizationMap/>"))},
		notYAML: []string{"send", "receive"},
		report:  []string{"No imported authorizationEntry gives it a right"},
	}, {
		name:    "admin alone does not give reading",
		inputs:  []input{broker("", oneUser+rights(`<authorizationEntry queue="eu.>" write="sellers" admin="sellers"/>`))},
		yaml:    []string{"send: ['queue://eu.>', 'queue://eu']"},
		notYAML: []string{"admin", "receive"},
	}, {
		name:   "a wider pattern covers the rest",
		inputs: []input{broker("", oneUser+rights(`<authorizationEntry topic="a,>" read="*" write="sellers" admin="sellers"/>`))},
		yaml:   []string{"send: ['topic://>'] receive: ['topic://>'] admin: ['topic://>']"},
	}, {
		name:   "each user has a variable of its own",
		inputs: []input{broker("", `<authenticationUser username="a.b"/><authenticationUser username="a-b"/><authenticationUser username="山田"/>`)},
		yaml:   []string{"${A_B_PASSWORD}", "${USER2_A_B_PASSWORD}", "${USER3_PASSWORD}"},
	}, {
		name: "JAAS",
		inputs: []input{
			broker("", "<jaasAuthenticationPlugin/>"+rights(`<authorizationEntry queue="orders" read="clerks"/>`)),
			{"users.properties", "RMAdmin=hush\nqueue.reader=hush"},
			{"groups.properties", "clerks=RMAdmin\nclerks=queue.reader"},
		},
		yaml:    []string{"- name: RMAdmin password: ${RMADMIN_PASSWORD} - name: queue.reader password: ${QUEUE_READER_PASSWORD} receive: ['queue://orders']"},
		notYAML: []string{"hush"},
		report:  []string{"groups.properties:1: unsupported clerks: line 2 takes its place"},
	}, {
		name:    "JAAS's files without its plugin",
		inputs:  []input{broker("", ""), {"users.properties", "admin=hush"}},
		notYAML: []string{"users"},
		report:  []string{"unsupported admin: it counts only for a broker with a jaasAuthenticationPlugin"},
	}})
}

func TestStoresAndLockers(t *testing.T) {
	store := func(content string) string { return "<persistenceAdapter>" + content + "</persistenceAdapter>" }
	checkMappings(t, []mapping{{
		name:    "KahaDB",
		inputs:  []input{broker(`dataDirectory="/var/mq"`, store(`<kahaDB directory="${activemq.data}/kahadb" enableJournalDiskSyncs="false"/>`))},
		yaml:    []string{"data: data/kahadb/postbag", "sync: periodic"},
		notYAML: []string{"ha:"},
		report:  []string{"standbys need ha.mode", "- data is inside ActiveMQ's directory"},
	}, {
		name:   "a lease",
		inputs: []input{broker("", store(`<kahaDB><locker><lease-database-locker lockAcquireSleepInterval="10000"/></locker></kahaDB>`))},
		yaml:   []string{"mode: database_lease dsn: ${HA_DSN} lease: 10s"},
		report: []string{"the database holds only the lease"},
	}, {
		name:    "a lock that is switched off",
		inputs:  []input{broker("", store(`<kahaDB useLock="false"><locker><shared-file-locker/></locker></kahaDB>`))},
		notYAML: []string{"ha:"},
	}, {
		name:    "no persistence",
		inputs:  []input{broker(`persistent="FALSE"`, store(`<kahaDB directory="d"/>`)+bridge("static:(tcp://b:61616)"))},
		yaml:    []string{"persistent: false"},
		notYAML: []string{"data", "network", "link"},
		report:  []string{"unsupported kahaDB@directory: persistent is false", "unsupported networkConnector@uri: persistent is false"},
	}})
}

func TestPolicies(t *testing.T) {
	const queues = `<destinations><queue physicalName="eu"/><queue physicalName="eu.fr"/><queue physicalName="us"/></destinations>`
	policy := func(attributes string) input { return broker("", queues+"<redeliveryPolicy "+attributes+"/>") }
	checkMappings(t, []mapping{{
		name:   "ActiveMQ's default is seven deliveries",
		inputs: []input{broker("", "")},
		yaml:   []string{"max_delivery_num: 7"},
		report: []string{"- Dead messages go to the queue DMQ, not to ActiveMQ.DLQ"},
	}, {
		name:   "0 is one delivery",
		inputs: []input{policy(`maximumRedeliveries="0"`)},
		yaml:   []string{"max_delivery_num: 1"},
		report: []string{"changed redeliveryPolicy@maximumRedeliveries = 0: max_delivery_num: 1,"},
	}, {
		name:   "-1 is no limit",
		inputs: []input{policy(`maximumRedeliveries="-1"`)},
		yaml:   []string{"max_delivery_num: 0"},
	}, {
		name:   "the highest limit",
		inputs: []input{policy(`maximumRedeliveries="512"`)},
		yaml:   []string{"max_delivery_num: 512"},
	}, {
		name: "the most specific policy alone applies",
		inputs: []input{broker("", queues+`<redeliveryPolicy queue="eu.>" maximumRedeliveries="1"/><redeliveryPolicy queue="eu.*" maximumRedeliveries="2"/>`+
			`<redeliveryPolicy queue=">" maximumRedeliveries="3"/><redeliveryPolicy maximumRedeliveries="4"/>`)},
		yaml: []string{"max_delivery_num: 4 queues:", "policies: - match: queue://eu.> max_delivery_num: 2 - match: queue://eu.* max_delivery_num: 3"},
	}, {
		name:   "a queue's own policy comes first",
		inputs: []input{broker("", `<redeliveryPolicy queue="*" maximumRedeliveries="1"/><redeliveryPolicy queue="us" maximumRedeliveries="2"/>`)},
		yaml:   []string{"- name: us max_delivery_num: 3"},
	}, {
		name:   "a queue among Spring's beans",
		inputs: []input{{"client.xml", `<beans><amq:queue id="q" physicalName="orders"/></beans>`}},
		yaml:   []string{"queues: - name: orders"},
	}, {
		name:   "a Spring bean",
		inputs: []input{{"client.xml", `<bean class="org.apache.activemq.RedeliveryPolicy"><property name="maximumRedeliveries" value="2"/></bean>`}},
		yaml:   []string{"max_delivery_num: 3"},
	}, {
		name:   "the default entry governs the rest",
		inputs: []input{broker("", queues+`<policyEntry queue="eu.>"/><defaultEntry><policyEntry allConsumersExclusiveByDefault="true"/></defaultEntry>`)},
		yaml:   []string{"policies: - match: queue://> exclusive: true - match: queue://eu.> exclusive: false"},
	}, {
		name:    "a cache's size does not limit the backlog",
		inputs:  []input{broker("", queues+`<policyEntry queue=">" memoryLimit="1mb"/>`)},
		notYAML: []string{"max_bytes"},
		report:  []string{"unsupported policyEntry@memoryLimit = 1mb: here it sizes a cache"},
	}, {
		name: "a shared dead letter queue",
		inputs: []input{broker("", `<policyEntry queue=">"><deadLetterStrategy><sharedDeadLetterStrategy>`+
			`<deadLetterQueue><queue physicalName="DEAD"/></deadLetterQueue></sharedDeadLetterStrategy></deadLetterStrategy></policyEntry>`)},
		yaml: []string{"dead_message_queue: DEAD", "- name: DEAD"},
	}})
}

func TestNetworks(t *testing.T) {
	const filtered = `<networkConnector uri="masterslave:(tcp://a:61616,tcp://b:61616)" networkTTL="-1">` +
		`<dynamicallyIncludedDestinations><topic physicalName="prices"/></dynamicallyIncludedDestinations>` +
		`<excludedDestinations><queue physicalName="hr.>"/></excludedDestinations></networkConnector>`
	checkMappings(t, []mapping{{
		name:   "filters",
		inputs: []input{broker("", filtered)},
		yaml:   []string{"- masterslave:(a:7422,b:7422) max_hops: 32 include: - topic://prices exclude: - queue://hr.> - queue://hr"},
	}, {
		name:    "another connector forwards everything",
		inputs:  []input{broker("", filtered+bridge("static:(failover:(tcp://c:61616,tcp://d:61618))"))},
		yaml:    []string{"- masterslave:(c:7422,d:7424)"},
		notYAML: []string{"include", "max_hops"},
		report:  []string{"conflict: network.max_hops", "a connector here forwards everything"},
	}, {
		name:    "another way to discover",
		inputs:  []input{broker("", bridge("zeroconf://default"))},
		notYAML: []string{"network", "link"},
		report:  []string{"unsupported networkConnector@uri: discovery takes multicast"},
	}})
}

func TestPlaceholders(t *testing.T) {
	named := func(name, properties string) []input {
		return []input{broker(`brokerName="`+name+`"`, ""), {"a.properties", properties}}
	}
	checkMappings(t, []mapping{
		{name: "in a chain", inputs: named("${a}-1", "a=${b}\nb=tokyo  "), yaml: []string{"name: tokyo-1"}, report: []string{"mapped b: fills its placeholder"}},
		{name: "a default", inputs: named("${a:osaka}", "b=1"), yaml: []string{"name: osaka"}},
		{name: "an undefined password in a URL", inputs: []input{broker("", bridge("static:(tcp://b:61616?password=${mq.password})"))}, yaml: []string{"- static:(b:7422)"}},
	})
}
