import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** What the cases share. Each has destinations of its own. */
public class Case implements AutoCloseable {
    static final String USER = "root", PASSWORD = "secret-of-root";
    static final Queue DEAD = new ActiveMQQueue("ActiveMQ.DLQ");
    /** Only a failing case waits so many milliseconds. */
    static final long PATIENCE = 40_000;

    interface Work {
        void run() throws Exception;
    }

    String name;
    private final List<Connection> connections = new ArrayList<>();
    private Session sender;

    @Override
    public void close() throws JMSException {
        for (Connection connection : connections) {
            connection.close();
        }
    }

    static ActiveMQQueue named(String name) { return new ActiveMQQueue(name); }
    Queue queue() { return new ActiveMQQueue(name); }
    Queue queue(String suffix) { return new ActiveMQQueue(name + "." + suffix); }
    Topic topic() { return new ActiveMQTopic(name); }

    ActiveMQConnectionFactory factory(String options) {
        return new ActiveMQConnectionFactory(USER, PASSWORD, Suite.url + (options.isEmpty() ? "" : "?" + options));
    }

    static ActiveMQConnectionFactory failoverFactory(String options) {
        return new ActiveMQConnectionFactory(USER, PASSWORD, "failover:(" + Suite.url + ")?maxReconnectDelay=100&" + options);
    }

    Connection connect(String options) throws JMSException { return connect(factory(options)); }

    Connection connect(ConnectionFactory factory) throws JMSException {
        Connection connection = factory.createConnection();
        connections.add(connection);
        connection.start();
        return connection;
    }

    Session session(int mode) throws JMSException { return session(connect(""), mode); }
    Session session(String options, int mode) throws JMSException { return session(connect(options), mode); }

    static Session session(Connection connection, int mode) throws JMSException {
        return connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
    }

    Session sender() throws JMSException {
        return sender = sender != null ? sender : session(Session.AUTO_ACKNOWLEDGE);
    }

    void send(Destination to, String... texts) throws JMSException { send(sender(), to, texts); }

    static void send(Session session, Destination to, String... texts) throws JMSException {
        MessageProducer producer = session.createProducer(to);
        for (String text : texts) {
            producer.send(session.createTextMessage(text));
        }
        producer.close();
    }

    /** Its address is never opened. */
    static Message blob(Session session) throws Exception {
        return ((org.apache.activemq.ActiveMQSession) session).createBlobMessage(new java.net.URL("file:/blob"));
    }

    static String[] numbered(int count) {
        return IntStream.range(0, count).mapToObj(i -> String.format("m%05d", i)).toArray(String[]::new);
    }

    static Message receive(MessageConsumer consumer) throws JMSException {
        Message message = consumer.receive(PATIENCE);
        check(message != null, "nothing was received");
        return message;
    }

    static String text(Message message) throws JMSException { return ((TextMessage) message).getText(); }

    static Message expect(MessageConsumer consumer, String... texts) throws JMSException {
        Message last = null;
        for (String text : texts) {
            equal(text(last = receive(consumer)), text);
        }
        return last;
    }

    static Message expectDelivery(MessageConsumer consumer, String text, int count) throws JMSException {
        Message message = expect(consumer, text);
        equal(message.getIntProperty("JMSXDeliveryCount"), count);
        equal(message.getJMSRedelivered(), count > 1);
        return message;
    }

    /** Empties a queue that has no other consumer. A last message shows where it ends, so nothing is timed. */
    List<String> drain(Queue queue) throws JMSException {
        send(queue, "the end");
        MessageConsumer consumer = sender().createConsumer(queue);
        List<String> texts = new ArrayList<>();
        for (String text; !(text = text(receive(consumer))).equals("the end"); ) {
            texts.add(text);
        }
        consumer.close();
        return texts;
    }

    void holds(Queue queue, String... texts) throws JMSException { equal(drain(queue), List.of(texts)); }

    void holdsInAnyOrder(Queue queue, String... sorted) throws JMSException {
        equal(drain(queue).stream().sorted().collect(Collectors.toList()), List.of(sorted));
    }

    static <T> T take(BlockingQueue<T> from) throws InterruptedException {
        T value = from.poll(PATIENCE, TimeUnit.MILLISECONDS);
        check(value != null, "nothing came");
        return value;
    }

    /** Repeats what the broker gives no signal of, until it passes. */
    static void eventually(Work work) throws Exception {
        for (long deadline = System.currentTimeMillis() + PATIENCE; System.currentTimeMillis() < deadline; Thread.sleep(20)) {
            try {
                work.run();
                return;
            } catch (AssertionError | JMSException notYet) {
                // The last try says why.
            }
        }
        work.run();
    }

    static MessageListener listener(Handler handler) {
        return message -> {
            try {
                handler.handle(message);
            } catch (JMSException e) {
                throw new RuntimeException(e);
            }
        };
    }

    interface Handler {
        void handle(Message message) throws JMSException;
    }

    static void check(boolean holds, String otherwise) {
        if (!holds) {
            throw new AssertionError(otherwise);
        }
    }

    static void equal(Object got, Object want) {
        if (!Objects.deepEquals(got, want)) {
            throw new AssertionError(String.format("got %.300s, want %.300s", got, want));
        }
    }

    static void fails(Class<? extends Exception> kind, String mention, Work work) {
        try {
            work.run();
        } catch (Exception e) {
            check(kind.isInstance(e) && String.valueOf(e.getMessage()).contains(mention), "got " + e + ", want " + kind + " about " + mention);
            return;
        }
        throw new AssertionError("it did not fail with " + kind);
    }
}
