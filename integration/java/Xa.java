import static javax.jms.Session.*;
import static javax.transaction.xa.XAException.XAER_NOTA;
import static javax.transaction.xa.XAException.XAER_PROTO;
import static javax.transaction.xa.XAResource.*;

import java.util.*;
import javax.jms.*;
import javax.transaction.xa.Xid;

/** XA transactions. They run with a plain URL and then with failover:, so each case leaves nothing behind. */
public class Xa extends XaCase {
    public void onePhase() throws Exception {
        Client c = client();
        Xid xid = c.ended(c.invoicing());
        holds(invoices());
        c.xa.commit(xid, true);
        c.connection.close();
        tookEffect();
    }

    public void twoPhases() throws Exception {
        Client c = client();
        Xid xid = c.prepared(c.invoicing());
        holds(invoices());
        c.xa.commit(xid, false);
        c.connection.close();
        tookEffect();
    }

    private void rollsBack(boolean prepare, int endFlag) throws Exception {
        send(queue(), "order");
        Client c = client();
        MessageConsumer orders = c.consumer(queue());
        Xid xid = newXid();
        c.within(xid, TMNOFLAGS, endFlag, () -> {
            expectDelivery(orders, "order", 1);
            c.send(invoices(), "dropped");
        });
        if (prepare) {
            equal(c.xa.prepare(xid), XA_OK);
        }
        c.xa.rollback(xid);
        c.commit(() -> {
            expectDelivery(orders, "order", 2);
            c.send(invoices(), "invoice");
        });
        c.connection.close();
        tookEffect();
    }

    public void rollbackBeforePrepare() throws Exception { rollsBack(false, TMSUCCESS); }
    public void rollbackAfterPrepare() throws Exception { rollsBack(true, TMSUCCESS); }
    public void rollbackAfterFailedWork() throws Exception { rollsBack(false, TMFAIL); }

    public void readOnlyVote() throws Exception {
        Client c = client();
        MessageConsumer empty = c.consumer(queue());
        Xid xid = c.ended(() -> equal(empty.receiveNoWait(), null));
        equal(c.xa.prepare(xid), XA_RDONLY);
        c.doesNotList(xid);
        failsWith(XAER_NOTA, () -> c.xa.commit(xid, false));
        c.xa.commit(c.ended(() -> {}), true);
    }

    public void suspendAndResume() throws Exception {
        Client c = client();
        Xid outer = newXid();
        c.within(outer, TMNOFLAGS, TMSUSPEND, () -> c.send(queue(), "a"));
        c.commit(() -> c.send(queue(), "inner"));
        c.xa.rollback(c.ended(() -> c.send(queue(), "dropped")));
        holds(queue(), "inner");
        c.within(outer, TMRESUME, TMSUCCESS, () -> c.send(queue(), "b"));
        equal(c.xa.prepare(outer), XA_OK);
        c.xa.commit(outer, false);
        holds(queue(), "a", "b");
    }

    public void receiveBeforeASuspension() throws Exception {
        send(queue(), "order");
        Client c = client();
        MessageConsumer orders = c.consumer(queue());
        Xid xid = newXid();
        c.within(xid, TMNOFLAGS, TMSUSPEND, () -> expect(orders, "order"));
        c.within(xid, TMRESUME, TMSUCCESS, () -> c.send(invoices(), "invoice"));
        equal(c.xa.prepare(xid), XA_OK);
        c.xa.commit(xid, false);
        c.connection.close();
        tookEffect();
    }

    public void joinAcrossConnections() throws Exception {
        send(queue(), "order");
        Client receiving = client(), sending = client();
        check(receiving.xa.isSameRM(sending.xa), "they are not of one resource manager");
        MessageConsumer orders = receiving.consumer(queue());
        for (boolean commit : new boolean[] {false, true}) {
            Xid xid = receiving.ended(() -> expect(orders, "order"));
            sending.within(xid, TMJOIN, TMSUCCESS, () -> sending.send(invoices(), "invoice"));
            equal(sending.xa.prepare(xid), XA_OK);
            if (commit) {
                receiving.xa.commit(xid, false);
            } else {
                receiving.xa.rollback(xid);
            }
        }
        receiving.connection.close();
        tookEffect();
    }

    public void branchesOfOneTransactionEndApart() throws Exception {
        Client c = client();
        Xid first = newXid(), second = xid(first.getFormatId(), first.getGlobalTransactionId(), new byte[] {2});
        c.within(first, TMNOFLAGS, TMSUCCESS, () -> c.send(queue(), "first"));
        c.within(second, TMNOFLAGS, TMSUCCESS, () -> c.send(queue(), "second"));
        c.xa.prepare(first);
        c.xa.prepare(second);
        c.xa.rollback(first);
        c.xa.commit(second, false);
        holds(queue(), "second");
    }

    public void commitFromAnotherConnection() throws Exception {
        Client c = client();
        Xid xid = c.prepared(c.invoicing());
        client().xa.commit(xid, false);
        c.connection.close();
        tookEffect();
    }

    public void rollbackFromAnotherConnection() throws Exception {
        send(queue(), "order");
        Client c = client();
        Work invoicing = c.invoicing(c.consumer(queue()));
        client().xa.rollback(c.ended(invoicing));
        client().xa.rollback(c.prepared(invoicing));
        c.commit(invoicing);
        c.connection.close();
        tookEffect();
    }

    private Xid preparedByAClosedConnection() throws Exception {
        Client c = client();
        Xid xid = c.prepared(c.invoicing());
        c.connection.close();
        holds(queue());
        holds(invoices());
        return xid;
    }

    public void commitAfterItsConnectionClosed() throws Exception {
        client().xa.commit(preparedByAClosedConnection(), false);
        tookEffect();
    }

    public void rollbackAfterItsConnectionClosed() throws Exception {
        client().xa.rollback(preparedByAClosedConnection());
        tookNoEffect();
    }

    /** A container that caches nothing closes the consumer inside the transaction. */
    public void consumerForEachTransaction() throws Exception {
        send(queue(), "order");
        Client c = client();
        for (int count = 1; count <= 3; count++) {
            int delivery = count;
            Xid xid = c.ended(() -> {
                MessageConsumer orders = c.consumer(queue());
                expectDelivery(orders, "order", delivery);
                orders.close();
                c.send(invoices(), "invoice");
            });
            if (count > 1) {
                c.xa.prepare(xid);
            }
            if (count < 3) {
                c.xa.rollback(xid);
            } else {
                c.xa.commit(xid, false);
            }
        }
        tookEffect();
    }

    public void largerThanThePrefetch() throws Exception {
        send(queue(), numbered(100));
        Client c = client("jms.prefetchPolicy.all=10");
        MessageConsumer consumer = c.consumer(queue());
        c.xa.rollback(c.ended(() -> expect(consumer, numbered(100))));
        c.commit(() -> expect(consumer, numbered(100)));
        c.connection.close();
        holds(queue());
    }

    public void recoverListsOnlyPreparedBranches() throws Exception {
        Client c = client(), manager = client();
        Work work = () -> c.send(queue(), "a");
        Xid open = c.ended(work), committed = c.prepared(work), rolledBack = c.prepared(work);
        manager.doesNotList(open);
        manager.lists(committed);
        manager.lists(rolledBack);
        manager.xa.commit(committed, false);
        manager.xa.rollback(rolledBack);
        manager.doesNotList(committed);
        manager.doesNotList(rolledBack);
        holds(queue(), "a");
    }

    public void recoverReturnsAnXidUnchanged() throws Exception {
        Client c = client();
        byte[] longest = new byte[Xid.MAXGTRIDSIZE];
        new Random().nextBytes(longest);
        for (Xid xid : List.of(xid(Integer.MAX_VALUE, longest, longest), xid(0, longest, new byte[0]), xid(-2, longest, new byte[] {0}))) {
            c.within(xid, TMNOFLAGS, TMSUCCESS, () -> c.send(queue(), "a"));
            c.xa.prepare(xid);
            client().lists(xid);
            c.xa.rollback(xid);
        }
    }

    public void unknownXid() throws Exception {
        Client c = client();
        Xid finished = c.prepared(() -> c.send(queue(), "a"));
        c.xa.commit(finished, false);
        for (Xid xid : List.of(newXid(), finished)) {
            failsWith(XAER_NOTA, () -> c.xa.commit(xid, true));
            failsWith(XAER_NOTA, () -> c.xa.commit(xid, false));
            failsWith(XAER_NOTA, () -> c.xa.rollback(xid));
            failsWith(XAER_NOTA, () -> c.xa.forget(xid));
        }
        holds(queue(), "a");
    }

    public void secondPhaseWithoutTheFirst() throws Exception {
        Client c = client();
        Xid xid = c.ended(() -> c.send(queue(), "a"));
        failsWith(XAER_PROTO, () -> c.xa.commit(xid, false));
        c.xa.rollback(xid);
        holds(queue());
    }

    public void unpreparedBranchEndsWithItsConnection() throws Exception {
        Client c = client();
        Xid xid = c.ended(c.invoicing());
        c.connection.close();
        tookNoEffect();
        client().cannotPrepare(xid);
        holds(invoices());
    }

    public void topicHearsOnlyWhatIsCommitted() throws Exception {
        MessageConsumer subscriber = session(AUTO_ACKNOWLEDGE).createConsumer(topic());
        Client c = client();
        c.xa.rollback(c.prepared(() -> c.send(topic(), "dropped")));
        Xid xid = c.prepared(() -> c.send(topic(), "committed"));
        send(topic(), "meanwhile");
        expect(subscriber, "meanwhile");
        c.xa.commit(xid, false);
        expect(subscriber, "committed");
    }

    public void subscriberReceivesAgainAfterARollback() throws Exception {
        Client c = client();
        MessageConsumer subscriber = c.consumer(topic());
        send(topic(), "a", "b");
        c.xa.rollback(c.prepared(() -> expectDelivery(subscriber, "a", 1)));
        c.commit(() -> expectDelivery(subscriber, "a", 2));
        c.commit(() -> expectDelivery(subscriber, "b", 1));
    }

    public void durableSubscription() throws Exception {
        Client c = client("jms.clientID=" + name), publisher = client();
        c.session.createDurableSubscriber(topic(), "news").close();
        publisher.commit(() -> publisher.send(topic(), "a", "b"));
        MessageConsumer subscriber = c.session.createDurableSubscriber(topic(), "news");
        c.xa.rollback(c.ended(() -> expectDelivery(subscriber, "a", 1)));
        c.commit(() -> expectDelivery(subscriber, "a", 2));
        c.connection.close();
        Session session = session("jms.clientID=" + name, AUTO_ACKNOWLEDGE);
        MessageConsumer rest = session.createDurableSubscriber(topic(), "news");
        expect(rest, "b");
        rest.close();
        session.unsubscribe("news");
    }
}
