/** What ActiveMQ does not always pass: it takes some replayed messages for duplicates, and moves them to its dead-letter queue. */
public class AdapterOnPostbag extends AdapterKills {
    public void concurrentSessionsWithFailover() throws Exception { withFailover(3); }
}
