import java.lang.reflect.Method;
import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.resource.ResourceException;
import javax.resource.spi.*;
import javax.resource.spi.endpoint.*;
import javax.resource.spi.work.*;
import javax.transaction.xa.*;
import org.apache.activemq.ra.*;

/** As much of an application server as ActiveMQ's resource adapter needs: threads, and beans in container-managed transactions. */
final class Container implements BootstrapContext, WorkManager, AutoCloseable {
    /** Its transaction is rolled back if it throws. */
    interface Bean {
        void onMessage(Message message) throws Exception;
    }

    final ActiveMQResourceAdapter adapter = new ActiveMQResourceAdapter();
    final ContainerTransactions transactions = new ContainerTransactions(adapter);
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final List<ContainerPool> pools = new ArrayList<>();

    Container(String url) throws ResourceException {
        adapter.setServerUrl(url);
        adapter.setUserName(Case.USER);
        adapter.setPassword(Case.PASSWORD);
        adapter.start(this);
    }

    /** The client ID may be null. */
    ContainerPool pool(String clientID) throws ResourceException {
        ActiveMQManagedConnectionFactory factory = new ActiveMQManagedConnectionFactory();
        factory.setClientid(clientID);
        factory.setResourceAdapter(adapter);
        ContainerPool pool = new ContainerPool(factory, transactions);
        pools.add(pool);
        return pool;
    }

    static ActiveMQActivationSpec spec(Destination from, int sessions) {
        ActiveMQActivationSpec spec = new ActiveMQActivationSpec();
        spec.setDestinationType(from instanceof Topic ? "javax.jms.Topic" : "javax.jms.Queue");
        spec.setDestination(((org.apache.activemq.command.ActiveMQDestination) from).getPhysicalName());
        spec.setMaxSessions("" + sessions);
        spec.setInitialRedeliveryDelay(0);
        return spec;
    }

    /** Closing the result deactivates the bean. */
    AutoCloseable activate(ActiveMQActivationSpec spec, Bean bean) throws ResourceException {
        MessageEndpointFactory endpoints = new MessageEndpointFactory() {
            public MessageEndpoint createEndpoint(XAResource inbound) { return new Endpoint(inbound, bean); }
            public boolean isDeliveryTransacted(Method method) { return true; }
        };
        if (spec.getResourceAdapter() == null) {
            spec.setResourceAdapter(adapter);
        }
        spec.validate();
        adapter.endpointActivation(endpoints, spec);
        return () -> adapter.endpointDeactivation(endpoints, spec);
    }

    private final class Endpoint implements MessageEndpoint, MessageListener {
        private final XAResource inbound;
        private final Bean bean;
        private boolean failed;

        Endpoint(XAResource inbound, Bean bean) {
            this.inbound = inbound;
            this.bean = bean;
        }

        public void beforeDelivery(Method method) throws ResourceException {
            failed = false;
            transactions.begin(inbound);
        }

        public void onMessage(Message message) {
            try {
                bean.onMessage(message);
            } catch (Exception e) {
                failed = true;
            }
        }

        public void afterDelivery() { transactions.finish(!failed); }
        public void release() {}
    }

    @Override
    public void close() {
        adapter.stop();
        pools.forEach(ContainerPool::close);
        threads.shutdown();
    }

    public WorkManager getWorkManager() { return this; }
    public Timer createTimer() { return new Timer(true); }
    public void scheduleWork(Work work, long timeout, ExecutionContext context, WorkListener listener) { threads.execute(work); }

    // The adapter uses none of these.
    public XATerminator getXATerminator() { throw new UnsupportedOperationException(); }
    public void scheduleWork(Work work) { throw new UnsupportedOperationException(); }
    public void doWork(Work work) { throw new UnsupportedOperationException(); }
    public void doWork(Work work, long timeout, ExecutionContext context, WorkListener listener) { throw new UnsupportedOperationException(); }
    public long startWork(Work work) { throw new UnsupportedOperationException(); }
    public long startWork(Work work, long timeout, ExecutionContext context, WorkListener listener) { throw new UnsupportedOperationException(); }
}
