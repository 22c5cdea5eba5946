import static javax.jms.Session.*;

import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQMessage;

/** Acknowledgement, prefetch, browsing and groups. */
public class Receiving extends Case {
    private static final String PULL = "jms.prefetchPolicy.all=0";

    private void consumesAll(String options, int mode) throws JMSException {
        Session batch = session(SESSION_TRANSACTED);
        send(batch, queue(), numbered(2500));
        batch.commit();
        Connection connection = connect(options);
        expect(session(connection, mode).createConsumer(queue()), numbered(2500)).acknowledge();
        connection.close();
        holds(queue());
    }

    public void autoAcknowledge() throws Exception { consumesAll("", AUTO_ACKNOWLEDGE); }
    public void dupsOK() throws Exception { consumesAll("", DUPS_OK_ACKNOWLEDGE); }
    public void optimizedAcknowledge() throws Exception { consumesAll("jms.optimizeAcknowledge=true", AUTO_ACKNOWLEDGE); }
    public void clientAcknowledgePastThePrefetch() throws Exception { consumesAll("", CLIENT_ACKNOWLEDGE); }
    public void prefetchOfOne() throws Exception { consumesAll("jms.prefetchPolicy.all=1", AUTO_ACKNOWLEDGE); }
    public void prefetchOfNone() throws Exception { consumesAll(PULL, CLIENT_ACKNOWLEDGE); }
    public void synchronousAcknowledgements() throws Exception { consumesAll("jms.sendAcksAsync=false", CLIENT_ACKNOWLEDGE); }

    public void closingReturnsWhatWasNotAcknowledged() throws Exception {
        send(queue(), "a", "b", "c");
        Session session = session(CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue());
        expect(consumer, "a").acknowledge();
        expect(consumer, "b");
        session.close();
        consumer = sender().createConsumer(queue());
        expectDelivery(consumer, "b", 2);
        expectDelivery(consumer, "c", 1);
    }

    public void individualAcknowledge() throws Exception {
        send(queue(), "a", "b", "c");
        Session session = session(ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue());
        Message b = expect(consumer, "a", "b");
        expect(consumer, "c");
        b.acknowledge();
        session.close();
        holds(queue(), "a", "c");
    }

    public void recover() throws Exception {
        send(queue(), "a", "b");
        Session session = session(CLIENT_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(queue());
        expect(consumer, "a", "b");
        session.recover();
        expectDelivery(consumer, "a", 2);
        expectDelivery(consumer, "b", 2).acknowledge();
        session.close();
        holds(queue());
    }

    public void emptyPulls() throws Exception {
        MessageConsumer consumer = session(PULL, AUTO_ACKNOWLEDGE).createConsumer(queue());
        equal(consumer.receiveNoWait(), null);
        equal(consumer.receive(50), null);
        holds(queue()); // an ended pull takes nothing
        send(queue(), "a", "b");
        equal(text(consumer.receive()), "a");
        holds(queue(), "b");
        send(queue(), "c");
        eventually(() -> check(consumer.receiveNoWait() != null, "nothing was pulled"));
    }

    public void prefetchBoundsWhatAConsumerTakes() throws Exception {
        send(queue(), "a", "b", "c", "d");
        Session session = session("jms.prefetchPolicy.all=2", CLIENT_ACKNOWLEDGE);
        MessageConsumer idle = session.createConsumer(queue());
        eventually(() -> equal(((org.apache.activemq.ActiveMQMessageConsumer) idle).getMessageSize(), 2));
        holds(queue(), "c", "d");
    }

    public void listener() throws Exception {
        BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        session(AUTO_ACKNOWLEDGE).createConsumer(queue()).setMessageListener(listener(m -> seen.add(text(m))));
        send(queue(), numbered(50));
        for (String text : numbered(50)) {
            equal(take(seen), text);
        }
    }

    public void poisonAfterSevenDeliveries() throws Exception {
        Message poison = sender().createTextMessage("poison");
        poison.setJMSCorrelationID(name);
        sender().createProducer(queue()).send(poison);
        send(queue(), "good");
        BlockingQueue<String> seen = new LinkedBlockingQueue<>();
        session(AUTO_ACKNOWLEDGE).createConsumer(queue()).setMessageListener(listener(m -> {
            seen.add(text(m) + m.getIntProperty("JMSXDeliveryCount"));
            if (text(m).equals("poison")) {
                throw new JMSException("no stock");
            }
        }));
        for (int count = 1; count <= 7; count++) {
            equal(take(seen), "poison" + count);
        }
        equal(take(seen), "good1");
        Message dead = expect(sender().createConsumer(DEAD, "JMSCorrelationID = '" + name + "'"), "poison");
        equal(dead.getJMSMessageID(), poison.getJMSMessageID());
        equal(((ActiveMQMessage) dead).getOriginalDestination(), queue());
        String cause = dead.getStringProperty("dlqDeliveryFailureCause");
        for (String part : List.of("Throwable", "Delivery[7]", "RedeliveryPolicy", "RuntimeException", "no stock")) {
            check(cause.contains(part), "the cause lacks " + part + ": " + cause);
        }
    }

    private List<String> browse(String options, String selector) throws JMSException {
        List<String> texts = new ArrayList<>();
        QueueBrowser browser = session(options, AUTO_ACKNOWLEDGE).createBrowser(queue(), selector);
        for (Enumeration<?> all = browser.getEnumeration(); all.hasMoreElements(); ) {
            texts.add(text((Message) all.nextElement()));
        }
        browser.close();
        return texts;
    }

    public void browsers() throws Exception {
        equal(browse("", null), List.of());
        send(queue(), numbered(150));
        equal(browse("", null), List.of(numbered(150)));
        equal(browse("jms.prefetchPolicy.all=10", null), List.of(numbered(150)));
        equal(browse("", "JMSPriority = 9"), List.of());
        holds(queue(), numbered(150));
    }

    public void groupsKeepTheirOrderOverSeveralConsumers() throws Exception {
        BlockingQueue<Message> seen = new LinkedBlockingQueue<>();
        for (int i = 0; i < 3; i++) {
            session(AUTO_ACKNOWLEDGE).createConsumer(queue()).setMessageListener(seen::add);
        }
        MessageProducer producer = sender().createProducer(queue());
        for (int i = 0; i < 200; i++) {
            Message message = sender().createTextMessage("" + i / 4);
            message.setStringProperty("JMSXGroupID", "g" + i % 4);
            producer.send(message);
        }
        Map<String, Integer> counts = new HashMap<>();
        for (int i = 0; i < 200; i++) {
            Message message = take(seen);
            equal(text(message), "" + (counts.merge(message.getStringProperty("JMSXGroupID"), 1, Integer::sum) - 1));
        }
    }
}
