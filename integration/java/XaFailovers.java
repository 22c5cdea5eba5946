import static javax.transaction.xa.XAException.XA_RBROLLBACK;

import java.util.*;
import javax.transaction.xa.Xid;

/** XA branches while a cluster's master is killed. The URL is a failover: one with all the nodes. */
public class XaFailovers extends XaCase {
    public void branchesThroughAFailover() throws Exception {
        Client committing = client(), rollingBack = client(), open = client();
        Xid committed = committing.prepared(committing.invoicing());
        send(queue("returned"), "order");
        send(queue("open"), "order");
        Xid rolledBack = rollingBack.prepared(rollingBack.invoicing(rollingBack.consumer(queue("returned"))));
        Xid unprepared = open.ended(open.invoicing(open.consumer(queue("open"))));
        Suite.have("fail over");
        equal(Set.copyOf(client().recover()), Set.of(committed, rolledBack));
        holds(invoices());
        failsWith(XA_RBROLLBACK, () -> open.xa.prepare(unprepared));
        committing.xa.commit(committed, false);
        client().xa.rollback(rolledBack);
        Suite.have("fail over");
        equal(client().recover(), List.of());
        for (Client c : new Client[] {committing, rollingBack, open}) {
            c.connection.close();
        }
        tookEffect();
        holdsOnceItReturns(queue("returned"), "order");
        holdsOnceItReturns(queue("open"), "order");
    }
}
