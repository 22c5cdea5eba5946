import static javax.jms.Session.*;

import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.advisory.ConsumerEventSource;
import org.apache.activemq.advisory.DestinationSource;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.transport.DefaultTransportListener;
import org.springframework.jms.core.JmsTemplate;

/** Cases for which the Go test plays the other part, or in which Postbag differs. */
public class OnlyPostbag extends Case {
    public void exchangeWithGo() throws Exception {
        for (Message message : Messages.samples(sender(), Messages.TEXT)) {
            sender().createProducer(named("samples")).send(message);
        }
        sender().createProducer(named("nested")).send(Messages.nested(sender()));
        Suite.have("echo");
        MessageConsumer echoes = sender().createConsumer(named("echoes"));
        Messages.expectSamples(echoes, Messages.TEXT);
        Messages.expectNested(echoes);
    }

    public void exchangeWithStomp() throws Exception {
        Destination replies = sender().createTemporaryQueue();
        for (Message message : Messages.samples(sender(), Messages.TAME).subList(0, 4)) {
            message.setJMSReplyTo(replies);
            sender().createProducer(named("samples")).send(message);
        }
        Suite.have("answer");
        MessageConsumer answers = sender().createConsumer(replies);
        Message text = expect(answers, "\u6ce8\u6587");
        equal(List.of(text.getJMSCorrelationID(), text.getJMSType(), text.getJMSPriority(), text.getIntProperty("total")), List.of("c", "t", 4, 150));
        equal(((BytesMessage) receive(answers)).readUnsignedShort(), 0xff);
    }

    public void requestsBothWays() throws Exception {
        Session server = session(AUTO_ACKNOWLEDGE);
        server.createConsumer(named("ask.java")).setMessageListener(listener(m -> send(server, m.getJMSReplyTo(), "from Java")));
        Message request = sender().createTextMessage("price");
        request.setJMSReplyTo(sender().createTemporaryQueue());
        sender().createProducer(named("ask.go")).send(request);
        Suite.have("requests");
        expect(sender().createConsumer(request.getJMSReplyTo()), "from Go");
    }

    /** A pool replies on a connection that is open already, and JmsTemplate on a new one. */
    public void repliesOnOtherConnections() throws Exception {
        Connection shop = factory("").createConnection("shop", "secret-of-shop");
        ConnectionFactory billing = new ActiveMQConnectionFactory("billing", "secret-of-billing", Suite.url);
        Connection receiving = billing.createConnection(), pooled = billing.createConnection();
        Connection stranger = factory("").createConnection("wide", "secret-of-wide");
        shop.start();
        receiving.start();
        Session asking = session(shop, AUTO_ACKNOWLEDGE), replying = session(pooled, AUTO_ACKNOWLEDGE);
        Session prying = session(stranger, AUTO_ACKNOWLEDGE);
        MessageProducer cached = replying.createProducer(null);
        MessageConsumer requests = session(receiving, AUTO_ACKNOWLEDGE).createConsumer(named("orders"));
        for (int i = 0; i < 40; i++) {
            Message request = asking.createMessage();
            request.setJMSReplyTo(i % 2 == 0 ? asking.createTemporaryQueue() : asking.createTemporaryTopic());
            MessageConsumer replies = asking.createConsumer(request.getJMSReplyTo());
            asking.createProducer(named("orders")).send(request);
            Destination replyTo = receive(requests).getJMSReplyTo();
            cached.send(replyTo, replying.createTextMessage("pooled"));
            new JmsTemplate(billing).convertAndSend(replyTo, "template");
            expect(replies, "pooled", "template");
            fails(InvalidDestinationException.class, "another", () -> replying.createConsumer(replyTo));
            fails(InvalidDestinationException.class, "deleted", () -> send(prying, replyTo, "it was never told"));
        }
        Suite.have("request from Go");
        cached.send(receive(requests).getJMSReplyTo(), replying.createTextMessage("pooled"));
        Suite.have("reply to Go");
        for (Connection connection : List.of(shop, receiving, pooled, stranger)) {
            connection.close();
        }
    }

    public void poison() throws Exception {
        send(named("orders"), "poison");
        session("jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0", AUTO_ACKNOWLEDGE).createConsumer(named("orders"))
            .setMessageListener(message -> { throw new IllegalArgumentException("no stock"); });
        Suite.have("dead");
    }

    /** Each message of a schedule comes once, and patterns, virtual topics and an exclusive consumer carry on. */
    public void extensionsOutlastAKill() throws Exception {
        Session session = session(connect(failoverFactory("")), AUTO_ACKNOWLEDGE);
        javax.jms.Queue virtual = named("Consumer.a.VirtualTopic." + name);
        session.createConsumer(virtual).close();
        MessageConsumer pattern = session.createConsumer(queue("parts.*")), exclusive = session.createConsumer(queue("one?consumer.exclusive=true"));
        session.createConsumer(queue("one"));
        DestinationSource source = ((ActiveMQConnection) connect(failoverFactory(""))).getDestinationSource();
        session.createProducer(queue()).send(Scheduling.with(session, "due", Map.of("AMQ_SCHEDULED_PERIOD", 1500L, "AMQ_SCHEDULED_REPEAT", 1)));
        session.createProducer(queue()).send(Scheduling.with(session, "far", Map.of("AMQ_SCHEDULED_DELAY", Scheduling.HOUR)));
        Suite.have("kill");
        send(session, queue("parts.new," + name + ".one,topic://VirtualTopic." + name), "a", "b");
        expect(pattern, "a", "b");
        expect(exclusive, "a", "b");
        holds(virtual, "a", "b");
        eventually(() -> check(source.getQueues().contains(queue("parts.new")), "no advisory came"));
        eventually(() -> equal(Scheduling.browse(sender(), queue(), Map.of()).keySet(), Set.of("far")));
        holds(queue(), "due", "due");
    }

    /** The client remembers what came before the listener was set, and after a failover refuses it. */
    public void prefetchOutlastsAFailover() throws Exception {
        send(named("prefetched"), numbered(50));
        Connection connection = new ActiveMQConnectionFactory(USER, PASSWORD, "failover:(" + Suite.url + ")?maxReconnectDelay=50").createConnection();
        connection.start();
        ActiveMQMessageConsumer consumer = (ActiveMQMessageConsumer) session(connection, AUTO_ACKNOWLEDGE).createConsumer(named("prefetched"));
        eventually(() -> equal(consumer.getMessageSize(), 50));
        BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        Semaphore finish = new Semaphore(0), interrupted = new Semaphore(0);
        ((ActiveMQConnection) connection).addTransportListener(new DefaultTransportListener() {
            @Override
            public void transportInterupted() { interrupted.release(); }
        });
        consumer.setMessageListener(listener(m -> {
            seen.add(text(m));
            finish.acquireUninterruptibly();
        }));
        equal(take(seen), "m00000");
        Suite.have("kill");
        interrupted.acquire();
        finish.release(100);
        Set<String> rest = new TreeSet<>();
        while (!rest.containsAll(List.of(numbered(50)).subList(1, 50))) {
            rest.add(take(seen));
        }
        connection.close();
    }

    /** A client gives up a message whose count is past its limit, though it has never seen it. */
    public void closingChargesNoPrefetch() throws Exception {
        send(queue("idle"), "unseen");
        for (int run = 0; run < 9; run++) {
            Connection connection = connect("");
            ActiveMQMessageConsumer idle = (ActiveMQMessageConsumer) session(connection, SESSION_TRANSACTED).createConsumer(queue("idle"));
            eventually(() -> equal(idle.getMessageSize(), 1));
            send(queue(), "busy");
            expect(session(connection, AUTO_ACKNOWLEDGE).createConsumer(queue()), "busy");
            connection.close();
        }
        expect(session(SESSION_TRANSACTED).createConsumer(queue("idle")), "unseen");
    }

    public void slowSubscriberIsTold() throws Exception {
        Connection connection = connect("jms.prefetchPolicy.all=1");
        BlockingQueue<JMSException> failures = new LinkedBlockingQueue<>();
        connection.setExceptionListener(failures::add);
        MessageConsumer slow = session(connection, AUTO_ACKNOWLEDGE).createConsumer(topic());
        for (int i = 0; i < 100; i++) {
            send(topic(), "x".repeat(20_000));
        }
        check(take(failures).getMessage().contains("too far behind"), "it was told something else");
        send(session(connection, AUTO_ACKNOWLEDGE), queue(), "its answer follows the order to close");
        fails(javax.jms.IllegalStateException.class, "closed", slow::receiveNoWait);
    }

    /** Sends without an answer go past max_memory and past a queue's limit, and their connection closes before anybody receives. */
    public void nothingIsDropped() throws Exception {
        for (javax.jms.Queue to : List.of(queue(), named("narrow.async"))) {
            Connection connection = connect("");
            BlockingQueue<JMSException> failures = new LinkedBlockingQueue<>();
            connection.setExceptionListener(failures::add);
            Session session = session(connection, AUTO_ACKNOWLEDGE);
            MessageProducer producer = session.createProducer(to);
            producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
            String[] texts = new String[40];
            for (int i = 0; i < texts.length; i++) {
                texts[i] = i + "x".repeat(100_000);
                producer.send(session.createTextMessage(texts[i]));
            }
            connection.close();
            expect(session(AUTO_ACKNOWLEDGE).createConsumer(to), texts);
            equal(failures.size(), 0);
        }
    }

    public void commitWaitsForRoom() throws Exception {
        javax.jms.Queue narrow = named("narrow.commit");
        send(narrow, "a");
        send(narrow, "b");
        send(queue(), "order");
        Connection shared = connect("");
        Session session = session(shared, SESSION_TRANSACTED);
        expect(session.createConsumer(queue()), "order");
        send(session, narrow, "invoice");
        java.util.concurrent.FutureTask<Void> commit = new java.util.concurrent.FutureTask<>(() -> { session.commit(); return null; });
        new Thread(commit).start();
        Suite.have("await a waiting producer");
        expect(session(shared, AUTO_ACKNOWLEDGE).createConsumer(narrow), "a", "b", "invoice");
        commit.get();
        shared.close();
        holds(queue());
    }

    /** ActiveMQ leaves one of the two in its queue. */
    public void copiesWithOneIDAreSettledApart() throws Exception {
        javax.jms.Queue both = queue("a," + name + ".b");
        for (Connection connection : List.of(connect(""), connect(failoverFactory("")))) {
            send(both, "one ID");
            Session session = session(connection, SESSION_TRANSACTED);
            MessageConsumer consumer = session.createConsumer(both);
            Message first = expect(consumer, "one ID"), second = expect(consumer, "one ID");
            equal(Set.of(first.getJMSDestination(), second.getJMSDestination()), Set.of(queue("a"), queue("b")));
            equal(first.getJMSMessageID(), second.getJMSMessageID());
            session.commit();
            session.close();
            holds(queue("a"));
            holds(queue("b"));
        }
    }

    public void extensions() throws Exception {
        fails(InvalidDestinationException.class, "pattern", () -> send(queue(">"), "a"));
        fails(InvalidDestinationException.class, "wildcard >", () -> sender().createConsumer(named("a.>.b")));
        fails(InvalidDestinationException.class, "advisor", () -> sender().createConsumer(new ActiveMQTopic("ActiveMQ.Advisory.Producer.Queue.a")));
        fails(InvalidDestinationException.class, "composite", () -> new ConsumerEventSource(connect(""), named("a,b")).start());
        fails(InvalidSelectorException.class, "JMSRedelivered", () -> sender().createConsumer(queue(), "JMSRedelivered = false"));
        sender().createConsumer(queue(), "note = 'JMSRedelivered'").close();
        Session identified = session("jms.clientID=" + name, AUTO_ACKNOWLEDGE);
        fails(JMSException.class, "retroactive", () -> identified.createDurableSubscriber(new ActiveMQTopic("a?consumer.retroactive=true"), "s"));
        fails(InvalidDestinationException.class, "has a queue", () -> identified.createDurableSubscriber(new ActiveMQTopic("a,queue://b"), "s"));
        fails(MessageFormatException.class, "ActiveMQ.Retain",
            () -> sender().createProducer(topic()).send(Scheduling.with(sender(), "a", Map.of("ActiveMQ.Retain", true))));
        fails(MessageFormatException.class, "AMQ_SCHEDULED_CRON",
            () -> sender().createProducer(queue()).send(Scheduling.with(sender(), "a", Map.of("AMQ_SCHEDULED_CRON", "0 0 30 2 *"))));
        fails(MessageFormatException.class, "blob", () -> sender().createProducer(queue()).send(blob(sender())));
    }

    public void rules() throws Exception {
        fails(InvalidDestinationException.class, "dead message queue", () -> send(DEAD, "a"));
        fails(ResourceAllocationException.class, "30 MiB", () -> send(queue(), "x".repeat(31 << 20)));
        send(named("small"), "a");
        fails(ResourceAllocationException.class, "full", () -> send(named("small"), "b"));
        fails(ResourceAllocationException.class, "full", () -> send(named(name + ",small"), "all or none"));
        Session session = session(SESSION_TRANSACTED);
        send(session, queue(), "with it");
        send(session, named("small"), "c");
        fails(TransactionRolledBackException.class, "full", session::commit);
        holds(queue());
    }

    public void rights() throws Exception {
        Connection connection = factory("").createConnection("shop", "secret-of-shop");
        Session session = session(connection, AUTO_ACKNOWLEDGE);
        send(session, named("orders"), "allowed");
        fails(JMSSecurityException.class, "", () -> session.createProducer(named("invoices")));
        fails(JMSSecurityException.class, "", () -> session.createProducer(null).send(named("invoices"), session.createMessage()));
        fails(JMSSecurityException.class, "", () -> session.createConsumer(named("orders")));
        fails(JMSSecurityException.class, "", () -> session.createBrowser(named("orders")).getEnumeration());
        fails(JMSSecurityException.class, "", () -> ((ActiveMQConnection) connection).destroyDestination(named("orders")));
        connection.close();
    }

    /** Whichever way the last frames are lost, and whether or not the broker then dies, each send is stored once. */
    public void replays() throws Exception {
        String url = "failover:(" + Suite.url + ")?maxReconnectDelay=50&";
        List<String> want = new ArrayList<>();
        for (String loss : List.of("answers", "requests")) {
            for (String end : List.of("cut", "kill")) {
                for (int mode : new int[] {AUTO_ACKNOWLEDGE, SESSION_TRANSACTED}) {
                    Connection connection = new ActiveMQConnectionFactory(USER, PASSWORD, url).createConnection();
                    Session session = session(connection, mode);
                    MessageProducer producer = session.createProducer(named("orders"));
                    String text = loss + end + mode;
                    Suite.have("lose " + loss);
                    FutureTask<Void> sending = new FutureTask<>(() -> {
                        producer.send(session.createTextMessage(text));
                        if (session.getTransacted()) {
                            session.commit();
                        }
                        return null;
                    });
                    new Thread(sending).start();
                    Suite.have(end);
                    try {
                        sending.get(PATIENCE, TimeUnit.MILLISECONDS);
                        want.add(text);
                    } catch (ExecutionException e) { // the client itself gives up a commit whose answer it has missed
                        check(mode == SESSION_TRANSACTED && e.getCause() instanceof TransactionRolledBackException, "it failed with " + e);
                        if (loss.equals("answers")) {
                            want.add(text);
                        }
                    }
                    connection.close();
                }
            }
        }
        holds(named("orders"), want.toArray(String[]::new));
    }

    /** Sends and forwards while masters die, until the Go test has had enough. */
    public void failovers() throws Exception {
        ConnectionFactory factory = new ActiveMQConnectionFactory(USER, PASSWORD, Suite.url);
        Connection connection = factory.createConnection();
        Session session = session(connection, AUTO_ACKNOWLEDGE);
        FutureTask<Void> kills = new FutureTask<>(() -> {
            Suite.have("kills");
            return null;
        });
        new Thread(kills).start();
        Spring.whileRunning(Spring.container(factory, named("orders"), (m, s) -> send(s, named("invoices"), text(m))), () -> {
            int count = 0;
            for (MessageProducer producer = session.createProducer(named("orders")); !kills.isDone(); count++) {
                producer.send(session.createTextMessage(String.format("%08d", count)));
            }
            send(session, named("count"), "" + count);
            Suite.have("drain");
        });
        connection.close();
    }
}
