import static javax.jms.Session.*;
import static org.apache.activemq.ScheduledMessage.*;

import java.util.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.*;
import javax.jms.Message;

/** The scheduler. The cases share its list, so each keeps to its own schedules. */
public class Scheduling extends Case {
    static final long HOUR = 3_600_000;
    private static final Topic MANAGEMENT = new ActiveMQTopic(AMQ_SCHEDULER_MANAGEMENT_DESTINATION);

    static Message with(Session session, String text, Map<String, Object> properties) throws JMSException {
        Message message = session.createTextMessage(text);
        for (var property : properties.entrySet()) {
            message.setObjectProperty(property.getKey(), property.getValue());
        }
        return message;
    }

    private void schedule(String text, Map<String, Object> properties) throws JMSException {
        sender().createProducer(queue()).send(with(sender(), text, properties));
    }

    /** The brokers' timers tick in parts of a second. */
    private static void waited(long since, long milliseconds) {
        long passed = System.currentTimeMillis() - since;
        check(passed >= milliseconds - 100, "it came after " + passed + " ms");
    }

    static void manage(Session session, Map<String, Object> request) throws JMSException {
        session.createProducer(MANAGEMENT).send(with(session, "", request));
    }

    /** Returns the schedules of a queue by their texts. Nothing marks the last answer. */
    static Map<String, Message> browse(Session session, Destination of, Map<String, Object> range) throws JMSException {
        Message request = with(session, "", range);
        request.setStringProperty(AMQ_SCHEDULER_ACTION, AMQ_SCHEDULER_ACTION_BROWSE);
        request.setJMSReplyTo(session.createTemporaryQueue());
        MessageConsumer answers = session.createConsumer(request.getJMSReplyTo());
        session.createProducer(MANAGEMENT).send(request);
        Map<String, Message> found = new HashMap<>();
        for (Message answer; (answer = answers.receive(300)) != null; ) {
            if (of.equals(((ActiveMQMessage) answer).getOriginalDestination())) {
                found.put(text(answer), answer);
            }
        }
        return found;
    }

    private void listed(Map<String, Object> range, String... texts) throws Exception {
        eventually(() -> equal(browse(sender(), queue(), range).keySet(), Set.of(texts)));
    }

    public void delayRunsFromTheCommit() throws Exception {
        Session session = session(SESSION_TRANSACTED);
        session.createProducer(queue()).send(with(session, "later", Map.of(AMQ_SCHEDULED_DELAY, "700")));
        schedule("sooner", Map.of(AMQ_SCHEDULED_DELAY, 700));
        MessageConsumer consumer = sender().createConsumer(queue());
        expect(consumer, "sooner");
        long start = System.currentTimeMillis();
        session.commit();
        expect(consumer, "later");
        waited(start, 700);
    }

    /** A producer would stamp the message with the true time. */
    private void delayWithAClockOffBy(long error) throws Exception {
        ActiveMQConnection connection = (ActiveMQConnection) connect("");
        Session session = session(connection, AUTO_ACKNOWLEDGE);
        ActiveMQMessage first = (ActiveMQMessage) session.createMessage();
        session.createProducer(queue("first")).send(first);
        ProducerId producer = first.getMessageId().getProducerId();
        ActiveMQMessage message = (ActiveMQMessage) with(session, "a", Map.of(AMQ_SCHEDULED_DELAY, 1000L));
        long start = System.currentTimeMillis();
        message.setProducerId(producer);
        message.setMessageId(new MessageId(producer, 2));
        message.setDestination(named(name));
        message.setPersistent(true);
        message.setTimestamp(start + error);
        connection.syncSendPacket(message);
        expect(session.createConsumer(queue()), "a");
        waited(start, 1000);
    }

    public void clockAhead() throws Exception { delayWithAClockOffBy(300_000); }
    public void clockBehind() throws Exception { delayWithAClockOffBy(-300_000); }

    public void delayLongerThanTheLifetime() throws Exception {
        MessageConsumer consumer = session(AUTO_ACKNOWLEDGE).createConsumer(queue());
        sender().createProducer(queue()).send(with(sender(), "a", Map.of(AMQ_SCHEDULED_DELAY, 3000L)), DeliveryMode.PERSISTENT, 4, 2000);
        Message message = expect(consumer, "a");
        equal(message.getJMSExpiration() - message.getJMSTimestamp(), 2000L);
    }

    public void forwardedMessageIsNotDelayedAgain() throws Exception {
        schedule("a", Map.of(AMQ_SCHEDULED_DELAY, 100L));
        Message message = expect(sender().createConsumer(queue()), "a");
        equal(List.of(message.propertyExists(AMQ_SCHEDULED_DELAY), message.propertyExists(AMQ_SCHEDULED_ID)), List.of(false, true));
        sender().createProducer(queue("next")).send(message);
        holds(queue("next"), "a");
    }

    public void repeats() throws Exception {
        long start = System.currentTimeMillis();
        schedule("a", Map.of(AMQ_SCHEDULED_DELAY, 100L, AMQ_SCHEDULED_PERIOD, 300L, AMQ_SCHEDULED_REPEAT, 3));
        MessageConsumer consumer = sender().createConsumer(queue());
        Set<String> ids = new HashSet<>();
        for (int i = 0; i < 4; i++) {
            ids.add(expect(consumer, "a").getJMSMessageID());
        }
        waited(start, 1000);
        equal(ids.size(), 4);
        consumer.close();
        listed(Map.of());
        holds(queue());
    }

    public void compositeIsScheduledForEachPart() throws Exception {
        sender().createProducer(queue("a," + name + ".b")).send(with(sender(), "a", Map.of(AMQ_SCHEDULED_DELAY, 100L)));
        expect(sender().createConsumer(queue("a")), "a");
        expect(sender().createConsumer(queue("b")), "a");
    }

    public void cronWaitsAndCanBeRemoved() throws Exception {
        int farMonth = java.time.LocalDate.now().plusMonths(6).getMonthValue();
        schedule("yearly", Map.of(AMQ_SCHEDULED_CRON, "0 3 1 " + farMonth + " *"));
        schedule("other", Map.of(AMQ_SCHEDULED_DELAY, HOUR));
        listed(Map.of(), "yearly", "other");
        holds(queue());
        String id = browse(sender(), queue(), Map.of()).get("yearly").getStringProperty(AMQ_SCHEDULED_ID);
        manage(sender(), Map.of(AMQ_SCHEDULER_ACTION, AMQ_SCHEDULER_ACTION_REMOVE, AMQ_SCHEDULED_ID, id));
        listed(Map.of(), "other");
    }

    public void rangesOfTime() throws Exception {
        schedule("inside", Map.of(AMQ_SCHEDULED_DELAY, 10 * HOUR));
        schedule("outside", Map.of(AMQ_SCHEDULED_DELAY, 12 * HOUR));
        long now = System.currentTimeMillis();
        Map<String, Object> range = new HashMap<>(
            Map.of(AMQ_SCHEDULER_ACTION_START_TIME, "" + (now + 9 * HOUR), AMQ_SCHEDULER_ACTION_END_TIME, now + 11 * HOUR));
        listed(range, "inside");
        range.put(AMQ_SCHEDULER_ACTION, AMQ_SCHEDULER_ACTION_REMOVEALL);
        manage(sender(), range);
        listed(Map.of(), "outside");
    }

    public void tooManyRepeatsAreRefused() throws Exception {
        fails(MessageFormatException.class, "too large", () -> schedule("a", Map.of(AMQ_SCHEDULED_PERIOD, 1L, AMQ_SCHEDULED_REPEAT, 1001)));
        holds(queue());
    }
}
