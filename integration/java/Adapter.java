import static javax.jms.Session.*;

import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import org.apache.activemq.ra.ActiveMQActivationSpec;

/** ActiveMQ's resource adapter in a container: message-driven beans, and pooled connections. */
public class Adapter extends XaCase {
    static void awaitOutcomes(Container container, Boolean... committed) throws InterruptedException {
        for (Boolean want : committed) {
            equal(take(container.transactions.outcomes), want);
        }
    }

    public void concurrentSessions() throws Exception {
        send(queue(), numbered(200));
        CountDownLatch together = new CountDownLatch(4);
        try (Container container = new Container(Suite.url)) {
            ContainerPool pool = container.pool(null);
            container.activate(Container.spec(queue(), 4), message -> {
                together.countDown();
                await(together, "four beans do not run at once");
                pool.send(invoices(), text(message));
            });
            awaitOutcomes(container, Collections.nCopies(200, true).toArray(Boolean[]::new));
            check(pool.made.size() <= 4, "the connections are not used again");
        }
        holds(queue());
        holdsInAnyOrder(invoices(), numbered(200));
    }

    public void redeliveryAfterRollback() throws Exception {
        send(queue(), "order");
        List<String> seen = new CopyOnWriteArrayList<>();
        try (Container container = new Container(Suite.url)) {
            ContainerPool pool = container.pool(null);
            container.activate(Container.spec(queue(), 2), message -> {
                seen.add(message.getIntProperty("JMSXDeliveryCount") + " " + message.getJMSRedelivered());
                pool.send(invoices(), "invoice");
                if (seen.size() < 3) {
                    throw new Exception("not yet");
                }
            });
            awaitOutcomes(container, false, false, true);
        }
        equal(seen, List.of("1 false", "2 true", "3 true"));
        tookEffect();
    }

    public void beanThatAlwaysFails() throws Exception {
        Message poison = sender().createTextMessage("poison");
        poison.setJMSCorrelationID(name);
        sender().createProducer(queue()).send(poison);
        try (Container container = new Container(Suite.url)) {
            ActiveMQActivationSpec spec = Container.spec(queue(), 1);
            spec.setMaximumRedeliveries(2);
            container.activate(spec, message -> { throw new Exception("no stock"); });
            expect(sender().createConsumer(DEAD, "JMSCorrelationID = '" + name + "'"), "poison");
            awaitOutcomes(container, false, false, false);
            equal(container.transactions.outcomes.size(), 0);
        }
        holds(queue());
    }

    public void selector() throws Exception {
        send(queue(), "other");
        sender().createProducer(queue()).send(Scheduling.with(sender(), "invoice", Map.of("paid", true)));
        try (Container container = new Container(Suite.url)) {
            ContainerPool pool = container.pool(null);
            ActiveMQActivationSpec spec = Container.spec(queue(), 1);
            spec.setMessageSelector("paid");
            container.activate(spec, message -> pool.send(invoices(), text(message)));
            awaitOutcomes(container, true);
        }
        holds(queue(), "other");
        holds(invoices(), "invoice");
    }

    static ActiveMQActivationSpec durable(Case c) throws JMSException {
        Connection connection = c.connect("jms.clientID=" + c.name);
        session(connection, AUTO_ACKNOWLEDGE).createDurableSubscriber(c.topic(), "news");
        connection.close(); // activation gives no sign of when it has subscribed
        ActiveMQActivationSpec spec = Container.spec(c.topic(), 1);
        spec.setSubscriptionDurability("Durable");
        spec.setClientId(c.name);
        spec.setSubscriptionName("news");
        return spec;
    }

    public void durableSubscription() throws Exception {
        ActiveMQActivationSpec spec = durable(this);
        try (Container container = new Container(Suite.url)) {
            ContainerPool pool = container.pool(null);
            Container.Bean failsOnce = message -> {
                pool.send(invoices(), text(message));
                if (!message.getJMSRedelivered()) {
                    throw new Exception("not yet");
                }
            };
            for (String text : List.of("a", "b")) {
                send(topic(), text);
                try (AutoCloseable active = container.activate(spec, failsOnce)) {
                    awaitOutcomes(container, false, true);
                }
            }
        }
        holds(invoices(), "a", "b");
    }

    public void pooledConnectionWithAClientID() throws Exception {
        try (Container container = new Container(Suite.url)) {
            ContainerPool pool = container.pool(name);
            for (int use = 0; use < 3; use++) {
                Connection connection = pool.connections.createConnection();
                equal(connection.getClientID(), name);
                fails(InvalidClientIDException.class, "", () -> connect("jms.clientID=" + name));
                ContainerPool.sendAndClose(connection, queue(), "use " + use);
                connect("jms.clientID=" + name).close(); // the ID is free while the connection is in the pool
            }
            equal(pool.made.size(), 1);
        }
        holds(queue(), "use 0", "use 1", "use 2");
    }

    public void pooledConnectionInTransactions() throws Exception {
        send(queue(), "order");
        try (Container container = new Container(Suite.url)) {
            ContainerPool pool = container.pool(name);
            for (boolean commit : new boolean[] {false, false, true}) {
                container.transactions.begin();
                Connection connection = pool.connections.createConnection();
                connection.start();
                Session session = session(connection, AUTO_ACKNOWLEDGE);
                expect(session.createConsumer(queue()), "order");
                send(session, invoices(), "invoice");
                connection.close();
                container.transactions.finish(commit);
                awaitOutcomes(container, commit);
            }
            equal(pool.made.size(), 1);
        }
        tookEffect();
    }

    public void pooledConnectionAsAnotherUser() throws Exception {
        try (Container container = new Container(Suite.url)) {
            ContainerPool pool = container.pool(name);
            pool.send(named("orders"), "root's");
            ContainerPool.sendAndClose(pool.connections.createConnection("shop", "secret-of-shop"), named("orders"), "shop's");
            pool.send(queue(), "root's again");
            equal(pool.made.size(), 1);
            fails(JMSSecurityException.class, "", () -> pool.connections.createConnection("shop", "wrong"));
        }
        holds(named("orders"), "root's", "shop's");
        holds(queue(), "root's again");
    }
}
