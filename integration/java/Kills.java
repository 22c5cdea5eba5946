import static javax.jms.Session.*;

import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/** The broker is killed, and started again. One case runs at a time. */
public class Kills extends Case {
    @Override
    ActiveMQConnectionFactory factory(String options) { return failoverFactory(options); }

    /** Kills once the work has passed a point, which it does not wait at. */
    private static void killDuring(CountDownLatch point, Work work) throws Exception {
        FutureTask<Void> task = new FutureTask<>(() -> {
            work.run();
            return null;
        });
        new Thread(task).start();
        check(point.await(PATIENCE, TimeUnit.MILLISECONDS), "the work did not get far");
        Suite.have("kill");
        task.get(2 * PATIENCE, TimeUnit.MILLISECONDS);
    }

    public void sendsAreStoredOnce() throws Exception {
        CountDownLatch sent = new CountDownLatch(200);
        MessageProducer producer = sender().createProducer(queue());
        killDuring(sent, () -> {
            for (String text : numbered(1500)) {
                producer.send(sender().createTextMessage(text));
                sent.countDown();
            }
        });
        holds(queue(), numbered(1500));
    }

    public void consumersAndSubscriptionsResume() throws Exception {
        Session session = session("jms.clientID=" + name, AUTO_ACKNOWLEDGE);
        MessageConsumer queued = session.createConsumer(queue()), durable = session.createDurableSubscriber(topic(), "news");
        Session puller = session("jms.prefetchPolicy.all=0", AUTO_ACKNOWLEDGE);
        MessageConsumer pulling = puller.createConsumer(queue("pulled"));
        TemporaryQueue temporary = session.createTemporaryQueue();
        MessageConsumer replies = session.createConsumer(temporary);
        Session open = session(SESSION_TRANSACTED);
        send(open, queue("open"), "before");
        Suite.have("kill");
        for (Destination to : List.of(queue(), topic(), queue("pulled"))) {
            send(puller, to, "after"); // until it has reconnected, its pulls are empty
        }
        send(session, temporary, "after");
        for (MessageConsumer consumer : List.of(queued, durable, pulling, replies)) {
            expect(consumer, "after");
        }
        send(open, queue("open"), "after");
        open.commit();
        holds(queue("open"), "before", "after");
    }

    private void containerForwardsOnce(ConnectionFactory factory) throws Exception {
        Session batch = session(SESSION_TRANSACTED);
        send(batch, queue(), numbered(600));
        batch.commit();
        CountDownLatch handled = new CountDownLatch(100);
        Spring.whileRunning(Spring.container(factory, queue(), (m, session) -> {
            send(session, queue("out"), text(m));
            handled.countDown();
        }), () -> {
            killDuring(handled, () -> {});
            Set<String> forwarded = new TreeSet<>();
            Session session = session(CLIENT_ACKNOWLEDGE);
            for (MessageConsumer out = session.createConsumer(queue("out")); forwarded.size() < 600; ) {
                forwarded.add(text(receive(out)));
            }
            session.close();
        });
        holds(queue());
        holdsInAnyOrder(queue("out"), numbered(600));
    }

    public void containerWithFailover() throws Exception { containerForwardsOnce(factory("")); }
    public void containerThatReconnectsByItself() throws Exception { containerForwardsOnce(super.factory("")); }
}
