import static org.apache.activemq.ScheduledMessage.*;

import java.util.Map;
import javax.jms.*;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQTopic;

/** Fills an ActiveMQ with scheduled messages and virtual topics' queues for the importer, and checks what that leaves. */
public class ScheduledStock extends Case {
    private static final long HOUR = 3_600_000;

    private void schedule(Destination to, String text, long timeToLive, Map<String, Object> properties) throws Exception {
        ActiveMQMessage message = (ActiveMQMessage) sender().createTextMessage(text);
        for (var property : properties.entrySet()) {
            message.setProperty(property.getKey(), property.getValue()); // setObjectProperty refuses a repeat of -1
        }
        sender().createProducer(to).send(message, DeliveryMode.PERSISTENT, 8, timeToLive);
    }

    public void fill() throws Exception {
        for (int i = 0; i < 200; i++) {
            schedule(named("later"), "later", 0, Map.of(AMQ_SCHEDULED_DELAY, HOUR / 2 + i * 5000));
        }
        schedule(named("left,topic://right"), "both", 0, Map.of(AMQ_SCHEDULED_DELAY, "" + HOUR));
        schedule(new ActiveMQTopic("endless"), "endless", 0, Map.of(AMQ_SCHEDULED_PERIOD, 2 * HOUR, AMQ_SCHEDULED_REPEAT, -1));
        schedule(named("yearly"), "yearly", 0, Map.of(AMQ_SCHEDULED_CRON, "0 3 1 7 *"));
        schedule(named("hidden"), "hidden", 1, Map.of(AMQ_SCHEDULED_DELAY, HOUR));
        schedule(named("begun"), "begun", 0, Map.of(AMQ_SCHEDULED_DELAY, 1, AMQ_SCHEDULED_PERIOD, HOUR, AMQ_SCHEDULED_REPEAT, 2));
        expect(sender().createConsumer(named("begun")), "begun");

        sender().createConsumer(named("Consumer.A.VirtualTopic.X")).close();
        sender().createConsumer(named("Consumer.B.VirtualTopic.>")).close();
        send(new ActiveMQTopic("VirtualTopic.X"), "virtual");
        send(named("kept"), "kept");
    }

    public void oneThatIsDueSoon() throws Exception {
        schedule(named("soon"), "soon", 0, Map.of(AMQ_SCHEDULED_DELAY, 10_000, "n", 7));
    }

    public void thatOneHasFired() throws Exception {
        expect(session(Session.CLIENT_ACKNOWLEDGE).createConsumer(named("soon")), "soon");
    }

    /** A browse does not show that one. A message of its own marks the end. */
    public void onlyTheHiddenOneIsLeft() throws Exception {
        Topic replies = sender().createTemporaryTopic();
        MessageConsumer consumer = sender().createConsumer(replies);
        Message request = sender().createMessage();
        request.setStringProperty(AMQ_SCHEDULER_ACTION, AMQ_SCHEDULER_ACTION_BROWSE);
        request.setJMSReplyTo(replies);
        sender().createProducer(new ActiveMQTopic(AMQ_SCHEDULER_MANAGEMENT_DESTINATION)).send(request);
        send(replies, "end");
        expect(consumer, "end");
    }
}
