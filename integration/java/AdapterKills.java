import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ra.ActiveMQActivationSpec;

/** Message-driven beans while the broker is killed, and started again. One case runs at a time. */
public class AdapterKills extends XaCase {
    @Override
    ActiveMQConnectionFactory factory(String options) { return failoverFactory(options); }

    /** The kill comes while one transaction is between its phases, and the other sessions are anywhere. */
    private void forwardsOnce(String url, Destination from, ActiveMQActivationSpec spec) throws Exception {
        String[] texts = numbered(100);
        send(from, texts);
        AtomicInteger prepares = new AtomicInteger();
        CountDownLatch prepared = new CountDownLatch(1);
        Semaphore killed = new Semaphore(0);
        try (Container container = new Container(url)) {
            container.transactions.afterPrepare = () -> {
                if (prepares.incrementAndGet() == 30) {
                    prepared.countDown();
                    killed.acquireUninterruptibly();
                }
            };
            ContainerPool pool = container.pool(null);
            container.activate(spec, message -> pool.send(invoices(), text(message)));
            await(prepared, "the beans did not get far");
            Suite.have("kill");
            killed.release();
            for (int committed = 0; committed < texts.length; ) {
                committed += take(container.transactions.outcomes) ? 1 : 0;
            }
        }
        holdsInAnyOrder(invoices(), texts);
    }

    private void queueThroughAKill(String url, int sessions) throws Exception {
        forwardsOnce(url, queue(), Container.spec(queue(), sessions));
        holds(queue());
    }

    void withFailover(int sessions) throws Exception { queueThroughAKill("failover:(" + Suite.url + ")?maxReconnectDelay=50", sessions); }

    public void adapterReconnects() throws Exception { queueThroughAKill(Suite.url, 3); }
    public void adapterWithFailover() throws Exception { withFailover(1); }
    public void durableSubscription() throws Exception { forwardsOnce(Suite.url, topic(), Adapter.durable(this)); }
}
