import static javax.jms.Session.*;
import static javax.transaction.xa.XAResource.*;

import java.util.ArrayList;
import java.util.List;
import javax.jms.*;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnectionFactory;

/** XA branches while the broker is killed, and started again. One case runs at a time. */
public class XaKills extends XaCase {
    @Override
    ActiveMQConnectionFactory factory(String options) { return failoverFactory(options); }

    private Xid preparedThroughAKill() throws Exception {
        Client c = client();
        Xid xid = c.prepared(c.invoicing());
        Suite.have("kill");
        c.awaitDisconnection();
        client().lists(xid);
        holds(queue());
        holds(invoices());
        return xid;
    }

    public void preparedBranchCommits() throws Exception {
        Xid xid = preparedThroughAKill();
        client().xa.commit(xid, false);
        client().doesNotList(xid);
        tookEffect();
    }

    public void preparedBranchRollsBack() throws Exception {
        Xid xid = preparedThroughAKill();
        client().xa.rollback(xid);
        client().doesNotList(xid);
        tookNoEffect();
    }

    public void outcomesOutlastAKill() throws Exception {
        Client c = client();
        Xid committed = c.prepared(c.invoicing()), rolledBack = c.prepared(() -> c.send(invoices(), "dropped"));
        c.xa.commit(committed, false);
        c.xa.rollback(rolledBack);
        Suite.have("kill");
        c.awaitDisconnection();
        client().doesNotList(committed);
        client().doesNotList(rolledBack);
        tookEffect();
    }

    public void preparedMessageDoesNotExpire() throws Exception {
        Client c = client();
        MessageConsumer orders = c.consumer(queue());
        sendExpiring(queue(), "order");
        Xid xid = c.prepared(c.invoicing(orders));
        sendExpiring(queue("clock"), "later");
        Suite.have("kill");
        c.awaitDisconnection();
        MessageConsumer dead = sender().createConsumer(DEAD, "JMSCorrelationID = '" + name + "'");
        List<String> expired = new ArrayList<>();
        eventually(() -> {
            for (Queue queue : List.of(queue(), queue("clock"))) { // ActiveMQ looks for expired messages when it is asked for some
                QueueBrowser browser = sender().createBrowser(queue);
                browser.getEnumeration().hasMoreElements();
                browser.close();
            }
            for (Message message; (message = dead.receiveNoWait()) != null; ) {
                expired.add(text(message));
            }
            check(expired.contains("later"), "the later message has not expired");
        });
        holds(queue());
        client().xa.commit(xid, false);
        tookEffect();
        equal(expired, List.of("later"));
        equal(dead.receiveNoWait(), null);
    }

    private void sendExpiring(Queue to, String text) throws JMSException {
        Message message = sender().createTextMessage(text);
        message.setJMSCorrelationID(name);
        sender().createProducer(to).send(message, DeliveryMode.PERSISTENT, Message.DEFAULT_PRIORITY, 3000);
    }

    public void durableSubscription() throws Exception {
        Client c = client("jms.clientID=" + name);
        MessageConsumer subscriber = c.session.createDurableSubscriber(topic(), "news");
        send(topic(), "received");
        Xid xid = c.prepared(() -> {
            expect(subscriber, "received");
            c.send(topic(), "sent");
        });
        Suite.have("kill");
        c.awaitDisconnection();
        client().xa.commit(xid, false);
        send(topic(), "last");
        expect(session("jms.clientID=" + name, AUTO_ACKNOWLEDGE).createDurableSubscriber(topic(), "news"), "sent", "last");
    }

    public void unpreparedBranchEnds() throws Exception {
        Client c = client();
        Xid xid = c.ended(c.invoicing());
        Suite.have("kill");
        c.awaitDisconnection();
        client().cannotPrepare(xid);
        tookNoEffect();
    }

    public void failoverClientCommitsItsPreparedBranch() throws Exception {
        Client c = failoverClient();
        Xid xid = c.prepared(c.invoicing());
        Suite.have("kill");
        c.awaitReconnection();
        c.lists(xid);
        holds(invoices());
        c.xa.commit(xid, false);
        c.doesNotList(xid);
        c.connection.close();
        tookEffect();
    }

    public void failoverClientRollsItsPreparedBranchBack() throws Exception {
        send(queue(), "order");
        Client c = failoverClient();
        MessageConsumer orders = c.consumer(queue());
        Xid xid = c.prepared(c.invoicing(orders));
        Suite.have("kill");
        c.awaitReconnection();
        c.xa.rollback(xid);
        c.commit(c.invoicing(orders));
        c.connection.close();
        tookEffect();
    }

    /** The client replays the work. ActiveMQ accepts that, and Postbag has the manager try again. */
    public void failoverClientsUnpreparedSendTakesEffectOnce() throws Exception {
        Client c = failoverClient();
        Work sending = () -> c.send(queue(), "a");
        Xid xid = c.ended(sending);
        Suite.have("kill");
        c.awaitReconnection();
        if (codeOf(() -> c.xa.prepare(xid)) == XA_OK) {
            c.xa.commit(xid, false);
        } else {
            c.commit(sending);
        }
        holds(queue(), "a");
    }
}
