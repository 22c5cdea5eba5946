// One connection of stompjs, over WebSocket. It takes calls as lines of JSON, and prints what it receives in the same way.
const { Client, Versions } = require("@stomp/stompjs");
const WebSocket = require("ws");

const report = (frame) =>
  console.log(JSON.stringify({ command: frame.command, headers: frame.headers, body: Buffer.from(frame.binaryBody).toString("base64") }));

let client, version;
const lines = require("readline").createInterface({ input: process.stdin });
lines.on("close", () => process.exit(0));
lines.on("line", (line) => {
  const { command, headers, body, bytes, message } = JSON.parse(line);
  const { destination, transaction, id, ...rest } = headers;
  const data = Buffer.from(body ?? "", "base64");
  switch (command) {
    case "CONNECT":
      version = headers["accept-version"];
      const stompVersions = new Versions([version]);
      client = new Client({
        webSocketFactory: () => new WebSocket("ws://" + process.argv[2], stompVersions.protocolVersions()),
        stompVersions, connectHeaders: headers, reconnectDelay: 0, splitLargeFrames: true,
        onConnect: report, onStompError: report, onUnhandledReceipt: report, onUnhandledMessage: report,
      });
      return client.activate();
    case "SEND":
      return client.publish({ destination, headers, ...(bytes ? { binaryBody: data } : { body: data.toString(), skipContentLengthHeader: true }) });
    case "SUBSCRIBE":
      return client.subscribe(destination, report, headers);
    case "UNSUBSCRIBE":
      return client.unsubscribe(id, rest);
    case "ACK":
    case "NACK":
      return client[command.toLowerCase()](version === "1.2" ? message.ack : message["message-id"], message.subscription, headers);
    case "DISCONNECT":
      client.disconnectHeaders = headers;
      return client.deactivate().then(() => report({ command: "RECEIPT", headers: { "receipt-id": headers.receipt }, binaryBody: [] }));
    default:
      return client[command.toLowerCase()](transaction);
  }
});
