import java.util.List;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.security.AuthenticationUser;
import org.apache.activemq.security.SimpleAuthenticationPlugin;

/** A real ActiveMQ with its default policies, and its scheduler. The arguments are its directory, and its addresses for OpenWire and STOMP. */
public class ActiveMQ {
    public static void main(String[] args) throws Exception {
        BrokerService broker = new BrokerService();
        broker.setDataDirectory(args[0]);
        broker.setUseJmx(false);
        broker.setSchedulerSupport(true);
        broker.setPlugins(new BrokerPlugin[] {
            new SimpleAuthenticationPlugin(List.of(
                new AuthenticationUser(Case.USER, Case.PASSWORD, "users"), new AuthenticationUser("shop", "secret-of-shop", "users")))});
        broker.addConnector("tcp://" + args[1]);
        broker.addConnector("stomp://" + args[2]);
        broker.start();
        System.out.println("ready");
        System.in.read(); // it ends with the test's process
        Runtime.getRuntime().halt(1);
    }
}
