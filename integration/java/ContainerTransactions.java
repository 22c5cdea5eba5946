import static javax.transaction.xa.XAResource.*;

import java.util.*;
import java.util.concurrent.*;
import javax.resource.ResourceException;
import javax.resource.spi.*;
import javax.transaction.xa.*;

/** The container's transaction manager. All of a transaction's connections join one branch, which commits in two phases. */
final class ContainerTransactions {
    private static final class Transaction {
        final Xid xid = XaCase.newXid();
        final List<XAResource> resources = new ArrayList<>();
        final List<Runnable> afterwards = new ArrayList<>();
    }

    /** Has an element for each transaction that has finished: whether it was committed. */
    final BlockingQueue<Boolean> outcomes = new LinkedBlockingQueue<>();
    /** Runs between the two phases. */
    volatile Runnable afterPrepare = () -> {};
    private final ThreadLocal<Transaction> current = new ThreadLocal<>();
    private final ResourceAdapter adapter;

    ContainerTransactions(ResourceAdapter adapter) { this.adapter = adapter; }

    void begin(XAResource... resources) throws ResourceException {
        current.set(new Transaction());
        for (XAResource resource : resources) {
            enlist(resource, () -> {});
        }
    }

    boolean isActive() { return current.get() != null; }

    void enlist(XAResource resource, Runnable afterwards) throws ResourceException {
        Transaction t = current.get();
        t.afterwards.add(afterwards);
        try {
            resource.start(t.xid, t.resources.isEmpty() ? TMNOFLAGS : TMJOIN);
        } catch (XAException e) {
            throw new ResourceException(e);
        }
        t.resources.add(resource);
    }

    void suspendAndResume() throws XAException {
        Transaction t = current.get();
        for (XAResource resource : t.resources) {
            resource.end(t.xid, TMSUSPEND);
            resource.start(t.xid, TMRESUME);
        }
    }

    void finish(boolean commit) {
        Transaction t = current.get();
        current.remove();
        for (XAResource resource : t.resources) {
            try {
                resource.end(t.xid, commit ? TMSUCCESS : TMFAIL);
            } catch (XAException e) {
                commit = false;
            }
        }
        XAResource first = t.resources.get(0);
        commit = commit && prepare(first, t.xid);
        settle(first, t.xid, commit);
        t.afterwards.forEach(Runnable::run);
        outcomes.add(commit);
    }

    private boolean prepare(XAResource resource, Xid xid) {
        try {
            resource.prepare(xid);
        } catch (XAException e) {
            return false;
        }
        afterPrepare.run();
        return true;
    }

    /** If the transaction's own connection fails, the adapter's connection for recovery takes over. */
    private void settle(XAResource own, Xid xid, boolean commit) {
        try {
            tell(own, xid, commit);
        } catch (XAException failed) {
            try {
                Case.eventually(() -> recover(xid, commit));
            } catch (Exception e) {
                throw new AssertionError(e);
            }
        }
    }

    private void recover(Xid xid, boolean commit) {
        try {
            XAResource recovery = adapter.getXAResources(new ActivationSpec[0])[0];
            if (List.of(recovery.recover(TMSTARTRSCAN | TMENDRSCAN)).contains(xid)) {
                tell(recovery, xid, commit);
            }
        } catch (XAException | ResourceException e) {
            throw new AssertionError(e);
        }
    }

    private static void tell(XAResource resource, Xid xid, boolean commit) throws XAException {
        if (commit) {
            resource.commit(xid, false);
        } else {
            resource.rollback(xid);
        }
    }
}
