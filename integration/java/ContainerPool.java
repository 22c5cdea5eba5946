import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.resource.ResourceException;
import javax.resource.spi.*;
import org.apache.activemq.ra.ActiveMQConnectionRequestInfo;
import org.apache.activemq.ra.ActiveMQManagedConnection;

/** The container's pool of outbound connections. One that is used in a transaction joins it, and returns when that ends. */
final class ContainerPool implements ConnectionManager, ConnectionEventListener {
    final ConnectionFactory connections;
    /** Every managed connection that it has made. */
    final List<ManagedConnection> made = new CopyOnWriteArrayList<>();
    private final Set<ManagedConnection> broken = ConcurrentHashMap.newKeySet();
    private final Deque<ManagedConnection> idle = new ConcurrentLinkedDeque<>();
    private final ContainerTransactions transactions;

    ContainerPool(ManagedConnectionFactory factory, ContainerTransactions transactions) throws ResourceException {
        this.transactions = transactions;
        connections = (ConnectionFactory) factory.createConnectionFactory(this);
    }

    /** Sends as a bean does, on a connection that it closes at once. */
    void send(Destination to, String text) throws JMSException { sendAndClose(connections.createConnection(), to, text); }

    static void sendAndClose(Connection connection, Destination to, String text) throws JMSException {
        try {
            Case.send(Case.session(connection, Session.AUTO_ACKNOWLEDGE), to, text);
        } finally {
            connection.close();
        }
    }

    @Override
    public Object allocateConnection(ManagedConnectionFactory factory, ConnectionRequestInfo request) throws ResourceException {
        ManagedConnection managed = reuse(factory, request);
        if (managed == null) {
            managed = factory.createManagedConnection(null, request);
            managed.addConnectionEventListener(this);
            made.add(managed);
        }
        ManagedConnection chosen = managed;
        if (transactions.isActive()) {
            transactions.enlist(chosen.getXAResource(), () -> release(chosen));
        }
        return chosen.getConnection(null, request);
    }

    private ManagedConnection reuse(ManagedConnectionFactory factory, ConnectionRequestInfo request) throws ResourceException {
        idle.removeAll(broken);
        ManagedConnection managed = idle.poll();
        if (managed != null && factory.matchManagedConnections(Set.of(managed), null, request) == null) {
            try { // it logs in again, as the other user
                ((ActiveMQManagedConnection) managed).associate(null, (ActiveMQConnectionRequestInfo) request);
            } catch (JMSException e) {
                throw new ResourceException(e);
            }
        }
        return managed;
    }

    private void release(ManagedConnection managed) {
        try {
            managed.cleanup();
            idle.add(managed);
        } catch (ResourceException e) {
            broken.add(managed);
        }
    }

    void close() {
        for (ManagedConnection managed : made) {
            try {
                managed.destroy();
            } catch (ResourceException e) {
                Case.check(broken.contains(managed), "a sound connection does not close: " + e);
            }
        }
    }

    public void connectionClosed(ConnectionEvent event) {
        if (!transactions.isActive()) {
            release((ManagedConnection) event.getSource());
        }
    }

    public void connectionErrorOccurred(ConnectionEvent event) { broken.add((ManagedConnection) event.getSource()); }
    public void localTransactionStarted(ConnectionEvent event) {}
    public void localTransactionCommitted(ConnectionEvent event) {}
    public void localTransactionRolledback(ConnectionEvent event) {}
}
