package migrate

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

func TestActiveMQSamples(t *testing.T) {
	wantYAML(t, mustImport(t, samples(t, activeMQSamples...)...), `
name: tokyo
data: /mnt/mq/postbag
openwire: 0.0.0.0:61616
stomp: 0.0.0.0:61613
sync: periodic
max_delivery_num: 4
queues:
  - name: 請求書
  - name: orders
    max_delivery_num: 1
  - name: 注文.東京
  - name: ledger
policies:
  - match: queue://注文.>
    max_bytes: 64MiB
    when_full: wait
  - match: queue://ledger
    exclusive: true
link:
  listen: 0.0.0.0:7422
  secret: ${LINK_SECRET}
network:
  discovery:
    - static:(osaka:7423)?maxReconnectDelay=5000
  max_hops: 2
  exclude:
    - queue://ledger
ha:
  mode: shared_store
users:
  - name: shop
    password: ${SHOP_PASSWORD}
    send: ['queue://orders']
  - name: billing
    password: ${BILLING_PASSWORD}
    receive: ['queue://orders']`)
}

func TestAStompConnectorBecomesTheStompListener(t *testing.T) {
	settings := settingsIn(mustImport(t, samples(t, "stomp-only.xml")...))
	if !strings.Contains(settings, "stomp: 127.0.0.1:61613\n") || strings.Contains(settings, "openwire") {
		t.Errorf("want a STOMP listener alone, got:\n%s", settings)
	}
}

func TestHitachiSamples(t *testing.T) {
	wantYAML(t, mustImport(t, samples(t, hitachiSamples...)...), `
name: TKY
auto_create: false
dead_message_queue: DEAD
max_delivery_num: 0
auto_delete_message: false
queues:
  - name: DEAD
    max_messages: 5000
  - name: LEDGER
    max_messages: 1024
    ttl: 1h0m0s
    mode: serial
  - name: TO_OSK
    max_messages: 1024
    transfer:
      peer: OSK
      queue: ORDERS
      qos: in_order
      lifetime: 10m0s
      resend_interval: 10s
      resend_count: 5
      long_resend_interval: 10m0s
link:
  listen: 127.0.0.1:7422
  secret: ${LINK_SECRET}
  peers:
    - name: OSK
      address: osaka.example:7422`)
}

// start changes only where the broker keeps its data, listens and dials.
func start(t *testing.T, inputs ...input) *adapter.Broker {
	t.Helper()
	const anyPort = "127.0.0.1:0"
	silentPeer, err := net.Listen("tcp", anyPort)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { silentPeer.Close() })

	config := load(t, mustImport(t, inputs...))
	config.DataDir, config.OpenWire = t.TempDir(), anyPort
	if config.Link.Listen != "" {
		config.Link.Listen = anyPort
	}
	for i := range config.Link.Peers {
		config.Link.Peers[i].Address = silentPeer.Addr().String()
	}
	for i := range config.Network.Discovery {
		config.Network.Discovery[i] = "static:(" + silentPeer.Addr().String() + ")"
	}
	if err := adapter.Init(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	started, err := adapter.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { started.Close() })
	return started
}

func logIn(t *testing.T, b *adapter.Broker, user, password string, mode jms.SessionMode) *jms.Session {
	t.Helper()
	factory := b.ConnectionFactory()
	factory.User, factory.Password = user, password
	session, err := factory.CreateSession(t.Context(), mode)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return session
}

func send(t *testing.T, session *jms.Session, to jms.Queue) error {
	_, err := session.CreateProducer().Send(t.Context(), to, jms.NewTextMessage("one teapot"))
	return err
}

func TestBrokerFromActiveMQKeepsRights(t *testing.T) {
	b := start(t, samples(t, activeMQSamples...)...)
	if err := send(t, logIn(t, b, "shop", "SHOP_PASSWORD", jms.AutoAcknowledge), "orders"); err != nil {
		t.Errorf("a seller's send: %v", err)
	}
	if err := send(t, logIn(t, b, "billing", "BILLING_PASSWORD", jms.AutoAcknowledge), "orders"); !errors.Is(err, jms.ErrSecurity) {
		t.Errorf("a clerk's send gave %v, want ErrSecurity", err)
	}
}

func TestBrokerFromHitachiHasOnlyItsQueues(t *testing.T) {
	session := logIn(t, start(t, samples(t, hitachiSamples...)...), "", "", jms.AutoAcknowledge)
	if err := errors.Join(send(t, session, "LEDGER"), send(t, session, "TO_OSK")); err != nil {
		t.Error(err)
	}
	if err := send(t, session, "OTHER"); !errors.Is(err, jms.ErrInvalidDestination) {
		t.Errorf("a send to a queue that was never made gave %v, want ErrInvalidDestination", err)
	}
}

func TestRedeliveriesBecomeDeliveries(t *testing.T) {
	for redeliveries, want := range map[string]int{"0": 1, "6": 7} {
		t.Run(redeliveries, func(t *testing.T) {
			session := logIn(t, start(t, input{"jndi.properties", "redeliveryPolicy.maximumRedeliveries=" + redeliveries}), "", "", jms.Transacted)
			consumer, err := session.CreateConsumer(t.Context(), jms.Queue("orders"))
			err = errors.Join(err, send(t, session, "orders"), session.Commit(t.Context()))
			if err != nil {
				t.Fatal(err)
			}
			for i := range want {
				_, err := consumer.ReceiveTimeout(t.Context(), time.Minute)
				err = errors.Join(err, session.Rollback(t.Context()))
				if err != nil {
					t.Fatalf("delivery %d: %v", i+1, err)
				}
			}
			if _, err := consumer.ReceiveNoWait(t.Context()); !errors.Is(err, jms.ErrNoMessage) {
				t.Errorf("after %d deliveries a receive gave %v, want ErrNoMessage", want, err)
			}
		})
	}
}

func TestBadInputNamesItsPlaceAndCause(t *testing.T) {
	connector := func(uri string) input { return broker("", `<transportConnector uri="`+uri+`"/>`) }
	doubling := "a0=xxxxxxxxxxxxxxxx\n"
	for _, step := range []string{"1:0", "2:1", "3:2", "4:3", "5:4"} {
		to, from, _ := strings.Cut(step, ":")
		doubling += "a" + to + "=" + strings.Repeat("${a"+from+"}", 20) + "\n"
	}
	for _, c := range []struct {
		in   input
		want string
	}{
		{input{"a.xml", " \n"}, "a.xml: the file is empty"},
		{input{"a.txt", "Dear team, see below"}, "a.txt: the file does not start like XML"},
		{input{"a.xml", strings.Repeat(" ", maxFileSize+1)}, "larger than the limit of 1 MiB"},
		{input{"a.xml", "<beans>\n<broker>\n</beans>"}, "a.xml:3: malformed XML"},
		{input{"a.xml", "<beans>\n<broker>"}, "a.xml:2: malformed XML: unexpected EOF"},
		{input{"a.xml", strings.Repeat("<a>", 100)}, "nested more than 64 deep"},
		{input{"a.xml", `<a b="1" b="2"/>`}, "has the attribute b twice"},
		{input{"a.xml", `<!DOCTYPE a [<!ENTITY e SYSTEM "a.xml">]><a>&e;</a>`}, "an & starts no known entity"},
		{input{"a.xml", `<?xml version="1.0" encoding="klingon"?><a/>`}, `a.xml:1: the XML declaration names "klingon"`},
		{input{"a.properties", "a=1\nb=\x93\x8c"}, "a.properties:2: the text is not valid UTF-8; name the file's encoding, as in --encoding Shift_JIS"},
		{input{"a.properties", "a\x00=\x00"}, "a.properties:1: there is a NUL byte"},
		{input{"a.properties", `QueueMakeFileName=C:\users`}, `a.properties:1: expected key=value, with \\ for a backslash`},
		{input{"a.properties", doubling}, "the placeholders expand to more than 4 MiB"},
		{input{"a.properties", "RMMaxDeliveryNum=513"}, `a.properties:1: RMMaxDeliveryNum: expected a whole number from 0 to 512, found "513"`},
		{input{"a.properties", "RMSystemName=TKY # Tokyo"}, "expected a name without spaces, quotes, variables or a comment"},
		{input{"a.properties", "queue.a=one\u00a0two"}, "no-break space"},
		{broker(`persistent="yes"`, ""), `activemq.xml:1: persistent: expected one of ["true" "false"], found "yes"`},
		{broker("", `<memoryUsage limit="1,5 gb"/>`), "a size such as 64 mb"},
		{broker("", `<networkConnector uri="multicast://default"><excludedDestinations><queue physicalName="${x}"/></excludedDestinations></networkConnector>`), "a network's filter must be complete"},
		{connector("0.0.0.0:61616"), "a scheme is missing"},
		{connector("tcp://0.0.0.0:99999"), "a port is not a number"},
		{connector("static:(tcp://a:1"), "its brackets do not match"},
		{connector(strings.Repeat("static:", 20)), "nested too deeply"},
		{input{"q", "hrmmkque -n 1,024 A;"}, `q:1: -n: expected a whole number`},
		{input{"q", "hrmmkque -n 1 -n 2 A;"}, "the option -n is given twice"},
		{input{"q", "hrmmkque -n -d serial A;"}, "the option -n has no value"},
		{input{"q", "hrmmkque -n 5;"}, "does not end in a name"},
		{input{"q", "hrmmkque A\nB;"}, "q:2: the statement of line 1 goes on after its name"},
		{input{"q", "hrmmkque A;\npause"}, "q:2: expected a statement that starts with hrmmkque"},
		{input{"q", `hrmmkque -x "a A;`}, "a quote is not closed"},
		{input{"q", "hrmmkque -t transmit A;"}, "-t transmit needs -a"},
		{input{"q", "hrmmkque -a B -v C A;"}, "-a and -v need -t transmit"},
		{input{"q", "hrmmkque A;\nhrmmkque -t transmit -a B -v C A;"}, `q:2: hrmmkque: q:1 creates "A" too`},
		{input{"q", "hrmmkque -t transmit -S B -a B -v C A;"}, "has this broker's own name"},
	} {
		t.Run(c.want, func(t *testing.T) {
			if _, err := tryImport(t, Encoding{}, c.in); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got the error %v", err)
			}
		})
	}
}
