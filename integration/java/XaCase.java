import java.util.*;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import javax.jms.*;
import javax.jms.Queue;
import javax.transaction.xa.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;
import org.apache.activemq.transport.DefaultTransportListener;

/** What the XA cases share. They play the transaction manager themselves. */
public class XaCase extends Case {
    private static final String PROMPT = "jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0";

    /** A connection with one XA session. */
    final class Client {
        final ActiveMQConnection connection;
        final XASession session;
        final XAResource xa;
        private final CountDownLatch disconnected = new CountDownLatch(1), reconnected = new CountDownLatch(1);

        Client(String user, String url) throws JMSException {
            connection = (ActiveMQConnection) connect(new ActiveMQXAConnectionFactory(user, "secret-of-" + user, url));
            connection.addTransportListener(new DefaultTransportListener() {
                @Override
                public void onException(java.io.IOException e) { disconnected.countDown(); }
                @Override
                public void transportInterupted() { disconnected.countDown(); }
                @Override
                public void transportResumed() {
                    if (disconnected.getCount() == 0) {
                        reconnected.countDown();
                    }
                }
            });
            session = ((XAConnection) connection).createXASession();
            xa = session.getXAResource();
        }

        MessageConsumer consumer(Destination from) throws JMSException { return session.createConsumer(from); }
        void send(Destination to, String... texts) throws JMSException { Case.send(session, to, texts); }

        void within(Xid xid, int startFlag, int endFlag, Work work) throws Exception {
            xa.start(xid, startFlag);
            work.run();
            xa.end(xid, endFlag);
        }

        Xid ended(Work work) throws Exception {
            Xid xid = newXid();
            within(xid, XAResource.TMNOFLAGS, XAResource.TMSUCCESS, work);
            return xid;
        }

        Xid prepared(Work work) throws Exception {
            Xid xid = ended(work);
            equal(xa.prepare(xid), XAResource.XA_OK);
            return xid;
        }

        void commit(Work work) throws Exception { xa.commit(prepared(work), false); }

        /** The usual work of a branch: it receives "order", and sends "invoice". */
        Work invoicing(MessageConsumer orders) {
            return () -> {
                expect(orders, "order");
                send(invoices(), "invoice");
            };
        }

        /** Sends the order first. */
        Work invoicing() throws JMSException {
            XaCase.this.send(queue(), "order");
            return invoicing(consumer(queue()));
        }

        /** Managers roll back on either answer. ActiveMQ gives the first, and Postbag the second. */
        void cannotPrepare(Xid xid) throws Exception {
            int code = codeOf(() -> xa.prepare(xid));
            check(code == XAException.XAER_RMFAIL || code == XAException.XA_RBROLLBACK, "got the code " + code);
        }

        List<Xid> recover() throws XAException { return List.of(xa.recover(XAResource.TMSTARTRSCAN | XAResource.TMENDRSCAN)); }
        void lists(Xid xid) throws XAException { check(recover().contains(xid), "recover does not list " + xid); }
        void doesNotList(Xid xid) throws XAException { check(!recover().contains(xid), "recover lists " + xid); }

        void awaitDisconnection() throws InterruptedException { await(disconnected, "the connection stays up"); }
        void awaitReconnection() throws InterruptedException { await(reconnected, "the client does not reconnect"); }
    }

    Client client() throws JMSException { return client(""); }
    Client client(String options) throws JMSException { return new Client(USER, Suite.url + "?" + PROMPT + (options.isEmpty() ? "" : "&" + options)); }
    Client failoverClient() throws JMSException { return new Client(USER, "failover:(" + Suite.url + ")?maxReconnectDelay=50&" + PROMPT); }

    Queue invoices() { return queue("invoices"); }

    /** The order is gone, and there is one invoice. */
    void tookEffect() throws JMSException {
        holds(queue());
        holds(invoices(), "invoice");
    }

    void tookNoEffect() throws JMSException {
        holdsOnceItReturns(queue(), "order");
        holds(invoices());
    }

    /** A message that returns to its queue may come after one that is sent later. */
    void holdsOnceItReturns(Queue queue, String text) throws JMSException {
        MessageConsumer consumer = sender().createConsumer(queue);
        expect(consumer, text);
        consumer.close();
        holds(queue);
    }

    static Xid newXid() { return xid(7, UUID.randomUUID().toString().getBytes(), new byte[] {1}); }

    static Xid xid(int format, byte[] global, byte[] qualifier) {
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(format);
        xid.setGlobalTransactionId(global);
        xid.setBranchQualifier(qualifier);
        return xid;
    }

    /** Returns XA_OK if it does not fail. */
    static int codeOf(Work work) throws Exception {
        try {
            work.run();
            return XAResource.XA_OK;
        } catch (XAException e) {
            check(e.errorCode != XAResource.XA_OK, "there is no code in " + e);
            return e.errorCode;
        }
    }

    static void failsWith(int code, Work work) throws Exception { equal(codeOf(work), code); }

    static void await(CountDownLatch latch, String otherwise) throws InterruptedException {
        check(latch.await(PATIENCE, TimeUnit.MILLISECONDS), otherwise);
    }
}
