import static javax.jms.Session.*;

import java.util.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.advisory.AdvisorySupport;
import org.apache.activemq.command.ActiveMQMessage;

/** Two Postbags in a network, whose URLs a space separates. Messages are sent at the first, and received at the second. */
public class Network extends Case {
    private static ActiveMQConnectionFactory at(int broker, String options) {
        return new ActiveMQConnectionFactory(Suite.url.split(" ")[broker] + (options.isEmpty() ? "" : "?" + options));
    }

    @Override
    ActiveMQConnectionFactory factory(String options) { return at(0, options); }

    private MessageConsumer far(Destination from) throws JMSException { return session(connect(at(1, "")), AUTO_ACKNOWLEDGE).createConsumer(from); }

    /** Returns when the first broker knows of it. */
    private MessageConsumer announced(Destination from) throws JMSException {
        MessageConsumer advisories = session(AUTO_ACKNOWLEDGE).createConsumer(AdvisorySupport.getConsumerAdvisoryTopic(from));
        MessageConsumer consumer = far(from);
        receive(advisories);
        return consumer;
    }

    public void scheduledCompositeReachesAPatternAndAVirtualTopic() throws Exception {
        MessageConsumer pattern = far(queue("*"));
        MessageConsumer virtual = announced(named("Consumer.a.VirtualTopic." + name));
        Queue both = queue("a,topic://VirtualTopic." + name);
        sender().createProducer(both).send(Scheduling.with(sender(), "a", Map.of("AMQ_SCHEDULED_DELAY", 100L)));
        equal(expect(pattern, "a").getJMSDestination(), queue("a"));
        expect(virtual, "a");
    }

    public void compositeConsumer() throws Exception {
        MessageConsumer consumer = far(queue("a," + name + ".b"));
        for (String part : List.of("a", "b")) {
            send(queue(part), part);
            expect(consumer, part);
        }
    }

    public void messageIsUnchanged() throws Exception {
        Session session = session("jms.useCompression=true", AUTO_ACKNOWLEDGE);
        Message sent = Messages.nested(session);
        session.createProducer(queue()).send(sent);
        MapMessage got = (MapMessage) receive(far(queue()));
        equal(List.of(got, got.getObject("field"), ((ActiveMQMessage) got).isCompressed()), List.of(sent, Messages.NESTED, true));
    }

    private void farOneIsServedFirst(String options) throws Exception {
        MessageConsumer first = announced(named(name + "?" + options));
        MessageConsumer near = session(AUTO_ACKNOWLEDGE).createConsumer(queue());
        send(queue(), numbered(100));
        expect(first, numbered(100));
        equal(((ActiveMQMessageConsumer) near).getMessageSize(), 0);
        first.close();
        send(queue(), "last");
        expect(near, "last");
    }

    public void exclusiveConsumer() throws Exception { farOneIsServedFirst("consumer.exclusive=true"); }
    public void higherPriority() throws Exception { farOneIsServedFirst("consumer.priority=5"); }

    public void groupStaysWithAFarConsumer() throws Exception {
        MessageConsumer owner = announced(queue());
        for (int i = 0; i < 10; i++) {
            sender().createProducer(queue()).send(Scheduling.with(sender(), "a", Map.of("JMSXGroupID", "g")));
            equal(receive(owner).getBooleanProperty("JMSXGroupFirstForConsumer"), i == 0);
            far(queue());
            session(AUTO_ACKNOWLEDGE).createConsumer(queue());
        }
    }
}
