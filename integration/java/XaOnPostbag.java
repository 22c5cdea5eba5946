import static javax.transaction.xa.XAException.*;
import static javax.transaction.xa.XAResource.*;

import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.jms.Queue;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ra.ActiveMQActivationSpec;

/** XA where Postbag promises more than ActiveMQ. One case runs at a time. */
public class XaOnPostbag extends XaCase {
    @Override
    ActiveMQConnectionFactory factory(String options) { return failoverFactory(options); }

    private Client as(String user) throws JMSException { return new Client(user, Suite.url); }

    public void prepareOfAnUnknownXid() throws Exception { failsWith(XAER_NOTA, () -> client().xa.prepare(newXid())); }

    public void prepareFromAnotherConnection() throws Exception {
        Client c = client();
        Xid xid = c.ended(c.invoicing());
        equal(client().xa.prepare(xid), XA_OK);
        client().xa.commit(xid, false);
        c.connection.close();
        tookEffect();
    }

    public void preparedBranchTakesNoWorkAndIsNotForgotten() throws Exception {
        send(queue("late"), "late");
        Client c = client(), late = client();
        Xid xid = c.prepared(c.invoicing());
        MessageConsumer consumer = late.consumer(queue("late"));
        failsWith(XAER_PROTO, () -> late.within(xid, TMJOIN, TMSUCCESS, () -> {
            expect(consumer, "late");
            late.send(invoices(), "late");
        }));
        failsWith(XAER_PROTO, () -> c.xa.forget(xid));
        c.xa.commit(xid, false);
        c.connection.close();
        late.connection.close();
        tookEffect();
        holdsOnceItReturns(queue("late"), "late");
    }

    public void faultOfTheWorkShowsAtPrepare() throws Exception {
        send(queue(), "order");
        Client c = client();
        Work invoicing = c.invoicing(c.consumer(queue()));
        for (boolean onePhase : new boolean[] {false, true}) {
            Xid xid = c.ended(() -> {
                invoicing.run();
                c.session.createProducer(null).send(DEAD, c.session.createMessage());
            });
            failsWith(XA_RBROLLBACK, onePhase ? () -> c.xa.commit(xid, true) : () -> c.xa.prepare(xid));
            c.xa.rollback(xid);
        }
        c.commit(invoicing);
        c.connection.close();
        tookEffect();
    }

    public void prepareWaitsForRoomAndKeepsIt() throws Exception {
        Queue narrow = named("narrow.prepare");
        send(narrow, "a", "b");
        Client c = client();
        Work invoicing = c.invoicing();
        FutureTask<Xid> preparing = new FutureTask<>(() -> c.prepared(() -> {
            invoicing.run();
            c.send(narrow, "c");
        }));
        new Thread(preparing).start();
        Suite.have("await a waiting producer");
        Client taking = client("jms.prefetchPolicy.all=0");
        MessageConsumer consumer = taking.consumer(narrow);
        taking.commit(() -> expect(consumer, "a"));
        Xid xid = preparing.get(PATIENCE, TimeUnit.MILLISECONDS);
        failsWith(XA_RBROLLBACK, () -> taking.prepared(() -> taking.send(narrow, "there is no room")));
        c.xa.commit(xid, false);
        taking.commit(() -> expect(consumer, "b", "c"));
        c.connection.close();
        tookEffect();
    }

    /** A join cannot be told from a start, so the rest must not commit without the part that is gone. */
    public void branchEndsWithAnyOfItsConnections() throws Exception {
        send(queue(), "order");
        Client receiving = client(), sending = client();
        MessageConsumer orders = receiving.consumer(queue());
        Xid xid = receiving.ended(() -> expect(orders, "order"));
        receiving.connection.close();
        sending.within(xid, TMJOIN, TMSUCCESS, () -> sending.send(invoices(), "invoice"));
        failsWith(XA_RBROLLBACK, () -> sending.xa.prepare(xid));
        tookNoEffect();
    }

    /** ActiveMQ commits the replayed send without the receive, and so doubles the invoice. */
    public void failoverClientsUnpreparedBranchIsRolledBack() throws Exception {
        Client c = failoverClient();
        send(queue(), "order");
        Work invoicing = c.invoicing(c.consumer(queue()));
        Xid xid = c.ended(invoicing);
        Suite.have("kill");
        c.awaitReconnection();
        failsWith(XA_RBROLLBACK, () -> c.xa.prepare(xid));
        c.commit(invoicing);
        c.connection.close();
        tookEffect();
    }

    public void anotherUserCanNeitherSeeNorSettle() throws Exception {
        Client shop = as("shop"), billing = as("billing");
        Xid xid = shop.ended(() -> shop.send(named("orders"), "shop's"));
        check(codeOf(() -> billing.xa.prepare(xid)) != XA_OK, "another user has prepared it");
        check(codeOf(() -> billing.xa.rollback(xid)) != XA_OK, "another user has rolled it back");
        equal(shop.xa.prepare(xid), XA_OK);
        equal(billing.recover(), List.of());
        for (Work settle : List.<Work>of(() -> billing.xa.commit(xid, false), () -> billing.xa.rollback(xid), () -> billing.xa.forget(xid))) {
            fails(javax.transaction.xa.XAException.class, "another user", settle);
        }
        holds(named("orders"));
        as("shop").lists(xid);
        as("shop").xa.commit(xid, false);
        holds(named("orders"), "shop's");
    }

    public void pooledConnectionHasTheRightsOfItsPresentUser() throws Exception {
        try (Container container = new Container(Suite.url)) {
            ContainerPool pool = container.pool(name);
            pool.send(queue(), "first");
            fails(JMSSecurityException.class, "", () -> ContainerPool.sendAndClose(pool.connections.createConnection("shop", "secret-of-shop"), queue(), "shop's"));
            pool.send(queue(), "last");
            equal(pool.made.size(), 1);
        }
        holds(queue(), "first", "last");
    }

    public void beanThatAlwaysFails() throws Exception {
        send(named("poisoned"), "poison");
        try (Container container = new Container(Suite.url)) {
            ActiveMQActivationSpec spec = Container.spec(named("poisoned"), 2);
            spec.setMaximumRedeliveries(3);
            container.activate(spec, message -> { throw new Exception("no stock"); });
            Suite.have("expect a death after four deliveries");
            Adapter.awaitOutcomes(container, false, false, false, false);
            equal(container.transactions.outcomes.size(), 0);
        }
    }

    private void settledByAnOperator(String deed, int code, Work effect) throws Exception {
        Client c = client();
        Xid xid = c.prepared(c.invoicing());
        Suite.have(deed);
        c.awaitDisconnection();
        effect.run();
        Client manager = client();
        manager.lists(xid);
        failsWith(code, () -> manager.xa.commit(xid, false));
        Suite.have("kill");
        manager.awaitDisconnection();
        Client later = client();
        failsWith(code, () -> later.xa.rollback(xid));
        later.lists(xid);
        later.xa.forget(xid);
        later.doesNotList(xid);
        failsWith(XAER_NOTA, () -> later.xa.commit(xid, false));
    }

    public void operatorCommits() throws Exception { settledByAnOperator("commit it", XA_HEURCOM, this::tookEffect); }
    public void operatorRollsBack() throws Exception { settledByAnOperator("roll it back", XA_HEURRB, this::tookNoEffect); }

    public void operatorForgets() throws Exception {
        Client c = client();
        Xid xid = c.prepared(() -> c.send(queue(), "a"));
        Suite.have("commit it");
        c.lists(xid);
        Suite.have("forget it");
        c.doesNotList(xid);
        holds(queue(), "a");
    }
}
