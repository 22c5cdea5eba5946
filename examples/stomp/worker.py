import os, time, stomp

class Worker(stomp.ConnectionListener):
    def on_message(self, order):
        try:
            invoice = "invoice for " + order.body
        except Exception:
            return conn.nack(order.headers["ack"])  # retried after a delay
        tx = conn.begin()  # the invoice and the acknowledgement, both or neither
        conn.send("/queue/invoices", invoice, transaction=tx)
        conn.ack(order.headers["ack"], transaction=tx)
        conn.commit(tx)

host, port = os.environ.get("STOMP_ADDRESS", "127.0.0.1:61613").split(":")
conn = stomp.Connection12([(host, int(port))], heartbeats=(10000, 0), reconnect_attempts_max=-1, auto_content_length=False)
conn.set_listener("worker", Worker())
while True:
    if not conn.is_connected():
        try:
            conn.connect(os.environ.get("STOMP_USER"), os.environ.get("STOMP_PASSWORD"), wait=True)
            conn.subscribe("/queue/orders", id="1", ack="client-individual", headers={"activemq.prefetchSize": 1})
        except (stomp.exception.StompException, OSError) as error:
            print("not connected:", repr(error))
    time.sleep(1)
