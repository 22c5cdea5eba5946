import static javax.jms.Session.*;

import javax.jms.*;

/** Fills an ActiveMQ for the importer, and checks what that leaves. */
public class Stock extends Case {
    /** Each message's correlation ID is the ID of the one before it. */
    public void hundredThousand() throws Exception {
        Session session = session(SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(null);
        String last = null;
        for (int i = 0; i < 100_000; i++) {
            Message message = session.createTextMessage("order " + i);
            message.setIntProperty("n", i);
            message.setJMSCorrelationID(last);
            producer.send(named(i < 10_000 ? "invoices" : "orders"), message);
            last = message.getJMSMessageID();
            if (i % 1000 == 999) {
                session.commit();
            }
        }
    }

    public void hundredThousandHaveGone() throws Exception {
        holds(named("invoices"));
        holds(named("orders"));
    }

    public void everyKind() throws Exception {
        Session session = session("jms.useCompression=true&jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0", SESSION_TRANSACTED);
        for (Message message : Messages.samples(session, Messages.TEXT)) {
            session.createProducer(named("samples")).send(message);
        }
        send(session, named("copy.a,copy.b"), "one ID");
        send(session, named("small"), "a", "b");
        send(session, named("poisoned"), "poison");
        session.commit();
        for (MessageConsumer consumer = session.createConsumer(named("poisoned")); expect(consumer, "poison").getIntProperty("JMSXDeliveryCount") < 7; ) {
            session.rollback();
        }
        session.rollback();

        MessageProducer producer = sender().createProducer(null);
        producer.send(named("expiring"), sender().createTextMessage("late"), DeliveryMode.PERSISTENT, 4, 500);
        producer.send(named("expiring"), sender().createTextMessage("in time"), DeliveryMode.PERSISTENT, 8, 3_600_000);
        send(named("odd"), "before");
        producer.send(named("odd"), blob(sender()));
        for (int megabytes : new int[] {31, 65, 20}) {
            BytesMessage large = sender().createBytesMessage();
            large.writeBytes(new byte[megabytes << 20]);
            producer.send(named("odd"), large);
        }
        send(named("odd"), "after");
    }

    public void whatCouldNotMoveIsUntouched() throws Exception {
        MessageConsumer consumer = sender().createConsumer(named("odd"));
        Message blob = receive(consumer);
        check(blob instanceof org.apache.activemq.BlobMessage, "it is no blob");
        equal(blob.getJMSRedelivered(), false);
        equal(((BytesMessage) receive(consumer)).getBodyLength(), 31L << 20);
        equal(((BytesMessage) receive(consumer)).getBodyLength(), 65L << 20);
        consumer.close();
        holds(named("odd"));
        holds(named("small"), "a", "b");
        holds(DEAD);
    }
}
