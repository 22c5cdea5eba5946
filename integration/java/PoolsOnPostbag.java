import java.util.List;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;

/** Closings under a worker, through which ActiveMQ commits half of a transaction. */
public class PoolsOnPostbag extends Pools {
    /** The broker waits 250 ms for a closing to show. One that a busy machine has held up for longer proves nothing, and is tried again. */
    private void commitsNothing(String options, boolean cleanedBefore, boolean onlyTheSession) throws Exception {
        for (int attempt = 0; attempt < 20; attempt++) {
            ActiveMQConnection connection = (ActiveMQConnection) connect(options);
            if (cleanedBefore) {
                connection.cleanup();
                connection.start();
            }
            Interruption closed = interrupt(connection, onlyTheSession ? Session::close : session -> connection.close());
            List<String> invoices = drain(queue("out"));
            holds(queue(), "order");
            if (closed.millis() < 200) {
                check(closed.failure() instanceof JMSException, "the commit gave " + closed.failure());
                equal(invoices, List.of());
                return;
            }
        }
        throw new AssertionError("every closing took too long to tell");
    }

    public void onlyTheSessionCloses() throws Exception { commitsNothing("", false, true); }
    public void withoutAdvisories() throws Exception { commitsNothing("jms.watchTopicAdvisories=false", false, false); }
    public void afterACleanup() throws Exception { commitsNothing("", true, false); }

    public void aCleanupStrandsNoPrefetch() throws Exception {
        ActiveMQConnection connection = (ActiveMQConnection) connect("");
        Interruption cleaned = interrupt(connection, session -> connection.cleanup());
        check(cleaned.failure() instanceof TransactionRolledBackException, "the commit gave " + cleaned.failure());
        send(queue(), "prefetched");
        connection.start();
        expect(session(connection, Session.AUTO_ACKNOWLEDGE).createConsumer(queue()), "order", "prefetched");
        holds(queue("out"));
    }
}
