import static javax.jms.Session.*;

import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.advisory.*;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.command.RemoveInfo;

/** What the broker tells of its destinations, consumers and connections. */
public class Advisories extends Case {
    public void destinationSource() throws Exception {
        send(queue("old"), "a");
        ActiveMQConnection connection = (ActiveMQConnection) connect("");
        DestinationSource source = connection.getDestinationSource();
        send(queue("new"), "a");
        sender().createConsumer(topic());
        TemporaryQueue temporaryQueue = sender().createTemporaryQueue();
        TemporaryTopic temporaryTopic = sender().createTemporaryTopic();
        eventually(() -> {
            check(source.getQueues().containsAll(List.of(queue("old"), queue("new"))), "the queues are " + source.getQueues());
            check(source.getTopics().contains(topic()), "the topics are " + source.getTopics());
            check(source.getTemporaryQueues().contains(temporaryQueue), "the temporary queue is missing");
            check(source.getTemporaryTopics().contains(temporaryTopic), "the temporary topic is missing");
        });
        connection.destroyDestination(named(name + ".old"));
        temporaryQueue.delete();
        eventually(() -> {
            check(!source.getQueues().contains(queue("old")), "the queue is still there");
            check(!source.getTemporaryQueues().contains(temporaryQueue), "the temporary queue is still there");
        });
    }

    private static void expectEvent(BlockingQueue<ConsumerEvent> events, MessageConsumer of, boolean started, int count) throws Exception {
        ConsumerEvent event = take(events);
        equal(List.of(event.getConsumerId(), event.isStarted(), event.getConsumerCount()),
            List.of(((ActiveMQMessageConsumer) of).getConsumerId(), started, count));
    }

    private void consumersOf(Destination destination) throws Exception {
        MessageConsumer earlier = sender().createConsumer(destination);
        BlockingQueue<ConsumerEvent> events = new LinkedBlockingQueue<>();
        ConsumerEventSource source = new ConsumerEventSource(connect(""), destination);
        source.setConsumerListener(events::add);
        source.start();
        expectEvent(events, earlier, true, 1);
        MessageConsumer later = sender().createConsumer(destination, "a = 1");
        expectEvent(events, later, true, 2);
        earlier.close();
        expectEvent(events, earlier, false, 1);
        later.close();
        expectEvent(events, later, false, 0);
    }

    public void consumersOfAQueue() throws Exception { consumersOf(queue()); }
    public void consumersOfATopic() throws Exception { consumersOf(topic()); }
    public void consumersOfATemporaryQueue() throws Exception { consumersOf(sender().createTemporaryQueue()); }

    public void connections() throws Exception {
        MessageConsumer advisories = sender().createConsumer(AdvisorySupport.getConnectionAdvisoryTopic());
        ActiveMQConnection watched = (ActiveMQConnection) connect("jms.clientID=" + name);
        Object id = watched.getConnectionInfo().getConnectionId();
        Object advice;
        do {
            advice = ((ActiveMQMessage) receive(advisories)).getDataStructure();
        } while (!(advice instanceof ConnectionInfo && name.equals(((ConnectionInfo) advice).getClientId())));
        equal(((ConnectionInfo) advice).getConnectionId(), id);
        watched.close();
        do {
            advice = ((ActiveMQMessage) receive(advisories)).getDataStructure();
        } while (!(advice instanceof RemoveInfo && id.equals(((RemoveInfo) advice).getObjectId())));
    }
}
