import static javax.transaction.xa.XAException.*;
import static javax.transaction.xa.XAResource.*;

import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQConnectionFactory;

/** A failover client loses a request or its answer, and then its socket or its broker. One case runs at a time. */
public class XaReplays extends XaCase {
    private interface Scenario {
        void run(Client c, Work invoicing) throws Exception;
    }

    private String loss, end;

    @Override
    ActiveMQConnectionFactory factory(String options) { return failoverFactory(options); }

    private void eachWay(Scenario scenario) throws Exception {
        for (String way : List.of("answers cut", "answers kill", "requests cut", "requests kill")) {
            loss = way.split(" ")[0];
            end = way.split(" ")[1];
            try (XaReplays round = new XaReplays()) {
                round.name = name + "." + loss + "." + end;
                Client c = round.failoverClient();
                List<JMSException> failures = new CopyOnWriteArrayList<>();
                c.connection.setExceptionListener(failures::add); // a container would close the connection
                scenario.run(c, c.invoicing());
                equal(c.recover(), List.of());
                c.connection.close();
                round.tookEffect();
                equal(failures, List.of());
            } catch (AssertionError | Exception e) {
                throw new AssertionError(way + ": " + e, e);
            }
        }
    }

    /** Returns the step's code. */
    private int interrupted(Client c, Work step) throws Exception {
        Suite.have("lose " + loss);
        FutureTask<Integer> call = new FutureTask<>(() -> codeOf(step));
        new Thread(call).start();
        Suite.have(end);
        c.awaitReconnection();
        return call.get(PATIENCE, TimeUnit.MILLISECONDS);
    }

    public void end() throws Exception {
        eachWay((c, invoicing) -> {
            Xid xid = newXid();
            c.xa.start(xid, TMNOFLAGS);
            invoicing.run();
            equal(interrupted(c, () -> c.xa.end(xid, TMSUCCESS)), XA_OK);
            failsWith(XA_RBINTEGRITY, () -> c.xa.prepare(xid)); // the client's own verdict, for it had a message in hand
            c.xa.rollback(xid);
            c.commit(invoicing);
        });
    }

    public void prepare() throws Exception {
        eachWay((c, invoicing) -> {
            Xid xid = c.ended(invoicing);
            int code = interrupted(c, () -> equal(c.xa.prepare(xid), XA_OK));
            if (loss.equals("answers")) {
                equal(code, XA_OK);
                c.xa.commit(xid, false);
            } else {
                equal(code, XA_RBROLLBACK);
                c.commit(invoicing);
            }
        });
    }

    public void commit() throws Exception {
        eachWay((c, invoicing) -> {
            Xid xid = c.prepared(invoicing);
            equal(interrupted(c, () -> c.xa.commit(xid, false)), XA_OK);
        });
    }

    public void rollback() throws Exception {
        eachWay((c, invoicing) -> {
            Xid xid = c.prepared(invoicing);
            equal(interrupted(c, () -> c.xa.rollback(xid)), XA_OK);
            c.commit(invoicing);
        });
    }

    /** The client itself gives up a commit in one phase whose answer it has missed. */
    public void commitInOnePhase() throws Exception {
        eachWay((c, invoicing) -> {
            Xid xid = c.ended(invoicing);
            equal(interrupted(c, () -> c.xa.commit(xid, true)), XAER_RMFAIL);
            if (loss.equals("requests")) {
                c.commit(invoicing);
            }
        });
    }

    /** The client does not hear of that, and replays the branch up to its prepare. */
    public void branchThatAnotherConnectionCommitted() throws Exception {
        eachWay((c, invoicing) -> {
            Xid xid = c.prepared(invoicing);
            Client manager = failoverClient();
            manager.xa.commit(xid, false);
            manager.connection.close();
            equal(interrupted(c, c::recover), XA_OK);
        });
    }
}
