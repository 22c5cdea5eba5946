import bitronix.tm.BitronixTransactionManager;
import bitronix.tm.TransactionManagerServices;
import bitronix.tm.resource.jdbc.PoolingDataSource;
import bitronix.tm.resource.jms.PoolingConnectionFactory;
import java.io.*;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.concurrent.locks.*;
import javax.jms.*;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.postgresql.xa.PGXADataSource;

/**
 * An application on Bitronix: each transaction receives an order, books it in PostgreSQL, and sends an invoice. It has no guard
 * of its own against doubles. The arguments are the broker's URL, the database's, the directory of the manager's
 * journal, and which of "broker" and "database" is prepared first. Bitronix commits in the opposite order.
 */
public class Booking {
    private static final int WORKERS = 4;
    private static final PoolingConnectionFactory broker = new PoolingConnectionFactory();
    private static final PoolingDataSource database = new PoolingDataSource();
    /** When Bitronix reopens a failed pool it rolls back every undecided branch, even a running one. So recovery runs alone. */
    private static final ReadWriteLock recovery = new ReentrantReadWriteLock(true);
    private static BitronixTransactionManager manager;

    public static class WatchedBroker extends ActiveMQXAConnectionFactory {
        @Override
        public XAConnection createXAConnection() throws JMSException {
            return Stages.watch("broker", XAConnection.class, createXAConnection(Case.USER, Case.PASSWORD));
        }
    }

    public static class WatchedDatabase extends PGXADataSource {
        @Override
        public javax.sql.XAConnection getXAConnection() throws SQLException {
            return Stages.watch("database", javax.sql.XAConnection.class, super.getXAConnection());
        }
    }

    public static void main(String[] args) throws Exception {
        configure(args[0], args[1], args[2], args[3].equals("broker"));
        for (int i = 0; i < WORKERS; i++) {
            boolean keepsConsumer = i % 2 == 0;
            repeat(() -> work(keepsConsumer));
        }
        repeat(() -> {
            Thread.sleep(1000); // the interval of recovery
            recover();
        });
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
        for (String command; (command = commands.readLine()) != null; System.out.println("done")) {
            if (command.equals("resume")) {
                Stages.resume();
            } else if (command.equals("count branches")) {
                System.out.println("branches " + branchesAt(args[0], args[1]));
            } else {
                Stages.stopAt(command);
            }
        }
        Runtime.getRuntime().halt(1);
    }

    private static void configure(String brokerURL, String databaseURL, String journal, boolean brokerFirst) {
        TransactionManagerServices.getConfiguration().setServerId("booking").setDisableJmx(true).setFilterLogStatus(true)
            .setLogPart1Filename(journal + "/1").setLogPart2Filename(journal + "/2").setBackgroundRecoveryIntervalSeconds(3600);
        broker.setUniqueName("broker");
        broker.setClassName(WatchedBroker.class.getName());
        broker.getDriverProperties().setProperty("brokerURL", brokerURL);
        broker.setCacheProducersConsumers(false);
        // That test deletes a temporary queue, and a failover client waits for ever if its broker dies before the answer.
        broker.setTestConnections(!brokerURL.startsWith("failover:"));
        broker.setTwoPcOrderingPosition(brokerFirst ? 1 : 2);
        database.setUniqueName("database");
        database.setClassName(WatchedDatabase.class.getName());
        database.getDriverProperties().setProperty("url", databaseURL);
        database.setEnableJdbc4ConnectionTest(true);
        database.setTwoPcOrderingPosition(brokerFirst ? 2 : 1);
        for (var pool : java.util.List.of(broker, database)) {
            pool.setMaxPoolSize(WORKERS + 1);
            pool.setAcquisitionInterval(0);
            pool.setUseTmJoin(false);
        }
        broker.init();
        database.init();
        manager = TransactionManagerServices.getTransactionManager();
    }

    private static void repeat(Case.Work work) {
        new Thread(() -> {
            for (;;) {
                try {
                    work.run();
                } catch (Exception e) {
                    System.err.println(e + (e.getCause() == null ? "" : ", because of " + e.getCause()));
                    LockSupport.parkNanos(50_000_000); // a server is down
                }
            }
        }).start();
    }

    /** Containers either keep a consumer until something fails, or open one for each transaction. */
    private static void work(boolean keepsConsumer) throws Exception {
        recovery.readLock().lock();
        try {
            Connection connection = broker.createConnection();
            try (AutoCloseable closesConnection = connection::close) {
                connection.start();
                Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
                try (AutoCloseable closesSession = session::close) {
                    MessageConsumer orders = null;
                    do {
                        orders = transact(session, orders);
                        recovery.readLock().unlock(); // recovery's turn, if it waits
                        recovery.readLock().lock();
                    } while (keepsConsumer);
                }
            }
        } finally {
            recovery.readLock().unlock();
        }
    }

    /** Returns the consumer. It opens one if there is none, since Bitronix enlists only those that are opened in a transaction. */
    private static MessageConsumer transact(Session session, MessageConsumer orders) throws Exception {
        manager.begin();
        try {
            if (orders == null) {
                orders = session.createConsumer(Case.named("orders"));
            }
            Message order = orders.receive(50);
            if (order != null) {
                Stages.follow(manager.getCurrentTransaction().getResourceManager().getGtrid().getArray());
                Stages.reach("after receiving");
                book(Case.text(order));
                Case.send(session, Case.named("invoices"), Case.text(order));
                Stages.reach("after invoicing");
            }
            manager.commit();
            return orders;
        } finally {
            Stages.follow(null);
            if (manager.getCurrentTransaction() != null) {
                manager.rollback();
            }
        }
    }

    private static void book(String order) throws SQLException {
        try (java.sql.Connection connection = database.getConnection();
             PreparedStatement insert = connection.prepareStatement("INSERT INTO bookings VALUES (?)")) {
            insert.setString(1, order);
            insert.execute();
        }
    }

    /** Bitronix recovers only what is older than its oldest running transaction, so one has to run. */
    private static void recover() throws Exception {
        recovery.writeLock().lock();
        try {
            do {
                manager.begin();
                TransactionManagerServices.getRecoverer().run();
                manager.rollback();
            } while (broker.isFailed() || database.isFailed());
        } finally {
            recovery.writeLock().unlock();
        }
    }

    /** Asks both by XA's recover, on connections of its own. */
    private static int branchesAt(String brokerURL, String databaseURL) throws Exception {
        XAConnection jms = new ActiveMQXAConnectionFactory(Case.USER, Case.PASSWORD, brokerURL).createXAConnection();
        PGXADataSource source = new PGXADataSource();
        source.setUrl(databaseURL);
        javax.sql.XAConnection sql = source.getXAConnection();
        int count = jms.createXASession().getXAResource().recover(XAResource.TMSTARTRSCAN).length + sql.getXAResource().recover(XAResource.TMSTARTRSCAN).length;
        jms.close();
        sql.close();
        return count;
    }
}
