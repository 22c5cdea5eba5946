import static javax.jms.Session.*;

import java.util.*;
import javax.jms.*;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.adapter.MessageListenerAdapter;

/** Idempotency keys, and Spring's side of request and reply. The Go test plays the other. */
public class Calls extends Case {
    static final String KEY = "JMS_Postbag_IdempotencyKey";

    public static class Quotes {
        public String handleMessage(String item) { return "the price of " + item; }
    }

    public void oneKeyMakesOneMessage() throws Exception {
        Session transacted = session(SESSION_TRANSACTED);
        for (Session session : List.of(sender(), sender(), transacted)) {
            session.createProducer(queue()).send(Scheduling.with(session, "a", Map.of(KEY, "k")));
        }
        transacted.commit();
        send(queue(), "last");
        MessageConsumer consumer = sender().createConsumer(queue());
        equal(expect(consumer, "a").propertyExists(KEY), false);
        expect(consumer, "last");
    }

    public void springAnswersARequestor() throws Exception {
        Spring.whileRunning(Spring.container(factory(""), named("ask.spring"), new MessageListenerAdapter(new Quotes())), () -> Suite.have("ask"));
    }

    public void aHandlerAnswersSpring() throws Exception {
        JmsTemplate template = new JmsTemplate(factory(""));
        template.setReceiveTimeout(PATIENCE);
        Message reply = template.sendAndReceive("ask.go", session -> {
            Message request = session.createTextMessage("teapot");
            request.setJMSCorrelationID("call-1");
            return request;
        });
        equal(List.of(((TextMessage) reply).getText(), reply.getJMSCorrelationID()), List.of("teapot", "call-1"));
    }
}
