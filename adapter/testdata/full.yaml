# Every setting, away from its default.
name: tokyo
data: /var/lib/postbag
listen: 127.0.0.1:4333
http: 127.0.0.1:8333
persistent: false
sync: periodic
auto_create: false
dead_message_queue: Dead.Letters
max_delivery_num: 5
auto_delete_message: true
max_memory: 64MiB
queues:
  - name: Orders.EU
    max_messages: 100000
    max_bytes: 1.5 GB
    ttl: 1h30m
    max_delivery_num: 3
    mode: serial
  - name: 注文 2
    max_bytes: 4096
    max_delivery_num: 0
