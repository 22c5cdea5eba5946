import static javax.jms.Session.*;

import java.util.concurrent.*;
import javax.jms.*;

/** Local transactions. */
public class Transactions extends Case {
    private static final String PROMPT = "jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0";

    public void sendsWaitForTheCommit() throws Exception {
        Session session = session(SESSION_TRANSACTED);
        send(session, queue(), "dropped");
        session.rollback();
        send(session, queue(), "a", "b");
        holds(queue());
        session.commit();
        holds(queue(), "a", "b");
    }

    public void receivesAndSendsGoTogether() throws Exception {
        send(queue(), "order");
        Session session = session(PROMPT, SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue());
        expectDelivery(consumer, "order", 1);
        send(session, queue("out"), "first try");
        session.rollback();
        expectDelivery(consumer, "order", 2);
        send(session, queue("out"), "second try");
        session.commit();
        session.close();
        holds(queue());
        holds(queue("out"), "second try");
    }

    public void largerThanThePrefetch() throws Exception {
        send(queue(), numbered(100));
        Session session = session("jms.prefetchPolicy.all=10&" + PROMPT, SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue());
        expect(consumer, numbered(100));
        session.rollback();
        expect(consumer, numbered(100));
        session.commit();
        session.close();
        holds(queue());
    }

    public void closingRollsBack() throws Exception {
        send(queue(), "a", "b");
        Connection connection = connect("");
        Session session = session(connection, SESSION_TRANSACTED);
        expect(session.createConsumer(queue()), "a");
        send(session, queue("out"), "dropped");
        connection.close();
        MessageConsumer consumer = sender().createConsumer(queue());
        expectDelivery(consumer, "a", 2);
        expectDelivery(consumer, "b", 1);
        holds(queue("out"));
    }

    public void consumerClosedBeforeTheCommit() throws Exception {
        send(queue(), "a", "b");
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue());
        expect(consumer, "a");
        consumer.close();
        session.commit();
        holds(queue(), "b");
    }

    /** Has a ConnectionConsumer deliver one message in a transaction, which stays open. */
    private ConnectionConsumer deliverUncommitted(Connection connection, int count) throws Exception {
        Session session = session(connection, SESSION_TRANSACTED);
        BlockingQueue<Message> seen = new LinkedBlockingQueue<>();
        session.setMessageListener(seen::add);
        ConnectionConsumer consumer = connection.createConnectionConsumer(queue(), null, () -> new ServerSession() {
            public Session getSession() { return session; }
            public void start() {}
        }, 10);
        eventually(() -> {
            session.run();
            equal(seen.size(), 1);
        });
        equal(take(seen).getIntProperty("JMSXDeliveryCount"), count);
        return consumer;
    }

    public void connectionConsumerCountsEachDeliveryOnce() throws Exception {
        send(queue(), "a");
        for (int count = 1; count <= 4; count++) {
            Connection connection = connect(PROMPT);
            ConnectionConsumer consumer = deliverUncommitted(connection, count);
            if (count > 2) {
                consumer.close();
            }
            connection.close();
        }
        expectDelivery(sender().createConsumer(queue()), "a", 5);
    }

    /** A container that caches nothing has a new consumer for each try. */
    public void countRisesFromConsumerToConsumer() throws Exception {
        Message poison = sender().createTextMessage("poison");
        poison.setJMSCorrelationID(name);
        sender().createProducer(queue()).send(poison);
        Connection connection = connect(PROMPT);
        for (int count = 1; count <= 7; count++) {
            Session session = session(connection, SESSION_TRANSACTED);
            MessageConsumer consumer = session.createConsumer(queue());
            expectDelivery(consumer, "poison", count);
            consumer.close();
            session.rollback();
            session.close();
        }
        expect(sender().createConsumer(DEAD, "JMSCorrelationID = '" + name + "'"), "poison");
        holds(queue());
    }
}
