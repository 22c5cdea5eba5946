import static javax.jms.Session.*;
import static org.apache.activemq.ScheduledMessage.*;

import java.util.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.advisory.DestinationSource;
import org.apache.activemq.command.ActiveMQTopic;

/** Postbag's rights hold through patterns, composites, advisories and the scheduler. The user clerk has the names under open. */
public class Rights extends Case {
    private Connection clerk() throws JMSException {
        var factory = factory("");
        factory.setUserName("clerk");
        factory.setPassword("secret-of-clerk");
        return connect(factory);
    }

    private Queue open() { return named("open." + name); }
    private Queue secret() { return named("secret." + name); }

    public void patterns() throws Exception {
        Session clerk = session(clerk(), AUTO_ACKNOWLEDGE);
        MessageConsumer queues = clerk.createConsumer(named("*." + name)), topics = clerk.createConsumer(new ActiveMQTopic("*." + name));
        for (String kind : List.of("secret", "open")) {
            send(named(kind + "." + name), kind);
            send(new ActiveMQTopic(kind + "." + name), kind);
        }
        expect(queues, "open");
        expect(topics, "open");
        equal(clerk.createBrowser(named("*." + name)).getEnumeration().hasMoreElements(), false);
        holds(secret(), "secret");
    }

    public void composites() throws Exception {
        Session clerk = session(clerk(), AUTO_ACKNOWLEDGE);
        Queue both = named("open." + name + ",secret." + name);
        send(secret(), "secret");
        fails(JMSSecurityException.class, "secret", () -> clerk.createConsumer(both));
        fails(JMSSecurityException.class, "secret", () -> clerk.createBrowser(both).getEnumeration());
        fails(JMSSecurityException.class, "secret", () -> clerk.createProducer(both));
        fails(JMSSecurityException.class, "secret", () -> clerk.createProducer(null).send(both, clerk.createMessage()));
        holds(open());
        holds(secret(), "secret");
    }

    public void advisories() throws Exception {
        send(secret(), "before");
        Connection clerk = clerk();
        DestinationSource source = ((ActiveMQConnection) clerk).getDestinationSource();
        MessageConsumer consumers = session(clerk, AUTO_ACKNOWLEDGE).createConsumer(new ActiveMQTopic("ActiveMQ.Advisory.Consumer.Queue.*." + name + ".>"));
        TemporaryQueue temporary = sender().createTemporaryQueue();
        sender().createConsumer(named("secret." + name + ".later"));
        sender().createConsumer(open());
        equal(receive(consumers).getJMSDestination(), new ActiveMQTopic("ActiveMQ.Advisory.Consumer.Queue.open." + name));
        TemporaryQueue own = session(clerk, AUTO_ACKNOWLEDGE).createTemporaryQueue();
        eventually(() -> check(source.getQueues().contains(open()) && source.getTemporaryQueues().contains(own), "it is not told of its own"));
        check(source.getQueues().stream().allMatch(q -> q.getPhysicalName().startsWith("open.")), "it knows " + source.getQueues());
        check(!source.getTemporaryQueues().contains(temporary), "it knows another user's temporary queue");
    }

    public void schedules() throws Exception {
        Session clerk = session(clerk(), AUTO_ACKNOWLEDGE);
        Map<String, Object> later = Map.of(AMQ_SCHEDULED_DELAY, Scheduling.HOUR);
        sender().createProducer(open()).send(Scheduling.with(sender(), "root's", later));
        clerk.createProducer(open()).send(Scheduling.with(clerk, "clerk's", later));
        fails(JMSSecurityException.class, "secret", () -> clerk.createProducer(null).send(secret(), Scheduling.with(clerk, "denied", later)));
        eventually(() -> equal(Scheduling.browse(sender(), open(), Map.of()).keySet(), Set.of("root's", "clerk's")));
        eventually(() -> equal(Scheduling.browse(clerk, open(), Map.of()).keySet(), Set.of("clerk's")));
        Scheduling.manage(clerk, Map.of(AMQ_SCHEDULER_ACTION, AMQ_SCHEDULER_ACTION_REMOVEALL));
        eventually(() -> equal(Scheduling.browse(sender(), open(), Map.of()).keySet(), Set.of("root's")));
    }
}
