# For promtool. Each case has one series that must alert, and one that must not.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'postbag_dead_messages_total{instance="a",cause="expired"}', values: 0+1x20}
      - {series: 'postbag_dead_messages_total{instance="a",cause="rejected"}', values: 5x20}
    alert_rule_test:
      - alertname: PostbagDMQGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, cause: expired}
            exp_annotations: {summary: "Messages on a are dying of expired"}

  - interval: 1m
    input_series:
      - {series: 'postbag_expired_messages_deleted_total{instance="a"}', values: 0x15 1x5}
      - {series: 'postbag_expired_messages_deleted_total{instance="b"}', values: 1x20}
    alert_rule_test:
      - alertname: PostbagExpiredMessagesDeleted
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a deletes expired messages, because its DMQ is missing or full"}

  - interval: 1m
    input_series:
      - {series: 'postbag_queue_oldest_age_seconds{queue="orders"}', values: 600+60x20}
      - {series: 'postbag_queue_oldest_age_seconds{queue="DMQ"}', values: 600+60x20}
      - {series: 'postbag_dmq_depth{queue="DMQ"}', values: 1x20}
    alert_rule_test:
      - alertname: PostbagOldestMessageTooOld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, queue: orders}
            exp_annotations: {summary: "A message of orders has waited for more than 15 minutes"}

  - interval: 1m
    input_series:
      - {series: 'postbag_queue_waiting_for_room{queue="orders"}', values: 0x10 3x10}
      - {series: 'postbag_queue_waiting_for_room{queue="refunds"}', values: 0x19 3}
    alert_rule_test:
      - alertname: PostbagHandlersWaitForRoom
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, queue: orders}
            exp_annotations: {summary: "Messages of orders wait, because their handler sends to a full or stopped destination"}

  - interval: 1m
    input_series:
      - {series: 'postbag_producers_waiting{for="queue"}', values: 0x10 3x10}
      - {series: 'postbag_producers_waiting{for="disk"}', values: 0x19 3}
    alert_rule_test:
      - alertname: PostbagProducersWait
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, for: queue}
            exp_annotations: {summary: "Producers have waited for room for five minutes (queue)"}

  - interval: 1m
    input_series:
      - {series: 'postbag_schedules_waiting{instance="a"}', values: 0x10 3x10}
      - {series: 'postbag_schedules_waiting{instance="b"}', values: 0x19 3}
    alert_rule_test:
      - alertname: PostbagSchedulesWait
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Schedules on a are due, and wait for room"}

  - interval: 1m
    input_series:
      - {series: 'postbag_transaction_oldest_prepared_seconds{instance="a"}', values: 0+60x10}
      - {series: 'postbag_transaction_oldest_prepared_seconds{instance="b"}', values: 1x10}
    alert_rule_test:
      - alertname: PostbagTransactionInDoubt
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "An XA transaction on a has been prepared for over five minutes"}

  - interval: 1m
    input_series:
      - {series: 'postbag_link_up{instance="a",peer="osaka"}', values: 1x10 0x10}
      - {series: 'postbag_link_up{instance="a",peer="kobe"}', values: 1x19 0}
    alert_rule_test:
      - alertname: PostbagLinkDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, peer: osaka}
            exp_annotations: {summary: "a has no link to osaka"}

  - interval: 1m
    input_series:
      - {series: 'postbag_disk_free_bytes{instance="a"}', values: 1000-10x20}
      - {series: 'postbag_disk_reserve_bytes{instance="a"}', values: 10x20}
      - {series: 'postbag_disk_free_bytes{instance="b"}', values: 1000-1x20}
      - {series: 'postbag_disk_reserve_bytes{instance="b"}', values: 10x20}
    alert_rule_test:
      - alertname: PostbagDiskFilling
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The disk of a will be full within two hours"}

  - interval: 1m
    input_series:
      - {series: 'postbag_disk_free_bytes{instance="a"}', values: 15x20}
      - {series: 'postbag_disk_reserve_bytes{instance="a"}', values: 10x20}
      - {series: 'postbag_disk_free_bytes{instance="b"}', values: 25x20}
      - {series: 'postbag_disk_reserve_bytes{instance="b"}', values: 10x20}
    alert_rule_test:
      - alertname: PostbagDiskFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "The disk of a is full, or nearly: sends are refused"}

  - interval: 1m
    input_series:
      - {series: 'postbag_replica_current{node="n2"}', values: 0x20}
      - {series: 'postbag_replica_current{node="n3"}', values: 1x20}
    alert_rule_test:
      - alertname: PostbagReplicaBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, node: n2}
            exp_annotations: {summary: "Node n2 is away or behind: stop no other"}

  - interval: 1m
    input_series:
      - {series: 'postbag_replica_nodes{instance="a"}', values: 3x20}
      - {series: 'postbag_replica_nodes_reachable{instance="a"}', values: 1x20}
      - {series: 'postbag_replica_nodes{instance="b"}', values: 3x20}
      - {series: 'postbag_replica_nodes_reachable{instance="b"}', values: 2x20}
    alert_rule_test:
      - alertname: PostbagQuorumLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a reaches no majority of its group"}

  - interval: 1m
    input_series:
      - {series: 'postbag_master{job="a"}', values: 0x20}
      - {series: 'postbag_ready{job="a"}', values: 0x20}
      - {series: 'postbag_master{job="b",instance="1"}', values: 1x20}
      - {series: 'postbag_ready{job="b",instance="1"}', values: 1x20}
      - {series: 'postbag_master{job="b",instance="2"}', values: 0x20}
      - {series: 'postbag_ready{job="b",instance="2"}', values: 0x20}
      - {series: 'postbag_master{job="down"}', values: 1x5 stale}
      - {series: 'postbag_ready{job="down"}', values: 1x5 stale}
    alert_rule_test:
      - alertname: PostbagNoMaster
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations: {summary: "No node of a serves clients"}
          - exp_labels: {severity: critical, job: down}
            exp_annotations: {summary: "No node of down serves clients"}

  - interval: 1m
    input_series:
      - {series: 'postbag_queue_longest_hold_seconds{queue="orders"}', values: 0+60x20}
      - {series: 'postbag_queue_longest_hold_seconds{queue="reports"}', values: 0+60x9 0+60x10}
      - {series: 'postbag_subscription_longest_hold_seconds{subscription="audit"}', values: 0+60x20}
    alert_rule_test:
      - alertname: PostbagMessageHeldTooLong
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, queue: orders}
            exp_annotations: {summary: "A consumer has held a message of orders for more than 10 minutes"}
          - exp_labels: {severity: warning, subscription: audit}
            exp_annotations: {summary: "A consumer has held a message of audit for more than 10 minutes"}

  - interval: 1m
    input_series:
      - {series: 'postbag_queue_unattended{queue="orders"}', values: 0x10 1x10}
      - {series: 'postbag_queue_unattended{queue="redeploying"}', values: 0x17 1x3}
      - {series: 'postbag_subscription_unattended{subscription="audit"}', values: 1x20}
    alert_rule_test:
      - alertname: PostbagNoConsumer
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, queue: orders}
            exp_annotations: {summary: "orders has messages and no consumer"}
          - exp_labels: {severity: warning, subscription: audit}
            exp_annotations: {summary: "audit has messages and no consumer"}

  - interval: 1m
    input_series:
      - {series: 'postbag_config_last_reload_successful{instance="n1"}', values: 1x10 0x10}
      - {series: 'postbag_config_last_reload_successful{instance="n2"}', values: 0x10 1x10}
    alert_rule_test:
      - alertname: PostbagReloadFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1}
            exp_annotations: {summary: "n1 refused its last reload, and runs on its earlier settings"}
