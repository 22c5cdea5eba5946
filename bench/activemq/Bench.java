import java.io.BufferedInputStream;
import java.io.File;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import javax.jms.*;
import javax.transaction.xa.XAResource;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.region.policy.*;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.XATransactionId;
import org.apache.activemq.store.PersistenceAdapter;
import org.apache.activemq.store.jdbc.JDBCPersistenceAdapter;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;
import org.apache.commons.dbcp2.BasicDataSource;

/** The workloads of docs/performance.md, with ActiveMQ's client and an embedded broker or one at --url. Started by activemq-bench. */
public final class Bench {
    /** A wait gives up after this long without progress. */
    static final long STALL_NANOS = 5_000_000_000L;
    static final int MAX_DELIVERIES = 3;
    static final String TCP_OPTIONS = "?wireFormat.tightEncodingEnabled=false";

    static String workload, durability, transport, store, stompAddress;
    static int producers, consumers, size, batch, rate, pageSize;
    static boolean concurrentStore;
    /** Null if the broker is in another process. */
    static BrokerService broker;
    static ActiveMQConnectionFactory factory;
    static ActiveMQXAConnectionFactory xaFactory;

    public static void main(String[] args) {
        try {
            System.out.println(run(args));
            Runtime.getRuntime().halt(0); // The store is thrown away, so skip the orderly shutdown.
        } catch (Throwable t) {
            boolean usage = t instanceof IllegalArgumentException;
            System.err.println("activemq-bench: " + (usage ? t.getMessage() : t));
            Runtime.getRuntime().halt(usage ? 2 : 1);
        }
    }

    static String run(String[] args) throws Exception {
        Flags f = new Flags(args);
        workload = f.choice("workload", "", "send", "pipe", "drain", "tx", "xa", "latency", "selector", "poison", "topic", "virtual", "paced", "stomp");
        durability = f.choice("durability", "fsync", "fsync", "periodic");
        transport = f.choice("transport", "vm", "vm", "tcp");
        store = f.choice("store", "files", "files", "postgres");
        producers = f.number("producers", 1, 1);
        consumers = f.number("consumers", 1, 1);
        size = f.number("size", 1024, 8);
        batch = f.number("batch", 1, 1);
        rate = f.number("rate", 0, 1);
        String url = f.values.remove("url");
        stompAddress = f.values.remove("stomp");
        boolean serve = Boolean.parseBoolean(f.choice("serve", "false", "true", "false"));
        if (rate > 0 != workload.equals("paced")) throw new IllegalArgumentException("--rate is for paced, which needs it");
        if (url != null && List.of("selector", "poison").contains(workload))
            throw new IllegalArgumentException("selector and poison need the embedded broker");
        int seconds = f.number("seconds", 0, 1), messages = f.number("messages", 0, 1);
        int warmup = f.number("warmup", 10, 0);
        boolean prefilled = !List.of("send", "pipe", "latency", "topic", "virtual", "paced", "stomp").contains(workload);
        if (seconds > 0 && (prefilled || messages > 0))
            throw new IllegalArgumentException("--seconds is for send, pipe, topic, virtual, latency and paced, without --messages");
        if (prefilled && messages == 0)
            messages = switch (workload) {
                case "tx" -> batch == 1 ? 5_000 : 50_000;
                case "xa" -> 5_000;
                case "selector" -> 20_000;
                case "poison" -> 5_000;
                default -> 50_000;
            };
        if (messages == 0 && seconds == 0) seconds = 5;
        if (prefilled) producers = 0;
        if (List.of("send", "stomp").contains(workload)) consumers = 0;
        if (workload.equals("latency")) producers = consumers = 1;
        // A selector sees only the messages paged in, so it needs a page as deep as the queue.
        pageSize = f.number("page-size", workload.equals("selector") ? messages : 200, 1);
        // On, a prompt consumer can save the disk write; off, concurrent sends share one sync.
        boolean liveConsumers = List.of("pipe", "latency", "paced", "virtual").contains(workload);
        concurrentStore = Boolean.parseBoolean(f.choice("concurrent-store", "" + liveConsumers, "true", "false"));
        f.rejectUnknown();

        if (url != null || serve) transport = "tcp";
        if (url == null) url = startBroker();
        if (serve) {
            if (stompAddress != null) System.err.println("stomp=" + stompAddress);
            System.err.println("openwire=" + url.substring("tcp://".length()));
            broker.waitUntilStopped();
        }
        connectTo(url);
        long startupMs = ManagementFactory.getRuntimeMXBean().getUptime(), idleRss = memoryMib("VmRSS");

        int round = 0;
        for (long end = System.nanoTime() + warmup * 1_000_000_000L; System.nanoTime() < end; )
            try (Round r = new Round(round++, prefilled ? Math.min(messages, 5_000) : 0, 1)) {
                r.run();
            }
        System.gc();

        Map<String, Object> out = new LinkedHashMap<>();
        out.put("peer", "activemq");
        out.put("workload", workload);
        out.put("durability", durability);
        out.put("transport", transport);
        out.put("store", store);
        out.put("producers", producers);
        out.put("consumers", consumers);
        out.put("size", size);
        out.putAll(new Round(round, messages, seconds).run());
        out.put("concurrent_store", concurrentStore);
        out.put("startup_ms", startupMs);
        out.put("rss_idle_mib", idleRss);
        out.put("rss_peak_mib", memoryMib("VmHWM"));
        return new com.fasterxml.jackson.databind.ObjectMapper().writeValueAsString(out);
    }

    static PersistenceAdapter kahaDB(File dir) {
        KahaDBPersistenceAdapter store = new KahaDBPersistenceAdapter();
        store.setDirectory(new File(dir, "kahadb"));
        store.setJournalDiskSyncStrategy(durability.equals("fsync") ? "always" : "periodic");
        store.setPreallocationStrategy("zeros"); // A sync then has no blocks to allocate.
        store.setConcurrentStoreAndDispatchQueues(concurrentStore);
        store.setIndexWriteBatchSize(10_000);
        return store;
    }

    /** The server is the one that .ci/with-postgres has started. */
    static PersistenceAdapter jdbc() {
        BasicDataSource pool = new BasicDataSource();
        pool.setDriverClassName("org.postgresql.Driver");
        pool.setUrl("jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/postgres?sslmode=disable");
        pool.setUsername(System.getenv("PGUSER"));
        pool.setMaxTotal(64);
        pool.setMaxIdle(64);
        pool.setPoolPreparedStatements(true);
        pool.setTestOnBorrow(false);
        JDBCPersistenceAdapter store = new JDBCPersistenceAdapter();
        store.setDataSource(pool);
        store.setUseLock(false); // Its lock is an open transaction, which would keep vacuum from freeing rows.
        return store;
    }

    static String startBroker() throws Exception {
        File dir = new File(System.getProperty("bench.dir"));
        IndividualDeadLetterStrategy deadLetters = new IndividualDeadLetterStrategy();
        deadLetters.setQueuePrefix("DLQ.");
        PolicyEntry policy = new PolicyEntry();
        policy.setDeadLetterStrategy(deadLetters);
        policy.setProducerFlowControl(false);
        // Dispatching on the acknowledging thread would rescan the unmatched messages on every ack.
        policy.setOptimizedDispatch(!workload.equals("selector"));
        policy.setExpireMessagesPeriod(0);
        policy.setMaxPageSize(pageSize);
        PolicyMap policies = new PolicyMap();
        policies.setDefaultEntry(policy);

        broker = new BrokerService();
        broker.setBrokerName("bench");
        broker.setDataDirectoryFile(dir);
        broker.setPersistenceAdapter(store.equals("postgres") ? jdbc() : kahaDB(dir));
        broker.setDestinationPolicy(policies);
        broker.setUseJmx(false);
        broker.setAdvisorySupport(false);
        broker.setUseShutdownHook(false);
        broker.getSystemUsage().getMemoryUsage().setPercentOfJvmHeap(50);
        var connector = transport.equals("tcp") ? broker.addConnector("tcp://127.0.0.1:0" + TCP_OPTIONS) : null;
        var stomp = workload.equals("stomp") ? broker.addConnector("stomp://127.0.0.1:0?transport.tcpNoDelay=true") : null;
        broker.start();
        broker.waitUntilStarted();
        if (stomp != null) stompAddress = "127.0.0.1:" + stomp.getServer().getSocketAddress().getPort();
        return connector == null ? "vm://bench?create=false" : "tcp://127.0.0.1:" + connector.getServer().getSocketAddress().getPort();
    }

    static void connectTo(String url) {
        if (url.startsWith("tcp:")) url += TCP_OPTIONS;
        factory = configured(new ActiveMQConnectionFactory(url));
        xaFactory = configured(new ActiveMQXAConnectionFactory(url));
    }

    static <F extends ActiveMQConnectionFactory> F configured(F factory) {
        factory.setCopyMessageOnSend(false);
        factory.setAlwaysSessionAsync(false);
        factory.setWatchTopicAdvisories(false);
        factory.getRedeliveryPolicy().setMaximumRedeliveries(MAX_DELIVERIES - 1);
        factory.getRedeliveryPolicy().setInitialRedeliveryDelay(0);
        factory.getRedeliveryPolicy().setRedeliveryDelay(0);
        return factory;
    }

    static long memoryMib(String field) throws Exception {
        for (String line : Files.readAllLines(Path.of("/proc/self/status")))
            if (line.startsWith(field + ":")) return Long.parseLong(line.replaceAll("\\D", "")) / 1024;
        return 0;
    }

    static final class StompSocket implements AutoCloseable {
        final Socket socket;
        final InputStream in;

        StompSocket(String address) throws Exception {
            socket = new Socket("127.0.0.1", Integer.parseInt(address.substring(address.indexOf(':') + 1)));
            socket.setTcpNoDelay(true);
            in = new BufferedInputStream(socket.getInputStream());
            call("CONNECT\naccept-version:1.2\nhost:bench\n\n\0".getBytes(), "CONNECTED");
        }

        void call(byte[] frame, String answer) throws Exception {
            socket.getOutputStream().write(frame);
            StringBuilder got = new StringBuilder();
            for (int b; (b = in.read()) > 0; ) got.append((char) b);
            if (!got.toString().stripLeading().startsWith(answer)) throw new AssertionError("got " + got + ", want " + answer);
        }

        public void close() throws Exception {
            socket.close();
        }
    }

    /** One pass of the workload on queues of its own, bounded by a count or, when that is 0, by time. */
    static final class Round implements AutoCloseable {
        final ActiveMQQueue a, b, dlq;
        final int messages, seconds;
        final List<Connection> connections = new ArrayList<>();
        final List<Callable<Void>> subscriptions = new ArrayList<>();
        final Map<String, Object> result = new LinkedHashMap<>();
        final byte[] filler = new byte[size];
        final BitSet seen = new BitSet();
        final AtomicLong received = new AtomicLong();
        volatile long lastReceipt;
        long start;

        Round(int id, int messages, int seconds) {
            a = new ActiveMQQueue("A" + id);
            b = new ActiveMQQueue("B" + id);
            dlq = new ActiveMQQueue("DLQ.A" + id);
            this.messages = messages;
            this.seconds = seconds;
            new Random(1).nextBytes(filler);
        }

        Map<String, Object> run() throws Exception {
            switch (workload) {
                case "send" -> send();
                case "stomp" -> stomp();
                case "pipe" -> pipe();
                case "drain" -> drain();
                case "tx" -> tx();
                case "xa" -> xa();
                case "latency" -> latency();
                case "paced" -> paced();
                case "topic" -> topic();
                case "virtual" -> virtual();
                case "selector" -> selector();
                default -> poison();
            }
            return result;
        }

        void send() throws Exception {
            long sent = produce(a);
            finish(sent, System.nanoTime());
            check("queue depth", depth(a), sent);
        }

        /** Like send, but each producer writes STOMP's frames to a socket, and waits for each receipt. */
        void stomp() throws Exception {
            AtomicLong next = new AtomicLong(), sent = new AtomicLong();
            String head = "SEND\ndestination:/queue/" + a.getQueueName() + "\npersistent:true\nreceipt:r\ncontent-length:" + size + "\n\n";
            byte[] frame = ByteBuffer.allocate(head.length() + size + 1).put(head.getBytes()).put(filler).array();
            List<Callable<Void>> workers = new ArrayList<>();
            for (int i = 0; i < producers; i++) {
                StompSocket socket = new StompSocket(stompAddress);
                workers.add(() -> {
                    try (socket) {
                        for (; more(next.getAndIncrement()); sent.incrementAndGet()) socket.call(frame, "RECEIPT");
                    }
                    return null;
                });
            }
            runAll(workers);
            finish(sent.get(), System.nanoTime());
            check("queue depth", depth(a), sent.get());
        }

        void pipe() throws Exception {
            listen(null, this::record);
            finishDrained(produce(a));
        }

        /** Times each message from when its send was due. */
        void paced() throws Exception {
            List<Long> samples = Collections.synchronizedList(new ArrayList<>());
            listen(null, m -> {
                long now = System.nanoTime();
                samples.add(now - due(ByteBuffer.wrap(record(m)).getLong()));
            });
            finishDrained(produce(a));
            notePercentiles(new ArrayList<>(samples));
        }

        long due(long seq) {
            return start + seq * 1_000_000_000L / rate;
        }

        void notePercentiles(List<Long> samples) {
            Collections.sort(samples);
            result.put("p50_us", samples.get(samples.size() / 2) / 1000);
            result.put("p99_us", samples.get((int) (samples.size() * 99L / 100)) / 1000);
            result.put("p999_us", samples.get((int) (samples.size() * 999L / 1000)) / 1000);
        }

        /** Counts each message once, when every durable subscriber has it. */
        void topic() throws Exception {
            Topic topic = new ActiveMQTopic(a.getQueueName());
            for (int i = 0; i < consumers; i++) {
                Connection c = factory.createConnection();
                connections.add(c);
                c.setClientID(a.getQueueName() + "-" + i);
                c.createSession(false, Session.AUTO_ACKNOWLEDGE).createDurableSubscriber(topic, "bench").setMessageListener(this::record);
            }
            publish(topic);
        }

        /** Counts each message once, when the listener of each of a virtual topic's queues has it. */
        void virtual() throws Exception {
            String topic = "VirtualTopic." + a.getQueueName();
            for (int i = 0; i < consumers; i++)
                session(false).createConsumer(new ActiveMQQueue("Consumer.C" + i + "." + topic)).setMessageListener(this::record);
            publish(new ActiveMQTopic(topic));
        }

        void publish(Topic topic) throws Exception {
            long sent = produce(topic);
            await(received::get, sent * consumers);
            finish(sent, lastReceipt);
            check("deliveries", received.get(), sent * consumers);
            check("distinct messages", seen.cardinality(), sent);
        }

        void drain() throws Exception {
            prefill();
            listen(null, this::record);
            begin();
            finishDrained(messages);
        }

        void forward(Message m, Session s, MessageProducer out) throws Exception {
            BytesMessage copy = s.createBytesMessage();
            copy.writeBytes(record(m));
            out.send(copy);
        }

        void tx() throws Exception {
            prefill();
            List<Callable<Void>> workers = new ArrayList<>();
            for (int i = 0; i < consumers; i++) {
                Session s = session(true);
                MessageProducer out = s.createProducer(b);
                workers.add(() -> {
                    MessageConsumer in = s.createConsumer(a);
                    int open = 0;
                    for (long idle = 0; received.get() < messages && idle < STALL_NANOS; ) {
                        Message m = in.receive(10);
                        idle = m == null ? idle + 10_000_000 : 0;
                        if (m != null) {
                            forward(m, s, out);
                            open++;
                        }
                        if (open == batch || open > 0 && (m == null || received.get() >= messages)) {
                            s.commit();
                            open = 0;
                        }
                    }
                    if (open > 0) s.commit();
                    return null;
                });
            }
            runAll(workers);
            result.put("batch", batch);
            finishDrained(messages);
            check("depth of B", depth(b), messages);
        }

        /** Like tx, but each message has an XA branch of its own, which commits in two phases. No manager's journal is timed. */
        void xa() throws Exception {
            prefill();
            AtomicLong branches = new AtomicLong();
            List<Callable<Void>> workers = new ArrayList<>();
            for (int i = 0; i < consumers; i++) {
                XAConnection c = xaFactory.createXAConnection();
                connections.add(c);
                XASession s = c.createXASession();
                XAResource resource = s.getXAResource();
                MessageProducer out = s.createProducer(b);
                workers.add(() -> {
                    MessageConsumer in = s.createConsumer(a);
                    for (long idle = 0; received.get() < messages && idle < STALL_NANOS; ) {
                        XATransactionId xid = new XATransactionId();
                        xid.setGlobalTransactionId((a.getQueueName() + "-" + branches.incrementAndGet()).getBytes());
                        xid.setBranchQualifier(new byte[] {1});
                        resource.start(xid, XAResource.TMNOFLAGS);
                        Message m = in.receive(10);
                        idle = m == null ? idle + 10_000_000 : 0;
                        if (m != null) forward(m, s, out);
                        resource.end(xid, XAResource.TMSUCCESS);
                        if (resource.prepare(xid) == XAResource.XA_OK) resource.commit(xid, false);
                    }
                    return null;
                });
            }
            runAll(workers);
            finishDrained(messages);
            check("depth of B", depth(b), messages);
        }

        void latency() throws Exception {
            BlockingQueue<Long> arrivals = new LinkedBlockingQueue<>();
            listen(null, m -> {
                long now = System.nanoTime();
                record(m);
                arrivals.add(now);
            });
            Session s = session(false);
            MessageProducer out = s.createProducer(a);
            List<Long> samples = new ArrayList<>();
            begin();
            for (long seq = 0; more(seq); seq++) {
                Message m = message(s, seq);
                long before = System.nanoTime();
                out.send(m);
                samples.add(Objects.requireNonNull(arrivals.poll(STALL_NANOS, TimeUnit.NANOSECONDS), "message lost") - before);
            }
            finishDrained(samples.size());
            notePercentiles(samples);
        }

        void selector() throws Exception {
            prefill();
            listen("bucket = 0", this::record);
            long expected = (messages + 9) / 10;
            begin();
            boolean complete = await(received::get, expected);
            finish(received.get(), lastReceipt);
            if (!complete) result.put("msgs_per_s", 0);
            result.put("depth", messages);
            result.put("page_size", pageSize);
            result.put("stalled", !complete);
            check("distinct matching messages", seen.stream().filter(i -> i % 10 == 0).count(), received.get());
            await(() -> depth(a), messages - received.get());
            check("queue depth", depth(a), messages - received.get());
        }

        void poison() throws Exception {
            prefill();
            listen(null, m -> {
                record(m);
                throw new RuntimeException("poison");
            });
            begin();
            await(() -> depth(dlq), messages);
            await(() -> depth(a), 0);
            finish(messages, System.nanoTime());
            check("dead letters", depth(dlq), messages);
            check("queue depth", depth(a), 0);
            check("deliveries", received.get(), (long) messages * MAX_DELIVERIES);
        }

        /** Starts the clock, runs the blocking producers to their limit and returns the number sent. */
        long produce(Destination to) throws Exception {
            AtomicLong next = new AtomicLong(), sent = new AtomicLong();
            List<Callable<Void>> workers = new ArrayList<>();
            for (int i = 0; i < producers; i++) {
                Session s = session(false);
                MessageProducer out = s.createProducer(to); // Persistent and blocking by default.
                workers.add(() -> {
                    for (long seq; more(seq = next.getAndIncrement()); sent.incrementAndGet()) {
                        while (rate > 0 && System.nanoTime() < due(seq)) LockSupport.parkNanos(due(seq) - System.nanoTime());
                        out.send(message(s, seq));
                    }
                    return null;
                });
            }
            runAll(workers);
            return sent.get();
        }

        void prefill() throws Exception {
            Session s = session(true);
            MessageProducer out = s.createProducer(a);
            for (int seq = 0; seq < messages; seq++) {
                Message m = message(s, seq);
                if (workload.equals("selector")) m.setIntProperty("bucket", seq % 10);
                out.send(m);
                if (seq % 1000 == 999) s.commit();
            }
            s.commit();
        }

        /** Prepares the listeners. They subscribe in begin(), so that prefetching is timed. */
        void listen(String selector, MessageListener listener) throws Exception {
            for (int i = 0; i < consumers; i++) {
                Session s = session(false);
                subscriptions.add(() -> {
                    s.createConsumer(a, selector).setMessageListener(listener);
                    return null;
                });
            }
        }

        /** Starts the clock, then delivery. */
        void begin() throws Exception {
            start = System.nanoTime();
            for (Callable<Void> subscribe : subscriptions) subscribe.call();
            for (Connection c : connections) c.start();
        }

        void runAll(List<Callable<Void>> workers) throws Exception {
            ExecutorService pool = Executors.newFixedThreadPool(workers.size());
            begin();
            for (Future<Void> done : pool.invokeAll(workers)) done.get();
            pool.shutdown();
        }

        boolean more(long seq) {
            if (messages == 0 && rate > 0) return seq < (long) rate * seconds;
            return messages > 0 ? seq < messages : System.nanoTime() - start < seconds * 1_000_000_000L;
        }

        Session session(boolean transacted) throws JMSException {
            Connection c = factory.createConnection();
            connections.add(c);
            return c.createSession(transacted, transacted ? Session.SESSION_TRANSACTED : Session.AUTO_ACKNOWLEDGE);
        }

        Message message(Session s, long seq) throws JMSException {
            BytesMessage m = s.createBytesMessage();
            m.writeBytes(ByteBuffer.wrap(filler.clone()).putLong(seq).array());
            return m;
        }

        /** Reads the whole body, notes its sequence number and returns it. */
        byte[] record(Message m) {
            byte[] body = new byte[size];
            try {
                ((BytesMessage) m).reset();
                ((BytesMessage) m).readBytes(body);
            } catch (JMSException e) {
                throw new RuntimeException(e);
            }
            synchronized (seen) {
                seen.set((int) ByteBuffer.wrap(body).getLong());
                lastReceipt = System.nanoTime();
                received.incrementAndGet();
            }
            return body;
        }

        /** Stops the clock once the broker has applied every acknowledgement, then checks the counts. */
        void finishDrained(long count) throws Exception {
            await(received::get, count);
            if (broker != null) await(() -> depth(a), 0);
            else for (Connection c : connections) c.close(); // Its answer follows the acknowledgements.
            finish(count, System.nanoTime());
            check("deliveries", received.get(), count);
            check("distinct messages", seen.cardinality(), count);
            check("queue depth", depth(a), 0);
        }

        void finish(long count, long end) {
            result.put("messages", count);
            result.put("msgs_per_s", Math.round(count * 1e9 / (end - start)));
        }

        @Override
        public void close() throws Exception {
            for (Connection c : connections) c.close();
            if (broker == null) return; // Its queues were emptied to count them.
            for (ActiveMQQueue q : List.of(a, b, dlq)) broker.removeDestination(q);
        }
    }

    /** A broker in another process is asked by emptying the queue. */
    static long depth(ActiveMQQueue q) throws Exception {
        if (broker != null) return broker.getDestination(q).getDestinationStatistics().getMessages().getCount();
        Connection c = factory.createConnection();
        c.start();
        MessageConsumer in = c.createSession(false, Session.DUPS_OK_ACKNOWLEDGE).createConsumer(q);
        long count = 0;
        while (in.receive(count == 0 ? 200 : 500) != null) count++;
        c.close();
        return count;
    }

    /** Polls until the gauge reads want; returns false if it stops moving first. */
    static boolean await(Callable<Long> gauge, long want) throws Exception {
        long last = -1, moved = 0;
        for (long value; (value = gauge.call()) != want; Thread.sleep(1)) {
            if (value != last) moved = System.nanoTime();
            else if (System.nanoTime() - moved > STALL_NANOS) return false;
            last = value;
        }
        return true;
    }

    static void check(String what, long got, long want) {
        if (got != want) throw new AssertionError(what + ": got " + got + ", want " + want);
    }

    /** Command-line flags of the form --name value. */
    static final class Flags {
        final Map<String, String> values = new HashMap<>();

        Flags(String[] args) {
            for (int i = 0; i < args.length; i += 2) {
                if (!args[i].startsWith("--") || i + 1 == args.length)
                    throw new IllegalArgumentException("expected --name value at " + args[i]);
                values.put(args[i].substring(2), args[i + 1]);
            }
        }

        String choice(String name, String fallback, String... allowed) {
            String v = Objects.requireNonNullElse(values.remove(name), fallback);
            if (!List.of(allowed).contains(v))
                throw new IllegalArgumentException("--" + name + " must be one of " + List.of(allowed));
            return v;
        }

        int number(String name, int fallback, int min) {
            String v = values.remove(name);
            if (v == null) return fallback;
            if (!v.matches("\\d{1,9}") || Integer.parseInt(v) < min)
                throw new IllegalArgumentException("--" + name + " must be a whole number, at least " + min);
            return Integer.parseInt(v);
        }

        void rejectUnknown() {
            if (!values.isEmpty()) throw new IllegalArgumentException("unknown flags " + values.keySet());
        }
    }
}
