name: postbag               # RMSystemName
data: ./postbag-data
listen: 127.0.0.1:4222
http: ""                    # address for /metrics, /healthz, /readyz and the console
openwire: ""                # address for ActiveMQ's Java clients
stomp: ""                   # address for STOMP clients
stomp_websocket: ""         # the same, over WebSocket
persistent: true            # false: the non-persistent adapter
sync: always                # periodic: flush every second; the rules then hold for kills, not power cuts
auto_create: true           # false: only declared queues exist
dead_message_queue: DMQ     # RMDeadMessageQueueName. "" is none. Only the default creates itself.
max_delivery_num: 10        # RMMaxDeliveryNum
idempotency_window: 1h
auto_delete_message: false  # RMAutoDeleteMessage
