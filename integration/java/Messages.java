import java.util.*;
import javax.jms.*;
import org.apache.activemq.command.ActiveMQMessage;

/** Bodies, properties and headers. */
public class Messages extends Case {
    static final String TEXT = "plain \0 \u6ce8\u6587 \ud83d\udce6 \r\n";
    /** Through ActiveMQ itself, a NUL or an emoji in a property or a map is garbled. */
    static final String TAME = "plain \u6ce8\u6587 \r\n";

    private static Map<String, Object> properties(String text) {
        return Map.of("yes", true, "byte", (byte) -8, "short", (short) -16, "int", -32, "long", Long.MIN_VALUE, "float", 1.5f, "double", -0.1, "string", text, "empty", "");
    }

    private static List<Object> values(String text) {
        return List.of(true, (byte) -8, (short) -16, '\u6ce8', -32, Long.MIN_VALUE, 1.5f, -0.1, text, new byte[] {0, -1});
    }

    /** One of each kind of body, with every kind of value. */
    static List<Message> samples(Session session, String inMaps) throws JMSException {
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(new byte[] {0, 1, -1});
        MapMessage map = session.createMapMessage();
        StreamMessage stream = session.createStreamMessage();
        for (int i = 0; i < values(TEXT).size(); i++) {
            map.setObject("v" + i, values(inMaps).get(i));
            stream.writeObject(values(TEXT).get(i));
        }
        List<Message> all = List.of(session.createTextMessage(TEXT), bytes, map, stream, session.createObjectMessage("an object"), session.createMessage());
        for (Message message : all) {
            for (var property : properties(inMaps).entrySet()) {
                message.setObjectProperty(property.getKey(), property.getValue());
            }
        }
        return all;
    }

    static void expectSamples(MessageConsumer consumer, String inMaps) throws JMSException {
        equal(text(withProperties(consumer, inMaps)), TEXT);
        BytesMessage bytes = (BytesMessage) withProperties(consumer, inMaps);
        byte[] content = new byte[(int) bytes.getBodyLength()];
        bytes.readBytes(content);
        equal(content, new byte[] {0, 1, -1});
        MapMessage map = (MapMessage) withProperties(consumer, inMaps);
        StreamMessage stream = (StreamMessage) withProperties(consumer, inMaps);
        for (int i = 0; i < values(TEXT).size(); i++) {
            equal(map.getObject("v" + i), values(inMaps).get(i));
            equal(stream.readObject(), values(TEXT).get(i));
        }
        fails(MessageEOFException.class, "", stream::readObject);
        equal(((ObjectMessage) withProperties(consumer, inMaps)).getObject(), "an object");
        equal(withProperties(consumer, inMaps).getClass().getSimpleName(), "ActiveMQMessage");
    }

    private static Message withProperties(MessageConsumer consumer, String inMaps) throws JMSException {
        Message message = receive(consumer);
        for (var property : properties(inMaps).entrySet()) {
            equal(message.getObjectProperty(property.getKey()), property.getValue());
        }
        return message;
    }

    public void receivedEqualsSent() throws Exception {
        for (Connection connection : List.of(connect(""), connect(failoverFactory("")))) {
            Message sent = sender().createTextMessage("a");
            sender().createProducer(queue()).send(sent);
            equal(receive(session(connection, Session.AUTO_ACKNOWLEDGE).createConsumer(queue())), sent);
            connection.close();
        }
    }

    static final Map<String, Object> NESTED = Map.of("list", List.of(1, TEXT, List.of()), "map", Map.of("long", 2L, "text", TAME));

    static Message nested(Session session) throws JMSException {
        MapMessage message = session.createMapMessage();
        message.setObject("field", NESTED);
        message.setObjectProperty("property", List.of(NESTED));
        return message;
    }

    static void expectNested(MessageConsumer consumer) throws JMSException {
        MapMessage message = (MapMessage) receive(consumer);
        equal(message.getObject("field"), NESTED);
        equal(message.getObjectProperty("property"), List.of(NESTED));
    }

    public void listsAndMaps() throws Exception {
        sender().createProducer(queue()).send(nested(sender()));
        expectNested(sender().createConsumer(queue(), "property IS NOT NULL"));
    }

    private void roundTrip(String options) throws JMSException {
        Session session = session(options, Session.AUTO_ACKNOWLEDGE);
        for (Message message : samples(session, TAME)) {
            session.createProducer(queue()).send(message);
        }
        expectSamples(sender().createConsumer(queue()), TAME);
    }

    public void bodiesAndProperties() throws Exception { roundTrip(""); }

    public void compressedBodies() throws Exception {
        roundTrip("jms.useCompression=true");
        send(session("jms.useCompression=true", Session.AUTO_ACKNOWLEDGE), queue("text"), "compressed");
        send(queue("text"), "plain");
        MessageConsumer consumer = sender().createConsumer(queue("text"));
        equal(((ActiveMQMessage) receive(consumer)).isCompressed(), true);
        equal(((ActiveMQMessage) receive(consumer)).isCompressed(), false);
    }

    public void emptyBodies() throws Exception {
        Session s = sender();
        for (Message m : List.of(s.createTextMessage(), s.createTextMessage(""), s.createBytesMessage(), s.createMapMessage(), s.createStreamMessage(), s.createObjectMessage())) {
            s.createProducer(queue()).send(m);
        }
        MessageConsumer consumer = s.createConsumer(queue());
        expect(consumer, null, "");
        equal(((BytesMessage) receive(consumer)).getBodyLength(), 0L);
        equal(((MapMessage) receive(consumer)).getMapNames().hasMoreElements(), false);
        fails(MessageEOFException.class, "", ((StreamMessage) receive(consumer))::readObject);
        equal(((ObjectMessage) receive(consumer)).getObject(), null);
    }

    public void largeText() throws Exception {
        String text = TEXT.repeat(300_000);
        TextMessage message = sender().createTextMessage(text);
        message.setStringProperty("long", TAME.repeat(4000));
        sender().createProducer(queue()).send(message);
        equal(expect(sender().createConsumer(queue()), text).getStringProperty("long"), TAME.repeat(4000));
    }

    public void headers() throws Exception {
        Message sent = sender().createTextMessage("a");
        sent.setJMSCorrelationID(TEXT);
        sent.setJMSType("order");
        sent.setJMSReplyTo(topic());
        sent.setStringProperty("JMSXGroupID", "g");
        sent.setIntProperty("JMSXGroupSeq", 3);
        sender().createProducer(queue()).send(sent, DeliveryMode.NON_PERSISTENT, 7, 600_000);
        Message got = expectDelivery(sender().createConsumer(queue()), "a", 1);
        equal(headersOf(got), headersOf(sent));
    }

    static List<Object> headersOf(Message m) throws JMSException {
        return Arrays.asList(m.getJMSMessageID(), m.getJMSCorrelationID(), m.getJMSType(), m.getJMSReplyTo(), m.getJMSDestination(), m.getJMSPriority(),
            m.getJMSDeliveryMode(), m.getJMSTimestamp(), m.getJMSExpiration(), m.getStringProperty("JMSXGroupID"), m.getIntProperty("JMSXGroupSeq"));
    }

    public void forwardedMessageGetsANewID() throws Exception {
        send(queue(), "a");
        Message message = expect(sender().createConsumer(queue()), "a");
        String first = message.getJMSMessageID();
        sender().createProducer(queue("next")).send(message);
        String second = expectDelivery(sender().createConsumer(queue("next")), "a", 1).getJMSMessageID();
        check(!second.equals(first), "it kept its ID");
        equal(second, message.getJMSMessageID());
    }

    public void selectors() throws Exception {
        MessageProducer producer = sender().createProducer(queue());
        String lastID = null;
        for (int i = 0; i < 6; i++) {
            Message message = sender().createTextMessage("m" + i);
            message.setIntProperty("n", i);
            message.setStringProperty("city", i % 2 == 0 ? "osaka" : "tokyo");
            producer.send(message);
            lastID = message.getJMSMessageID();
        }
        expect(sender().createConsumer(queue(), "city LIKE 'os%' AND n BETWEEN 1 AND 5"), "m2", "m4");
        expect(sender().createConsumer(queue(), "JMSMessageID = '" + lastID + "'"), "m5");
        fails(InvalidSelectorException.class, "", () -> sender().createConsumer(queue(), "n ="));
        holds(queue(), "m0", "m1", "m3");
    }

    public void expiredMessageIsDeadLettered() throws Exception {
        Message message = sender().createTextMessage("late");
        message.setJMSCorrelationID(name);
        sender().createProducer(queue()).send(message, DeliveryMode.PERSISTENT, 4, 1);
        eventually(() -> check(System.currentTimeMillis() > message.getJMSExpiration(), "it has not expired"));
        holds(queue());
        equal(expect(sender().createConsumer(DEAD, "JMSCorrelationID = '" + name + "'"), "late").getJMSExpiration(), 0L);
    }
}
