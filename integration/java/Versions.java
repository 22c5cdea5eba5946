import static javax.jms.Session.*;

import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;

/** The client speaks the protocol of its predecessors. */
public class Versions extends Case {
    private void speaks(int version) throws Exception {
        Connection connection = connect("wireFormat.version=" + version + "&jms.clientID=" + name);
        Session session = session(connection, CLIENT_ACKNOWLEDGE);
        equal(((ActiveMQConnection) connection).getProtocolVersion(), version);
        MessageConsumer durable = session.createDurableSubscriber(topic(), "news", "JMSPriority = 4", false);
        for (Message message : Messages.samples(session, Messages.TAME)) {
            session.createProducer(topic()).send(message);
        }
        Messages.expectSamples(durable, Messages.TAME);

        Message sent = sender().createTextMessage("a");
        sender().createProducer(queue()).send(sent);
        send(queue(), "b");
        Message got = expect(session.createConsumer(queue()), "a");
        equal(Messages.headersOf(got), Messages.headersOf(sent));
        got.acknowledge();
        connection.close();
        holds(queue(), "b");
    }

    public void nine() throws Exception { speaks(9); }
    public void ten() throws Exception { speaks(10); }
    public void eleven() throws Exception { speaks(11); }
}
