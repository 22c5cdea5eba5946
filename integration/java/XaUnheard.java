import static javax.transaction.xa.XAResource.*;

import javax.jms.*;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Outcomes of which the client does not tell its consumer: an operator's, and any after a resume or another start.
 * The consumer then acknowledges the message again with its next one, so ActiveMQ loses or doubles messages.
 * One case runs at a time.
 */
public class XaUnheard extends XaCase {
    @Override
    ActiveMQConnectionFactory factory(String options) { return failoverFactory(options); }

    private Xid resumed(Client c, MessageConsumer consumer, String invoice) throws Exception {
        Xid xid = newXid();
        c.within(xid, TMNOFLAGS, TMSUSPEND, () -> expect(consumer, "a"));
        c.within(xid, TMRESUME, TMSUCCESS, () -> c.send(invoices(), invoice));
        return xid;
    }

    private void invoicesBoth(Client c, MessageConsumer consumer) throws Exception { invoices(c, consumer, 2); }

    /** Goes on as an application does, until the rest of the two messages are invoiced. */
    private void invoices(Client c, MessageConsumer consumer, int rest) throws Exception {
        while (rest > 0) {
            Xid xid = newXid();
            int vote = codeOf(() -> {
                c.within(xid, TMNOFLAGS, TMSUCCESS, () -> c.send(invoices(), text(receive(consumer))));
                c.xa.prepare(xid);
            });
            if (vote == XA_OK) {
                c.xa.commit(xid, false);
                rest--;
            } else {
                codeOf(() -> c.xa.rollback(xid));
            }
        }
        c.connection.close();
        holds(queue());
        holdsInAnyOrder(invoices(), "a", "b");
    }

    public void rollbackAfterAResume() throws Exception {
        send(queue(), "a", "b");
        Client c = client();
        Xid xid = resumed(c, c.consumer(queue()), "dropped");
        codeOf(() -> c.xa.rollback(xid));
        c.awaitDisconnection();
        Client next = client();
        invoicesBoth(next, next.consumer(queue()));
    }

    public void rollbackAfterAResumeWithFailover() throws Exception {
        send(queue(), "a", "b");
        Client c = failoverClient();
        MessageConsumer consumer = c.consumer(queue());
        Xid xid = resumed(c, consumer, "dropped");
        codeOf(() -> c.xa.rollback(xid));
        c.awaitReconnection();
        invoicesBoth(c, consumer);
    }

    public void rollbackAfterTheNextBranch() throws Exception {
        send(queue(), "a", "b");
        Client c = failoverClient();
        MessageConsumer consumer = c.consumer(queue());
        Xid xid = c.ended(() -> expect(consumer, "a"));
        c.commit(() -> c.send(queue("other"), "other"));
        codeOf(() -> c.xa.rollback(xid));
        c.awaitReconnection();
        invoicesBoth(c, consumer);
    }

    /** The broker cannot tell whose branch that was, so the connection stays. */
    public void rollbackAfterAnEmptyBranch() throws Exception {
        send(queue(), "a", "b");
        Client c = client();
        MessageConsumer consumer = c.consumer(queue());
        Xid xid = c.ended(() -> expect(consumer, "a"));
        c.xa.commit(c.ended(() -> {}), true);
        c.xa.rollback(xid);
        invoicesBoth(c, consumer);
    }

    public void operatorsRollbackWithFailover() throws Exception {
        send(queue(), "a", "b");
        Client c = failoverClient();
        MessageConsumer consumer = c.consumer(queue());
        c.prepared(() -> expect(consumer, "a"));
        Suite.have("roll it back");
        c.awaitReconnection();
        invoicesBoth(c, consumer);
        Suite.have("forget it");
    }

    public void operatorsCommitWithFailover() throws Exception {
        send(queue(), "a", "b");
        Client c = failoverClient();
        MessageConsumer consumer = c.consumer(queue());
        c.prepared(() -> c.send(invoices(), text(expect(consumer, "a"))));
        Suite.have("commit it");
        c.awaitReconnection();
        invoices(c, consumer, 1);
        Suite.have("forget it");
    }

    public void commitAfterAResume() throws Exception {
        send(queue(), "a", "b");
        Client c = client();
        MessageConsumer consumer = c.consumer(queue());
        c.xa.commit(resumed(c, consumer, "a"), true);
        invoices(c, consumer, 1);
    }

    /** The consumer does hear of this one, so its connection stays. */
    public void rollbackAfterAnotherSessionJoined() throws Exception {
        send(queue(), "a", "b");
        Client c = client();
        MessageConsumer consumer = c.consumer(queue());
        Xid xid = c.ended(() -> expect(consumer, "a"));
        XASession other = ((XAConnection) c.connection).createXASession();
        other.getXAResource().start(xid, TMJOIN);
        send(other, invoices(), "dropped");
        other.getXAResource().end(xid, TMSUCCESS);
        c.xa.rollback(xid);
        invoicesBoth(c, consumer);
    }

    /** Some servers suspend the branch while a bean calls another that has a transaction of its own. */
    public void beanThatFailsAfterAResume() throws Exception {
        for (String url : new String[] {Suite.url, "failover:(" + Suite.url + ")"}) {
            send(queue(), "order");
            try (Container container = new Container(url)) {
                ContainerPool pool = container.pool(null);
                container.activate(Container.spec(queue(), 2), message -> {
                    container.transactions.suspendAndResume();
                    pool.send(invoices(), "invoice");
                    if (message.getIntProperty("JMSXDeliveryCount") < 3) {
                        throw new Exception("not yet");
                    }
                });
                Adapter.awaitOutcomes(container, false, false, true);
            }
            tookEffect();
        }
    }
}
