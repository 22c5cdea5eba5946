import static javax.jms.Session.*;

import java.util.Arrays;
import java.util.concurrent.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.transaction.Synchronization;
import org.springframework.jms.connection.CachingConnectionFactory;

/** Connections that are used again. */
public class Pools extends Spring {
    private static final String AT_ONCE = "jms.redeliveryPolicy.initialRedeliveryDelay=0";

    private void forwardsThroughACache(boolean managed) throws Exception {
        CachingConnectionFactory caching = new CachingConnectionFactory(factory(AT_ONCE));
        caching.setSessionCacheSize(3);
        caching.setCacheConsumers(false);
        forwardsOnce(200, caching, managed, () -> { throw new RuntimeException("try again"); });
        caching.destroy();
    }

    public void cachedSessions() throws Exception { forwardsThroughACache(false); }
    public void cachedSessionsWithATransactionManager() throws Exception { forwardsThroughACache(true); }

    public void aClientIDIsGivenUpAndTakenAgain() throws Exception {
        try (Closer pooled = new Closer((ActiveMQConnection) factory("").createConnection())) {
            for (String text : numbered(3)) {
                pooled.connection.setClientID(name);
                pooled.connection.start();
                Session session = session(pooled.connection, AUTO_ACKNOWLEDGE);
                MessageConsumer subscriber = session.createDurableSubscriber(topic(), "audit");
                send(topic(), text);
                expect(subscriber, text);
                pooled.connection.doCleanup(true);
            }
        }
    }

    private record Closer(ActiveMQConnection connection) implements AutoCloseable {
        @Override
        public void close() throws JMSException { connection.close(); }
    }

    public void aSendAfterARollbackCommits() throws Exception {
        ActiveMQConnection connection = (ActiveMQConnection) connect("");
        connection.cleanup();
        connection.start();
        send(queue(), "order");
        Session session = session(connection, SESSION_TRANSACTED);
        expect(session.createConsumer(queue()), "order");
        session.rollback();
        send(session, queue("out"), "an apology");
        session.commit();
        holds(queue("out"), "an apology");
    }

    /** Only the first cleanup of a connection tells the broker anything, so the commit looks just like that of aSendAfterARollbackCommits. */
    public void aSecondCleanupCanCommitHalf() throws Exception {
        ActiveMQConnection connection = (ActiveMQConnection) connect("");
        connection.cleanup();
        connection.start();
        Interruption cleaned = interrupt(connection, session -> connection.cleanup());
        equal(cleaned.failure, null);
        connection.close();
        holds(queue(), "order");
        holds(queue("out"), "invoice");
    }

    interface Closing {
        void close(Session session) throws JMSException;
    }

    /** The failure is the commit's, and millis is how long the closing took. */
    record Interruption(Throwable failure, long millis) {}

    /** Closes under a worker that has received an order. The worker sends its invoice and commits just after the closing has rolled that back. */
    Interruption interrupt(Connection connection, Closing closing) throws Exception {
        send(queue(), "order");
        ActiveMQSession session = (ActiveMQSession) session(connection, SESSION_TRANSACTED);
        expect(session.createConsumer(queue()), "order");
        FutureTask<Void> work = new FutureTask<>(() -> {
            session.createProducer(queue("out")).send(session.createTextMessage("invoice"));
            session.commit();
            return null;
        });
        Thread worker = new Thread(work);
        session.getTransactionContext().addSynchronization(new Synchronization() {
            @Override
            public void afterRollback() throws Exception {
                worker.start();
                eventually(() -> check(work.isDone() || awaitsCommit(worker), "the worker has not reached its commit"));
            }
        });
        long start = System.nanoTime();
        closing.close(session);
        long millis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start);
        try {
            work.get(PATIENCE, TimeUnit.MILLISECONDS);
            return new Interruption(null, millis);
        } catch (ExecutionException e) {
            return new Interruption(e.getCause(), millis);
        }
    }

    private static boolean awaitsCommit(Thread worker) {
        String stack = Arrays.toString(worker.getStackTrace());
        return stack.contains("TransactionContext.commit") && stack.contains("FutureResponse.getResult");
    }
}
