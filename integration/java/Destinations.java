import static javax.jms.Session.*;

import java.util.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQTopic;

/** Wildcards, virtual topics and composites. */
public class Destinations extends Case {
    private Topic topic(String suffix) { return new ActiveMQTopic(name + "." + suffix); }

    /** Returns each message's text and its own destination. */
    private static Map<String, Destination> receiveAll(MessageConsumer consumer, int count) throws JMSException {
        Map<String, Destination> found = new HashMap<>();
        for (int i = 0; i < count; i++) {
            Message message = receive(consumer);
            found.put(text(message), message.getJMSDestination());
        }
        return found;
    }

    public void wildcardQueues() throws Exception {
        send(queue("eu.old"), "before");
        send(queue("eu.deep.er"), "too deep");
        MessageConsumer oneLevel = session(AUTO_ACKNOWLEDGE).createConsumer(queue("eu.*"));
        send(queue("eu.new"), "after");
        equal(receiveAll(oneLevel, 2), Map.of("before", queue("eu.old"), "after", queue("eu.new")));
        oneLevel.close();
        send(queue(), "no more parts");
        equal(receiveAll(sender().createConsumer(queue(">")), 2), Map.of("too deep", queue("eu.deep.er"), "no more parts", queue()));
    }

    public void wildcardTopics() throws Exception {
        MessageConsumer consumer = session(AUTO_ACKNOWLEDGE).createConsumer(topic("*.new"));
        send(topic("eu.old"), "passed over");
        send(topic("eu.new"), "a");
        send(topic("us.new"), "b");
        equal(receiveAll(consumer, 2), Map.of("a", topic("eu.new"), "b", topic("us.new")));
    }

    private void durableKeeps(Topic from) throws JMSException {
        Session session = session("jms.clientID=" + name, AUTO_ACKNOWLEDGE);
        session.createDurableSubscriber(from, "news").close();
        send(topic("a"), "a");
        send(topic("b"), "b");
        equal(receiveAll(session.createDurableSubscriber(from, "news"), 2), Map.of("a", topic("a"), "b", topic("b")));
    }

    public void durableWildcard() throws Exception { durableKeeps(topic("*.>.>")); }
    public void durableComposite() throws Exception { durableKeeps(topic("a," + name + ".b")); }

    public void wildcardAndCompositeBrowsers() throws Exception {
        send(queue("a"), "a");
        send(queue("b"), "b");
        for (Queue from : List.of(queue("*"), queue("a," + name + ".b"))) {
            Map<String, Destination> found = new HashMap<>();
            for (Object seen : Collections.list((Enumeration<?>) sender().createBrowser(from).getEnumeration())) {
                found.put(text((Message) seen), ((Message) seen).getJMSDestination());
            }
            equal(found, Map.of("a", queue("a"), "b", queue("b")));
        }
    }

    public void virtualTopic() throws Exception {
        Topic topic = new ActiveMQTopic("VirtualTopic." + name);
        Queue billing = named("Consumer.billing.VirtualTopic." + name), shipping = named("Consumer.shipping.VirtualTopic." + name);
        Session session = session(AUTO_ACKNOWLEDGE);
        session.createConsumer(shipping).close();
        MessageConsumer online = session.createConsumer(billing), subscriber = session.createConsumer(topic);
        send(topic, "a", "b");
        ActiveMQMessage copy = (ActiveMQMessage) expect(online, "a", "b");
        equal(List.of(copy.getJMSDestination(), copy.getOriginalDestination()), List.of(billing, topic));
        equal(expect(subscriber, "a", "b").getJMSMessageID(), copy.getJMSMessageID());
        holds(shipping, "a", "b");
    }

    public void virtualTopicQueueWithAWildcard() throws Exception {
        MessageConsumer consumer = session(AUTO_ACKNOWLEDGE).createConsumer(named("Consumer.audit.VirtualTopic." + name + ".>"));
        send(new ActiveMQTopic("VirtualTopic." + name + ".a"), "a");
        send(new ActiveMQTopic("VirtualTopic." + name + ".b.c"), "b");
        equal(receiveAll(consumer, 2).keySet(), Set.of("a", "b"));
    }

    public void compositeSend() throws Exception {
        TemporaryQueue temporary = sender().createTemporaryQueue();
        MessageConsumer subscriber = session(AUTO_ACKNOWLEDGE).createConsumer(topic());
        Queue all = named(String.format("%s.a, %s.a,topic://%s,temp-queue://%s", name, name, name, temporary.getQueueName()));
        Session session = session(SESSION_TRANSACTED);
        send(session, all, "dropped");
        session.rollback();
        send(session, all, "committed");
        session.commit();
        send(all, "plain");
        ActiveMQMessage copy = (ActiveMQMessage) expect(subscriber, "committed", "plain");
        equal(List.of(copy.getJMSDestination(), copy.getOriginalDestination()), List.of(topic(), all));
        expect(sender().createConsumer(temporary), "committed", "plain");
        holds(queue("a"), "committed", "plain");
    }

    public void compositeLongerThanAName() throws Exception {
        String padding = "x".repeat(150);
        send(queue("a" + padding + "," + name + ".b" + padding), "a");
        holds(queue("a" + padding), "a");
        holds(queue("b" + padding), "a");
    }

    public void compositeConsumer() throws Exception {
        send(queue("a"), "a");
        Session session = session(SESSION_TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue("a," + name + ".b"));
        send(queue("b"), "b");
        equal(receiveAll(consumer, 2), Map.of("a", queue("a"), "b", queue("b")));
        session.commit();
        session.close();
        holds(queue("a"));
        holds(queue("b"));
    }

    public void compositeReplyTo() throws Exception {
        Message request = sender().createTextMessage("price");
        request.setJMSReplyTo(queue("a,queue://" + name + ".b"));
        sender().createProducer(queue()).send(request);
        send(receive(sender().createConsumer(queue())).getJMSReplyTo(), "reply");
        holds(queue("a"), "reply");
        holds(queue("b"), "reply");
    }

    public void noLocalOnAQueue() throws Exception {
        Session own = session("jms.connectionIDPrefix=ID:it's_own", AUTO_ACKNOWLEDGE);
        MessageConsumer others = own.createConsumer(queue(), "JMSPriority = 4 OR JMSPriority = 5", true);
        send(own, queue(), "own");
        send(queue(), "another's");
        expect(others, "another's");
        expect(sender().createConsumer(queue()), "own");
    }

    public void destroyDestination() throws Exception {
        ActiveMQConnection connection = (ActiveMQConnection) connect("");
        send(queue(), "dropped");
        connection.destroyDestination(named(name));
        connection.destroyDestination(named(name));
        holds(queue());
        MessageConsumer subscriber = sender().createConsumer(topic());
        fails(JMSException.class, "subscription", () -> connection.destroyDestination(new ActiveMQTopic(name)));
        subscriber.close();
        eventually(() -> connection.destroyDestination(new ActiveMQTopic(name)));
    }
}
