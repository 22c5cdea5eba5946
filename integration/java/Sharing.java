import static javax.jms.Session.*;

import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQMessageConsumer;

/** Which of a queue's consumers gets a message: exclusive ones, priorities and groups. */
public class Sharing extends Case {
    private MessageConsumer consumer(String options) throws JMSException {
        return session(AUTO_ACKNOWLEDGE).createConsumer(named(name + "?" + options));
    }

    private static int prefetched(MessageConsumer consumer) { return ((ActiveMQMessageConsumer) consumer).getMessageSize(); }

    private void sendAtOnce(String... texts) throws JMSException {
        Session batch = session(SESSION_TRANSACTED);
        send(batch, queue(), texts);
        batch.commit();
    }

    public void exclusiveConsumer() throws Exception {
        MessageConsumer ordinary = consumer(""), first = consumer("consumer.exclusive=true");
        MessageConsumer second = session("jms.exclusiveConsumer=true", AUTO_ACKNOWLEDGE).createConsumer(queue());
        String[] texts = numbered(100);
        sendAtOnce(texts);
        eventually(() -> equal(prefetched(first), 100));
        expect(first, Arrays.copyOfRange(texts, 0, 40));
        first.close();
        expect(second, Arrays.copyOfRange(texts, 40, 100));
        second.close();
        send(queue(), "last");
        expect(ordinary, "last");
    }

    public void exclusiveMeansNothingOnATopic() throws Exception {
        Session session = session("jms.exclusiveConsumer=true&jms.useRetroactiveConsumer=true", AUTO_ACKNOWLEDGE);
        send(topic(), "too early");
        MessageConsumer first = session.createConsumer(topic()), second = session.createConsumer(topic());
        send(topic(), "a");
        expect(first, "a");
        expect(second, "a");
    }

    private void higherFillsItsPrefetchFirst(int lowPriority, int highPriority) throws Exception {
        MessageConsumer low = consumer("consumer.priority=" + lowPriority);
        MessageConsumer high = consumer("consumer.prefetchSize=100&consumer.priority=" + highPriority);
        String[] texts = numbered(110);
        sendAtOnce(texts);
        expect(low, Arrays.copyOfRange(texts, 100, 110));
        expect(high, Arrays.copyOfRange(texts, 0, 100));
    }

    public void higherPriority() throws Exception { higherFillsItsPrefetchFirst(0, 10); }
    public void lowerPriority() throws Exception { higherFillsItsPrefetchFirst(-10, 0); }

    private void sendInGroup(String group, int sequence) throws JMSException {
        Message message = sender().createTextMessage(group);
        message.setStringProperty("JMSXGroupID", group);
        message.setIntProperty("JMSXGroupSeq", sequence);
        sender().createProducer(queue()).send(message);
    }

    private static boolean isFirst(Message message) throws JMSException { return message.getBooleanProperty("JMSXGroupFirstForConsumer"); }

    public void groupStaysWithAnIdleConsumer() throws Exception {
        List<MessageConsumer> consumers = new ArrayList<>(List.of(consumer(""), consumer("")));
        sendInGroup("g", 0);
        eventually(() -> equal(prefetched(consumers.get(0)) + prefetched(consumers.get(1)), 1));
        MessageConsumer owner = consumers.remove(prefetched(consumers.get(0)) == 1 ? 0 : 1);
        equal(isFirst(receive(owner)), true);
        for (int i = 0; i < 10; i++) {
            sendInGroup("g", 0);
            equal(isFirst(receive(owner)), false);
        }
        owner.close();
        sendInGroup("g", 0);
        equal(isFirst(receive(consumers.get(0))), true);
    }

    public void closedGroupIsAssignedAfresh() throws Exception {
        BlockingQueue<Message> seen = new LinkedBlockingQueue<>();
        consumer("").setMessageListener(seen::add);
        List<Boolean> firsts = new ArrayList<>();
        for (int sequence : new int[] {0, 0, -1, 0, 0}) {
            sendInGroup("g", sequence);
            firsts.add(isFirst(take(seen)));
        }
        equal(firsts, List.of(true, false, false, true, false));
    }
}
