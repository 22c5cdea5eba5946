import java.lang.reflect.*;
import java.util.*;
import java.util.concurrent.Semaphore;
import javax.transaction.xa.*;

/** Stops one transaction at the stage that the Go test names, such as "after broker prepare", so that a kill comes exactly there. */
final class Stages {
    private static final Semaphore resumed = new Semaphore(0);
    private static final ThreadLocal<byte[]> current = new ThreadLocal<>();
    private static String wanted;
    private static int toPass;

    /** The first few transactions pass, so that the others are under way. */
    static synchronized void stopAt(String stage) {
        wanted = stage;
        toPass = 25;
    }

    static void resume() { resumed.release(); }

    private static synchronized boolean isWanted(String stage) {
        if (!stage.equals(wanted) || toPass-- > 0) {
            return false;
        }
        wanted = null;
        return true;
    }

    /** Says "stopped" and the global ID. */
    static void reach(String stage) {
        if (current.get() != null && isWanted(stage)) {
            System.out.println("stopped " + HexFormat.of().formatHex(current.get()));
            resumed.acquireUninterruptibly();
        }
    }

    /** Gives the global ID of this thread's order, or null while it has none. Only a transaction with an order stops. */
    static void follow(byte[] globalID) { current.set(globalID); }

    /** Returns a proxy that leads to watched XAResources, by way of connections and sessions. */
    static <T> T watch(String resource, Class<T> type, Object target) {
        return type.cast(Proxy.newProxyInstance(Stages.class.getClassLoader(), new Class<?>[] {type}, new Watcher(resource, target)));
    }

    private static final class Watcher implements InvocationHandler {
        final String resource;
        final Object target;

        Watcher(String resource, Object target) {
            this.resource = resource;
            this.target = target;
        }

        @Override
        public Object invoke(Object proxy, Method method, Object[] args) throws Throwable {
            String step = resource + " " + method.getName();
            if (method.getName().equals("equals")) {
                return proxy == args[0];
            }
            if (method.getName().equals("isSameRM")) {
                args[0] = ((Watcher) Proxy.getInvocationHandler(args[0])).target;
            }
            reach("before " + step);
            Object result;
            try {
                result = method.invoke(target, args);
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
            reach("after " + step);
            Class<?> type = method.getReturnType();
            return type == XAResource.class || type == javax.jms.XASession.class ? watch(resource, type, result) : result;
        }
    }
}
