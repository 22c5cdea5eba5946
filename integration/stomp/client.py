# One connection of stomp.py. It takes calls as lines of JSON, and prints what it receives in the same way.
import base64, json, logging, os, sys, threading, stomp

logging.disable(logging.CRITICAL)
printing = threading.Lock()

def report(command, headers=None, body=b""):
    with printing:
        print(json.dumps({"command": command, "headers": headers or {}, "body": base64.b64encode(body or b"").decode()}), flush=True)

class Listener(stomp.ConnectionListener):
    def on_connected(self, frame): report("CONNECTED", frame.headers)
    def on_message(self, frame): report("MESSAGE", frame.headers, frame.body)
    def on_receipt(self, frame): report("RECEIPT", frame.headers)
    def on_error(self, frame): report("ERROR", frame.headers, frame.body)

host, port = sys.argv[1].split(":")
for line in sys.stdin:
    call = json.loads(line)
    command, headers, body = call["command"], call["headers"], base64.b64decode(call["body"] or "")
    if command == "CONNECT":
        version = headers.pop("accept-version")
        conn = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}[version]([(host, int(port))], auto_decode=False)
        conn.set_listener("", Listener())
        conn.connect(headers.pop("login"), headers.pop("passcode"), headers=headers)
    elif command == "SEND":
        conn.auto_content_length = call["bytes"]
        conn.send(headers.pop("destination"), body, headers=headers)
    elif command == "SUBSCRIBE":
        conn.subscribe(headers.pop("destination"), id=headers.pop("id"), ack=headers.pop("ack"), headers=headers)
    elif command == "UNSUBSCRIBE":
        conn.unsubscribe(id=headers.pop("id"), headers=headers)
    elif command in ("ACK", "NACK"):
        m = call["message"]
        names = {"1.0": [m["message-id"]], "1.1": [m["message-id"], m["subscription"]], "1.2": [m.get("ack")]}[version]
        getattr(conn, command.lower())(*names, **headers)
    elif command == "DISCONNECT":
        conn.disconnect(receipt=headers["receipt"])
    else:
        getattr(conn, command.lower())(headers.pop("transaction"), headers=headers)
os._exit(0)
