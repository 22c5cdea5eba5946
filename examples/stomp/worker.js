const { Client } = require("@stomp/stompjs");
const WebSocket = require("ws");
const { STOMP_URL = "ws://127.0.0.1:61614", STOMP_USER = "", STOMP_PASSWORD = "" } = process.env;

const client = new Client({
  webSocketFactory: () => new WebSocket(STOMP_URL, "v12.stomp"),
  connectHeaders: { login: STOMP_USER, passcode: STOMP_PASSWORD },
  reconnectDelay: 1000,
  onStompError: (frame) => console.error(frame.body),
  onConnect: () => client.subscribe("/queue/orders", handle, { ack: "client-individual", "activemq.prefetchSize": "1" }),
});
client.activate();

function handle(order) {
  let invoice;
  try { invoice = "invoice for " + order.body; } catch { return order.nack(); } // retried after a delay
  const tx = client.begin(); // the invoice and the acknowledgement, both or neither
  client.publish({ destination: "/queue/invoices", body: invoice, headers: { transaction: tx.id }, skipContentLengthHeader: true });
  order.ack({ transaction: tx.id });
  tx.commit();
}
